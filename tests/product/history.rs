//! `vacancy history`, `report` and `status`.

use serde_json::{Value, json};

use crate::support::process::succeed;
use crate::support::site::Site;
use crate::support::{assert_has, eventually, eventually_eq};

#[test]
fn what_a_board_saw_while_the_coordinator_was_away_is_there_in_order_and_once() {
    let mut site = Site::running(&["a"], "");
    let room = site.room("a", false);
    site.server = None;
    for (shut, lit) in [(true, true), (true, false), (false, false), (true, true)] {
        room.set(shut, lit);
        crate::support::pause(1200);
    }
    for _ in 0..2 {
        site.start();
        site.await_state("a", "occupied");
        eventually_eq(|| site.history("a"), ["available", "occupied", "available", "occupied"]);
    }
}

#[test]
fn the_line_and_its_waits_are_recorded_without_its_people() {
    let site = Site::running(&["2-1"], "[queue]\nhold = '1s'");
    let room = site.room("2-1", true);
    site.visitor(1).say("go");
    assert_has(&site.run(&["status"]), "line main: 1 waiting");
    let status: Value = serde_json::from_str(&site.run(&["status", "--json"])).unwrap();
    assert_eq!(status["rooms"][0]["state"], "occupied");
    room.set(false, false);

    let sheet = eventually(|| site.run(&["history"]), |sheet| sheet.contains("no-show"));
    assert!(sheet.starts_with("time,unix_time,place,event,state,waiting,seconds\n20"), "{sheet}");
    for row in [",'2-1,state,occupied,,\n", ",main,queue,,1,\n", ",main,queue,,0,\n", ",main,waited,,,"] {
        assert_has(&sheet, row);
    }
    assert!(!sheet.contains("web:"));
    eventually(|| site.stored_bytes().contains("web:"), |kept| !kept);
}

#[test]
fn the_report_adds_up_a_known_history() {
    let mut site = Site::running(&["a"], "");
    site.server = None;
    let store = rusqlite::Connection::open(site.path("state/vacancy.db")).unwrap();
    let midnight = (jiff::Timestamp::now().as_second() / 86_400 - 2) * 86_400;
    let add = |second: i64, place: &str, event: &str, value: i64| {
        let row = ((midnight + second) * 1000, place, event, value);
        store.execute("INSERT INTO history VALUES (?, ?, ?, ?)", row).unwrap();
    };
    add(0, "a", "available", 0);
    // Forty visits of 45 s from 10:00, each by someone who took 20 s to come and 4 s to leave.
    for at in (0..40).map(|visit| 36_000 + 90 * visit) {
        add(at, "main", "waited", 30_000);
        add(at, "a", "arrived", 20_000);
        for (after, state) in [(0, "occupied"), (45, "exiting"), (49, "unknown"), (60, "available")] {
            add(at + after, "a", state, 0);
        }
    }
    add(86_400, "a", "no-show", 0);

    let report: Value = serde_json::from_str(&succeed(site.cli(&["report", "--json"]).env("TZ", "Etc/GMT-2"))).unwrap();
    let room = &report["rooms"][0];
    let figures = json!([room["visits"], room["in_use_s"], room["by_hour"][12], room["by_hour"][10], room["no_shows"]]);
    assert_eq!(figures, json!([40, 1800, 0.5, 0.0, 1]));
    assert_eq!(report["waits"]["median_s"], 30.0);
    let text = site.run(&["report"]);
    assert_has(&text, "[queue] hold = \"35s\". Of 40 holders who came");
    assert_has(&text, "[timing] exit = \"6s\"");
}
