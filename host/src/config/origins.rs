//! Which layer each value comes from.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use super::Config;
use crate::error::{Context, Result};

#[derive(Serialize)]
pub struct Setting {
    /// Such as `cli.d/claude.toml`.
    pub file: String,
    pub key: String,
    pub value: Value,
    pub origin: String,
}

impl Config {
    /// The values of `config.toml` and of every profile, or of one profile and its defaults.
    pub fn origins(&self, only: Option<&str>) -> Result<Vec<Setting>> {
        let mut files = vec![("config.toml".to_owned(), self.general.clone())];
        for subfolder in ["cli.d", "api.d"] {
            for name in self.names(subfolder, ".toml").into_iter().filter(|name| only.is_none_or(|only| only == name)) {
                let file = format!("{subfolder}/{name}.toml");
                files.push((file.clone(), self.own_sources(&file, &name)?));
            }
        }
        if let (Some(name), 1) = (only, files.len()) {
            self.cli(name)?;
        }
        let mut settings = Vec::new();
        for (file, sources) in files {
            let mut values = BTreeMap::<String, _>::new();
            for source in sources {
                let origin =
                    if source.path.is_absolute() { source.path.display().to_string() } else { "built-in".into() };
                let table = toml::from_str::<Value>(&source.text).map_err(|error| error.message().to_owned());
                for (key, value) in leaves(String::new(), table.or_refuse(&origin)?) {
                    values.retain(|lower, _| !lower.starts_with(&format!("{key}.")));
                    values.insert(key, (value, origin.clone()));
                }
            }
            settings.extend(values.into_iter().map(|(key, (value, origin))| Setting {
                file: file.clone(),
                key,
                value,
                origin,
            }));
        }
        Ok(settings)
    }
}

fn leaves(key: String, value: Value) -> Vec<(String, Value)> {
    let Value::Object(fields) = value else { return vec![(key, value)] };
    let inner = |name: String| if key.is_empty() { name } else { format!("{key}.{name}") };
    fields.into_iter().flat_map(|(name, field)| leaves(inner(name), field)).collect()
}
