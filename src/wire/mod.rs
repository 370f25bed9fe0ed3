//! MQTT: the topics, the payloads, and the one link that both programs use.

pub mod endpoint;
pub mod link;
pub mod payload;
pub mod tls;
pub mod topics;
