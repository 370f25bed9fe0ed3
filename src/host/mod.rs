//! What both programs need from the machine: a clock, files, a log and a service manager.

pub mod clock;
pub mod config;
pub mod exit;
pub mod files;
pub mod log;
pub mod secret;
pub mod service;
