//! Use, waits and the timeouts that a site's own history supports.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;

use crate::coordinator::store::Store;
use crate::host::clock::since_epoch;
use crate::rules::history::Event;
use crate::rules::report::State;

const HOUR_MS: i64 = 3_600_000;
const WEEK_HOURS: usize = 7 * 24;
/// Whole weeks, so that each weekday counts alike.
pub const USUAL_PERIOD: Duration = Duration::from_hours(4 * WEEK_HOURS as u64);
/// Fewer samples support no advice.
const ENOUGH: usize = 30;
/// The upper ends of the wait histogram's bars, in seconds. A last bar takes the rest.
pub const WAIT_BARS: [u32; 6] = [10, 60, 120, 300, 600, 1200];

#[derive(Serialize)]
pub struct Report {
    pub days: f64,
    pub rooms: Vec<RoomUse>,
    /// The share of rooms in use, Monday first, by local hour.
    pub by_weekday_and_hour: Vec<[f32; 24]>,
    pub waits: Spread,
    pub wait_bars: Vec<WaitBar>,
    pub no_shows: u64,
    pub found_busy: u64,
    pub hold: Advice,
    pub exit: Advice,
}

#[derive(Serialize)]
pub struct RoomUse {
    pub name: String,
    pub visits: u64,
    pub in_use_s: u64,
    pub no_shows: u64,
    /// The share of each local hour that the room was in use.
    pub by_hour: [f32; 24],
}

#[derive(Serialize)]
pub struct WaitBar {
    pub up_to_s: Option<u32>,
    pub count: usize,
}

#[derive(Default, Serialize)]
pub struct Spread {
    pub count: usize,
    pub mean_s: f64,
    pub median_s: f64,
    pub p95_s: f64,
    pub p99_s: f64,
}

impl Spread {
    pub fn of(samples_ms: &mut [u32]) -> Spread {
        samples_ms.sort_unstable();
        let count = samples_ms.len();
        let at = |percent: usize| {
            samples_ms.get((count * percent).div_ceil(100).saturating_sub(1)).map_or(0.0, |&ms| f64::from(ms) / 1e3)
        };
        let mean_s = samples_ms.iter().map(|&ms| f64::from(ms)).sum::<f64>() / 1e3 / count.max(1) as f64;
        Spread { count, mean_s, median_s: at(50), p95_s: at(95), p99_s: at(99) }
    }
}

#[derive(Serialize)]
pub struct Advice {
    /// Absent while there are too few samples.
    pub suggested_s: Option<u64>,
    /// How long people took.
    pub took: Spread,
    /// How often the timeout ran out instead, and for how long in all a room stood idle.
    pub ran_out: u64,
    pub ran_out_s: u64,
}

#[derive(Default)]
struct Timeout {
    took_ms: Vec<u32>,
    ran_out: u64,
    ran_out_ms: u64,
}

impl Timeout {
    /// A quarter above what 99 in 100 need, plus `margin_s`. Nobody is seen to take longer than
    /// the timeout in force, so if many come close to it, this advises a longer one.
    fn advice(mut self, margin_s: f64) -> Advice {
        let took = Spread::of(&mut self.took_ms);
        let suggested_s = (took.count >= ENOUGH).then(|| (took.p99_s * 1.25 + margin_s).ceil() as u64);
        Advice { suggested_s, took, ran_out: self.ran_out, ran_out_s: self.ran_out_ms / 1000 }
    }
}

struct Room {
    state: State,
    since: i64,
    state_before: State,
    visits: u64,
    no_shows: u64,
    in_use_ms: [i64; WEEK_HOURS],
}

pub struct Analysis {
    zone: TimeZone,
    hold: Duration,
    span: Option<(i64, i64)>,
    rooms: BTreeMap<String, Room>,
    waits_ms: Vec<u32>,
    found_busy: u64,
    holds: Timeout,
    exits: Timeout,
}

fn clamp(ms: impl TryInto<u32>) -> u32 {
    ms.try_into().unwrap_or(u32::MAX)
}

/// Adds the time from `from` to `to` to the local hours of the week that it covers.
fn spread_over_week(zone: &TimeZone, mut from: i64, to: i64, hours: &mut [i64; WEEK_HOURS]) {
    while from < to {
        let offset = Timestamp::from_millisecond(from).map_or(0, |at| zone.to_offset(at).seconds());
        let local = from + i64::from(offset) * 1000;
        let step = (HOUR_MS - local.rem_euclid(HOUR_MS)).min(to - from);
        // The epoch fell on a Thursday.
        hours[(local.div_euclid(HOUR_MS) + 3 * 24).rem_euclid(WEEK_HOURS as i64) as usize] += step;
        from += step;
    }
}

