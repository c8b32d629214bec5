//! Merges TOML files key by key, and says where one is wrong.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue, Deserializer};

use super::folders;
use crate::error::{Context, Error, Result};

/// Tables in which `false` is a value, since it also has to reach the environment or a plugin.
const FALSE_IS_A_VALUE: [&str; 2] = ["env", "settings"];
const PLUGIN_KEYS: [&str; 3] = ["adapter", "classifier", "input_box"];

/// One layer's file. A built-in one has a relative path.
#[derive(Clone)]
pub struct Source {
    pub path: PathBuf,
    pub text: Cow<'static, str>,
}

/// Merges the files, or the named table of each, later over earlier.
pub fn merge<'a, T: DeserializeOwned>(sources: impl Iterator<Item = (&'a Source, Option<&'a str>)>) -> Result<T> {
    let mut merged = DeTable::new();
    for (source, section) in sources {
        let mut table = DeTable::parse(&source.text).map_err(|error| source.explain(&error))?.into_inner();
        if let Some(section) = section {
            let Some(DeValue::Table(inner)) = table.remove(section).map(Spanned::into_inner) else { continue };
            table = inner;
        }
        if let Some(folder) = source.path.parent().filter(|folder| folder.is_absolute()) {
            anchor_paths(&mut table, folder);
            // Checked alone, so that an error's position is in this file.
            let mut alone = DeTable::new();
            overlay(&mut alone, table.clone(), false);
            read::<T>(alone).map_err(|error| source.explain(&error))?;
        }
        overlay(&mut merged, table, false);
    }
    read(merged).or_refuse("the configuration's layers do not fit together")
}

fn read<T: DeserializeOwned>(table: DeTable) -> Result<T, toml::de::Error> {
    T::deserialize(Deserializer::from(Spanned::new(0..0, table)))
}

fn overlay<'a>(lower: &mut DeTable<'a>, upper: DeTable<'a>, keep_false: bool) {
    for (key, value) in upper {
        let (span, below) = (value.span(), lower.remove(&key).map(Spanned::into_inner));
        let value = match value.into_inner() {
            DeValue::Boolean(false) if !keep_false => continue,
            DeValue::Table(upper) => {
                let mut table = if let Some(DeValue::Table(table)) = below { table } else { DeTable::new() };
                overlay(&mut table, upper, keep_false || FALSE_IS_A_VALUE.contains(&&**key.get_ref()));
                DeValue::Table(table)
            }
            value => value,
        };
        lower.insert(key, Spanned::new(span, value));
    }
}

/// Makes a relative program or plugin relative to its file, so that the current folder never chooses what runs.
fn anchor_paths(table: &mut DeTable, folder: &Path) {
    for (key, value) in table.iter_mut() {
        let path = match (&**key.get_ref(), value.get_mut()) {
            ("command", DeValue::Array(words)) => words.first_mut().map(Spanned::get_mut),
            (key, value) if PLUGIN_KEYS.contains(&key) => Some(value),
            _ => None,
        };
        if let Some(DeValue::String(path)) = path
            && (path.contains(std::path::is_separator) || path.ends_with(".wasm"))
        {
            *path = folder.join(folders::expand_home(path)).to_string_lossy().into_owned().into();
        }
    }
}

impl Source {
    /// Names the file and line. The line is not quoted, since it may hold a secret.
    fn explain(&self, error: &toml::de::Error) -> Error {
        let before = error.span().and_then(|span| self.text.get(..span.start)).unwrap_or_default();
        let place = format!("{}:{}", self.path.display(), before.matches('\n').count() + 1);
        let error = explain_serde(error.message().trim_end());
        Error { message: format!("{place}: {}", error.message), ..error }
    }
}

/// Turns serde's list of the expected keys into the nearest one.
pub fn explain_serde(message: &str) -> Error {
    let mut quoted = message.split('`').skip(1).step_by(2);
    match quoted.next() {
        Some(key) if message.starts_with("unknown field") => Error::unknown("key", key, &quoted.collect::<Vec<_>>()),
        Some(value) if message.starts_with("unknown variant") => {
            Error::unknown("value", value, &quoted.collect::<Vec<_>>())
        }
        _ => Error::refused(message).hint("correct that line"),
    }
}
