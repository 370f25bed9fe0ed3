//! A shared queue for rooms and equipment.

pub mod agent;
pub mod host;
pub mod rules;
pub mod wire;
