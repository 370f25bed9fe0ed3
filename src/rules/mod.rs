//! Every decision the product makes, with no clock, socket or file.
//!
//! [`board::Board`] is what an agent runs and [`site::Site`] is what the coordinator runs. Each
//! takes the time and one input, and names its next wake-up in `next_deadline`. Time passed in
//! must never go back.

pub mod board;
pub mod command;
pub mod dispatch;
pub mod effect;
pub mod filter;
pub mod history;
pub mod incidents;
pub mod intake;
pub mod loans;
pub mod name;
pub mod notice;
pub mod outbox;
pub mod person;
pub mod plan;
pub mod presence;
pub mod reader;
pub mod report;
pub mod room;
pub mod site;
pub mod status;
pub mod tap;
pub mod time;
pub mod timers;
pub mod wording;
