//! The production rules with made-up time, sensors or people. No rule is written again here.

pub mod demo;
pub mod office;
pub mod replay;
pub mod rig;
pub mod sensors;
pub mod simulate;
