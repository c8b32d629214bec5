//! Where our files live, by the XDG variables.

use std::env;
use std::path::PathBuf;

use crate::error::{Context, Error, Result};
use crate::files;

const CACHE: &str = "XDG_CACHE_HOME";
const DATA: &str = "XDG_DATA_HOME";
const STATE: &str = "XDG_STATE_HOME";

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
    private(xdg(CACHE, ".cache").ok_or_else(|| homeless(CACHE))?, CACHE)
}

/// A private folder of records that outlast a run.
pub fn state(subfolder: &str) -> Result<PathBuf> {
    private(state_path(subfolder)?, STATE)
}

/// Where that folder is, without making it.
pub fn state_path(subfolder: &str) -> Result<PathBuf> {
    Ok(xdg(STATE, ".local/state").ok_or_else(|| homeless(STATE))?.join(subfolder))
}

/// Every folder of ours, whether or not it exists.
pub fn all() -> impl Iterator<Item = PathBuf> {
    variables().into_iter().map(|(_, parent)| parent.join("launcher")).chain(config())
}

/// The variables by which a process with another home still finds our records.
pub fn variables() -> Vec<(&'static str, PathBuf)> {
    let places = [(CACHE, ".cache"), (STATE, ".local/state"), (DATA, ".local/share")];
    places
        .into_iter()
        .filter_map(|(variable, under_home)| Some((variable, xdg(variable, under_home)?.parent()?.into())))
        .collect()
}

fn homeless(variable: &str) -> Error {
    Error::refused("there is no home folder").hint(format!("set HOME or {variable}"))
}

fn private(folder: PathBuf, variable: &str) -> Result<PathBuf> {
    let made = files::create_private_folder(&folder).or_refuse(format_args!("cannot use {}", folder.display()));
    made.map(|()| folder).map_err(|error| error.hint(format!("set {variable} to a folder that you can write to")))
}

/// Reads a leading `~/` as the home folder.
pub fn expand_home(path: &str) -> PathBuf {
    match (path.strip_prefix("~/"), env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}

/// The folder of installed plugins, which need not exist.
pub fn plugins() -> Result<PathBuf> {
    Ok(xdg(DATA, ".local/share").ok_or_else(|| homeless(DATA))?.join("plugins"))
}