impl Analysis {
    pub fn new(zone: TimeZone, hold: Duration) -> Analysis {
        let (holds, exits) = Default::default();
        Analysis { zone, hold, span: None, rooms: BTreeMap::new(), waits_ms: Vec::new(), found_busy: 0, holds, exits }
    }

    pub fn of_store(store: &Store, back: Duration, hold: Duration) -> Result<Report> {
        let mut analysis = Analysis::new(TimeZone::system(), hold);
        store.history(since_epoch().saturating_sub(back), |unix_ms, place, event| {
            analysis.add(unix_ms, place, event);
            Ok(())
        })?;
        Ok(analysis.finish())
    }

    /// Entries must come in time order.
    pub fn add(&mut self, unix_ms: i64, place: &str, event: Event) {
        self.span = Some((self.span.map_or(unix_ms, |(first, _)| first), unix_ms));
        match event {
            Event::State(state) => self.change(unix_ms, place, state),
            Event::Waited(wait) => self.waits_ms.push(clamp(wait.as_millis())),
            Event::Arrived(after) => self.holds.took_ms.push(clamp(after.as_millis())),
            Event::NoShow => {
                self.holds.ran_out += 1;
                self.holds.ran_out_ms += self.hold.as_millis() as u64;
                self.rooms.get_mut(place).into_iter().for_each(|room| room.no_shows += 1);
            }
            Event::Busy => self.found_busy += 1,
            Event::Waiting(_) => {}
        }
    }

    fn change(&mut self, at: i64, name: &str, state: State) {
        let Some(room) = self.rooms.get_mut(name) else {
            let visits = u64::from(state == State::Occupied);
            self.rooms.insert(
                name.into(),
                Room { state, since: at, state_before: state, visits, no_shows: 0, in_use_ms: [0; WEEK_HOURS] },
            );
            return;
        };
        let (before, lasted) = (room.state, at - room.since);
        let is_rattle = before == State::Exiting && state == room.state_before && lasted <= 500;
        match (before, state) {
            (State::Occupied, _) => spread_over_week(&self.zone, room.since, at, &mut room.in_use_ms),
            // The exit timeout must outlast whoever shuts the door behind them.
            (State::Exiting, State::Unknown | State::Occupied) if !is_rattle => self.exits.took_ms.push(clamp(lasted)),
            (State::Exiting, State::Available | State::Reserved) => {
                self.exits.ran_out += 1;
                self.exits.ran_out_ms += lasted as u64;
            }
            _ => {}
        }
        // A room that comes back in use was probably in use already.
        room.visits += u64::from(state == State::Occupied && !is_rattle && before != State::Offline);
        (room.state_before, room.state, room.since) = (before, state, at);
    }

    pub fn finish(mut self) -> Report {
        let (first, last) = self.span.unwrap_or_default();
        let mut observed = [0; WEEK_HOURS];
        spread_over_week(&self.zone, first, last, &mut observed);
        let by_hour = |hours: &[i64; WEEK_HOURS], hour: usize| hours.iter().skip(hour).step_by(24).sum::<i64>();
        let share = |used: i64, of: i64| (used as f32 / of.max(1) as f32 * 1000.0).round() / 1000.0;
        let all_rooms = |slot: usize| {
            share(self.rooms.values().map(|room| room.in_use_ms[slot]).sum(), observed[slot] * self.rooms.len() as i64)
        };
        let room_use = |(name, room): (&String, &Room)| RoomUse {
            name: name.clone(),
            visits: room.visits,
            in_use_s: room.in_use_ms.iter().sum::<i64>() as u64 / 1000,
            no_shows: room.no_shows,
            by_hour: std::array::from_fn(|hour| share(by_hour(&room.in_use_ms, hour), by_hour(&observed, hour))),
        };
        let waits = Spread::of(&mut self.waits_ms);
        let mut counted = 0;
        let wait_bars = WAIT_BARS.map(Some).into_iter().chain([None]).map(|up_to_s| {
            let within = self.waits_ms.partition_point(|&ms| up_to_s.is_none_or(|limit| ms <= limit * 1000));
            WaitBar { up_to_s, count: within - std::mem::replace(&mut counted, within) }
        });
        Report {
            days: (last - first) as f64 / (24 * HOUR_MS) as f64,
            rooms: self.rooms.iter().map(room_use).collect(),
            by_weekday_and_hour: (0..7).map(|day| std::array::from_fn(|hour| all_rooms(day * 24 + hour))).collect(),
            wait_bars: wait_bars.collect(),
            waits,
            no_shows: self.holds.ran_out,
            found_busy: self.found_busy,
            hold: self.holds.advice(10.0),
            exit: self.exits.advice(1.0),
        }
    }
}
