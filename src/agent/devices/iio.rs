//! ADC channels through the kernel's IIO files.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::{entries, not_found};
use crate::agent::config::Channel;

const DEVICES: &str = "/sys/bus/iio/devices";

/// Each channel, with its file.
fn channels() -> Result<Vec<(Channel, PathBuf)>> {
    ensure!(
        Path::new(DEVICES).exists(),
        "this kernel has no IIO: on a TS-7680, run the vendor's linux-lts kernel and `modprobe mxs-lradc-adc`"
    );
    let mut channels = Vec::new();
    for folder in entries(DEVICES)?.into_iter().map(|entry| Path::new(DEVICES).join(entry)) {
        let Ok(name) = std::fs::read_to_string(folder.join("name")) else { continue };
        for file in entries(&folder)? {
            if let Some(Ok(index)) =
                file.strip_prefix("in_voltage").and_then(|rest| rest.strip_suffix("_raw")).map(str::parse)
            {
                channels.push((Channel { device: name.trim().into(), index }, folder.join(file)));
            }
        }
    }
    Ok(channels)
}

pub fn list() -> Result<Vec<Channel>> {
    Ok(channels()?.into_iter().map(|(channel, _)| channel).collect())
}

/// The channel as the kernel spells it, and its file. Both builds look here, so they fail alike.
pub fn find(wanted: &Channel) -> Result<(Channel, PathBuf)> {
    let (mut on_device, others): (Vec<_>, Vec<_>) =
        channels()?.into_iter().partition(|(channel, _)| channel.device.eq_ignore_ascii_case(&wanted.device));
    if on_device.is_empty() {
        let mut devices: Vec<_> = others.into_iter().map(|(channel, _)| channel.device).collect();
        devices.dedup();
        return Err(not_found("ADC", &wanted.device, &devices));
    }
    on_device.retain(|(channel, _)| channel.index == wanted.index);
    on_device.pop().ok_or_else(|| anyhow::anyhow!("there is no {wanted}; `vacancy-agent probe` lists the channels"))
}

#[cfg(not(feature = "libiio"))]
pub use raw_file::open;

#[cfg(not(feature = "libiio"))]
mod raw_file {
    use std::fs::File;
    use std::os::unix::fs::FileExt;

    use anyhow::{Context, Result};

    use crate::agent::config::Channel;
    use crate::agent::devices::{Adc, cannot_open};

    struct RawFile(File, Channel);

    pub fn open(wanted: &Channel) -> Result<Box<dyn Adc>> {
        let (channel, path) = super::find(wanted)?;
        Ok(Box::new(RawFile(File::open(&path).map_err(|error| cannot_open(path.display(), error))?, channel)))
    }

    impl Adc for RawFile {
        fn read(&mut self) -> Result<i32> {
            // Each read from the start of the file is a new conversion.
            let mut text = [0; 16];
            let length = self.0.read_at(&mut text, 0).with_context(|| format!("cannot read {}", self.1))?;
            String::from_utf8_lossy(&text[..length])
                .trim()
                .parse()
                .with_context(|| format!("{} gave no number", self.1))
        }
    }
}
