//! Where our files live, by the XDG variables.

use std::env;
use std::path::PathBuf;

use crate::error::{Context, Error, Result};
use crate::files;

fn xdg(variable: &str, under_home: &str) -> Option<PathBuf> {
    // A relative value is to be ignored, and would let the current folder choose.
    let named = env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    let default = || env::home_dir().filter(|home| home.is_absolute()).map(|home| home.join(under_home));
    Some(named.or_else(default)?.join("launcher"))
}

pub fn config() -> Option<PathBuf> {
    xdg("XDG_CONFIG_HOME", ".config")
}

/// A private folder of files that can be made again.
pub fn cache() -> Result<PathBuf> {
    private("XDG_CACHE_HOME", ".cache", None)
}

/// A private folder of records that outlast a run.
pub fn state(subfolder: &str) -> Result<PathBuf> {
    private("XDG_STATE_HOME", ".local/state", Some(subfolder))
}

fn private(variable: &str, under_home: &str, subfolder: Option<&str>) -> Result<PathBuf> {
    let hint = |error: Error| error.hint(format!("set {variable} to a folder that you can write to"));
    let mut folder = xdg(variable, under_home).ok_or_else(|| hint(Error::refused("there is no home folder")))?;
    folder.extend(subfolder);
    files::create_private_folder(&folder).or_refuse(format_args!("cannot use {}", folder.display())).map_err(hint)?;
    Ok(folder)
}

/// Reads a leading `~/` as the home folder.
pub fn expand_home(path: &str) -> PathBuf {
    match (path.strip_prefix("~/"), env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}
