//! Copies a site out and back, whether or not it is running.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::coordinator::config::{Config, FILE_NAME, SiteFiles};
use crate::coordinator::store::{Store, restored_path};
use crate::host::files::{self, PUBLIC};

const STORE: &str = "vacancy.db";
const FOLDERS: [&str; 2] = ["secrets", "agents"];

fn copy(from: &Path, to: &Path) -> Result<()> {
    let read = || Ok::<_, std::io::Error>((fs::read(from)?, fs::metadata(from)?.permissions().mode()));
    let (contents, mode) = read().with_context(|| format!("cannot read {}", from.display()))?;
    files::write(to, contents, mode)
}

fn copy_folders(from: &Path, to: &Path) -> Result<()> {
    for folder in FOLDERS {
        for entry in fs::read_dir(from.join(folder)).into_iter().flatten() {
            let path = entry?.path();
            if let Some(name) = path.file_name().filter(|_| path.is_file()) {
                copy(&path, &to.join(folder).join(name))?;
            }
        }
    }
    Ok(fs::set_permissions(to.join(FOLDERS[0]), Permissions::from_mode(0o700))?)
}

pub fn back_up(path: &Path, config: &Config, to: &Path) -> Result<()> {
    ensure!(!to.exists(), "{} exists: give a new folder", to.display());
    let store = Store::read(&config.store)?;
    files::make_folder(to)
        .and_then(|()| fs::set_permissions(to, Permissions::from_mode(0o700)))
        .with_context(|| format!("cannot create {}", to.display()))?;
    copy_folders(&config.files.0.join("."), to)?;
    store.copy_to(&to.join(STORE))?;
    // Last, so that a backup with a config is a whole one.
    copy(path, &to.join(FILE_NAME))
}

/// The store is left beside the present one, for the coordinator to take up as it starts.
pub fn restore(from: &Path, path: &Path) -> Result<Config> {
    let saved = SiteFiles(from.into()).config();
    ensure!(
        saved.exists() && from.join(STORE).exists(),
        "{} is not a whole backup made by `vacancy backup`",
        from.display()
    );
    let store = Store::read(&from.join(STORE))?;
    store.verify_whole()?;
    let text = crate::host::config::read_text(&saved)?;
    let config = Config::parse(path, &text)?;
    if path.exists() {
        copy(path, &path.with_added_extension("replaced"))?;
    }
    copy_folders(from, &config.files.0.join("."))?;
    store.copy_to(&restored_path(&config.store))?;
    files::write(path, text, PUBLIC).map(|()| config)
}
