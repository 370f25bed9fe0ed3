//! Keeps one visitor from filling the line by clearing cookies. It lives in memory only.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr, SocketAddr};

use axum::http::HeaderMap;

use crate::rules::person::Person;
use crate::rules::time::{Time, hours, minutes};

const MAX_ADDRESSES: usize = 10_000;
/// Commands of any kind. Joins have a setting.
pub const COMMANDS_PER_MINUTE: u32 = 120;

#[derive(Default)]
pub struct Usage {
    minute_began: Time,
    pub commands: u32,
    pub joins: u32,
    /// Those who joined from here, and may still be in line.
    pub people: Vec<Person>,
}

#[derive(Default)]
pub struct Limits(HashMap<IpAddr, Usage>);

impl Limits {
    /// `None` if too many addresses are active to track another.
    pub fn usage(&mut self, now: Time, address: IpAddr) -> Option<&mut Usage> {
        if !self.0.contains_key(&address) {
            self.0.retain(|_, usage| {
                now.since(usage.minute_began) < if usage.people.is_empty() { minutes(1) } else { hours(2) }
            });
            if self.0.len() >= MAX_ADDRESSES {
                return None;
            }
        }
        let usage = self.0.entry(address).or_default();
        if now.since(usage.minute_began) >= minutes(1) {
            (usage.minute_began, usage.commands, usage.joins) = (now, 0, 0);
        }
        Some(usage)
    }
}

/// Behind a proxy, the address that the proxy itself added. One IPv6 visitor can use a whole /64.
pub fn visitor_address(peer: SocketAddr, headers: &HeaderMap, behind_proxy: bool) -> IpAddr {
    let forwarded = || {
        headers.get_all("x-forwarded-for").iter().next_back()?.to_str().ok()?.rsplit(',').next()?.trim().parse().ok()
    };
    match behind_proxy.then(forwarded).flatten().unwrap_or(peer.ip()).to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}
