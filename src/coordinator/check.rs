//! `vacancy check`: reads every file and logs in to every service that the config names.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::config::Config;
use super::store::{self, Store};
use super::timetagger::TimeTagger;
use super::{broker, mail, net, sms, web};
use crate::host::exit::Checklist;
use crate::wire::link::try_login;

/// Reads the files that `serve` would read at start, and touches no network.
pub fn files(config: &Config) -> Result<()> {
    if config.broker.url.is_some() { config.outside_broker().map(drop) } else { broker::check(config) }?;
    web::Keys::read(config)?;
    config.mail.iter().try_for_each(|settings| mail::Account::open(settings, &config.store).map(drop))?;
    config.sms.iter().try_for_each(|settings| sms::Twilio::open(settings).map(drop))?;
    config.timetagger.iter().try_for_each(|settings| TimeTagger::open(settings).map(drop))
}

pub async fn run(config: &Config) -> Result<()> {
    let mut list = Checklist::default();
    list.item("config", Ok(format!("{} rooms, {} stations", config.rooms.len(), config.stations.len())));
    let store = || Store::read(&config.store)?.verify_whole().map(|()| "intact".into());
    list.item("store", if config.store.exists() { store() } else { Ok("not made yet".into()) });

    let running = store::is_in_use(&config.store);
    let port = |key, address| {
        if running {
            Ok(format!("{address}, in service"))
        } else {
            net::listen(key, address).map(|_| format!("{address} is free"))
        }
    };
    if config.broker.url.is_some() {
        list.item("broker", async { try_login(config.outside_broker()?).await }.await);
    } else {
        list.item("broker", broker::check(config).and_then(|()| port("[broker] `listen`", config.broker.listen)));
        config
            .broker
            .plain_listen
            .iter()
            .for_each(|&address| list.item("broker without TLS", port("[broker] `plain-listen`", address)));
    }
    list.item("web", web::Keys::read(config).and_then(|_| port("[web] `listen`", config.web.listen)));

    match config.mail.as_ref().map(|settings| mail::Account::open(settings, &config.store).map(Arc::new)) {
        Some(Ok(account)) => {
            list.item("mail in", account.check_imap().await);
            list.item("mail out", mail::Smtp::new(account).check().await);
        }
        Some(Err(error)) => list.item("mail", Err(error)),
        None => {}
    }
    if let Some(settings) = &config.sms {
        list.item("sms", async { sms::Twilio::open(settings)?.check().await }.await);
    }
    if let Some(settings) = &config.timetagger {
        list.item("timetagger", async { TimeTagger::open(settings)?.check().await }.await);
    }
    list.finish().context("the site is not ready")
}
