//! Retained messages, in memory. The access lists bound their number, and every client says its
//! own again after a restart.

use std::time::Duration;

use async_trait::async_trait;
use rmqtt::Result;
use rmqtt::retain::{DefaultRetainStorage, RetainStorage};
use rmqtt::types::{Retain, TopicFilter, TopicName};

/// rmqtt's own store works, but is switched off unless a plugin wraps it.
#[derive(Default)]
pub struct Retained(DefaultRetainStorage);

#[async_trait]
impl RetainStorage for Retained {
    fn enable(&self) -> bool {
        true
    }

    async fn set(&self, topic: &TopicName, mut retain: Retain, _: Option<Duration>) -> Result<()> {
        // Both are slices of a connection's 8 KiB read buffer, and would keep all of it alive.
        let message = &mut retain.publish.inner;
        (message.topic, message.payload) = (message.topic.to_string().into(), message.payload.to_vec().into());
        self.0.set_with_timeout(topic, retain, None).await
    }

    async fn get(&self, filter: &TopicFilter) -> Result<Vec<(TopicName, Retain)>> {
        self.0.get_message(filter).await
    }

    async fn count(&self) -> isize {
        self.0.count().await
    }

    async fn max(&self) -> isize {
        self.0.max().await
    }
}
