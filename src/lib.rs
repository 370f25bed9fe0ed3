//! A shared queue for rooms and equipment. `docs/architecture.md` is the map.
//!
//! Imports run one way: `cli` → `sim` → `agent`, `coordinator` → `wire` → `host` → `rules`.

pub mod agent;
#[cfg(feature = "coordinator")]
pub mod cli;
#[cfg(feature = "coordinator")]
pub mod coordinator;
pub mod host;
pub mod rules;
#[cfg(feature = "coordinator")]
pub mod sim;
pub mod wire;
