//! The `launcher` block of a project's `harness.config.json`.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::config::{PluginRef, explain_serde, folders};
use crate::error::{Context, Error, Result};
use crate::files;

pub const FILE: &str = "harness.config.json";
const MAX_FILE_BYTES: u64 = 16 << 20;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Block {
    pub session_dir_env: Option<String>,
    pub turn_sentinel_dir: Option<String>,
    pub post_checkout_script: Option<String>,
    pub logs_dir: Option<String>,
    pub redirect_guard: Option<bool>,
    /// Further plugins, by name or path, each with its settings.
    pub hooks: Option<BTreeMap<String, Value>>,
}

/// The file's other keys belong to other tools.
#[derive(Deserialize)]
struct Harness {
    launcher: Option<Block>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Moment {
    SessionStart,
    BeforeTool,
    TurnEnd,
    PostCheckout,
}

/// A hook that a key has turned on, and the little that it may do.
pub struct Active {
    pub key: String,
    pub plugin: String,
    pub settings: Value,
    /// For a built-in key, when its plugin is needed. A further plugin is told of everything.
    pub moments: Option<&'static [Moment]>,
    pub marker_folder: Option<String>,
    pub script: Option<String>,
}

impl Active {
    pub fn guards_only_its_script(&self) -> bool {
        self.moments.is_some() && self.script.is_some()
    }
}

impl Block {
    /// The block of a folder's file, if it has one.
    pub fn read(folder: &Path) -> Result<Option<Self>> {
        let path = folder.join(FILE);
        let text = files::if_found(
            files::open_without_waiting(&path).and_then(|file: File| files::read_text(file, MAX_FILE_BYTES)),
        );
        let Some(text) = text.or_refuse(format_args!("cannot read {}", path.display()))? else { return Ok(None) };
        let Harness { launcher } = serde_json::from_str(&text).map_err(|error| {
            let cause = explain_serde(error.to_string().rsplit_once(" at line ").map_or("", |(cause, _)| cause));
            Error { message: format!("{}:{}: {cause}", path.display(), error.line()), ..cause }
        })?;
        let Some(mut block) = launcher else { return Ok(None) };
        for key in [
            &mut block.session_dir_env,
            &mut block.turn_sentinel_dir,
            &mut block.post_checkout_script,
            &mut block.logs_dir,
        ] {
            key.take_if(|value| value.trim().is_empty());
        }
        if let Some(name) = block
            .session_dir_env
            .as_ref()
            .filter(|name| !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_'))
        {
            return Err(Error::refused(format!(
                "{}: sessionDirEnv is {name:?}, which is no variable's name",
                path.display()
            )));
        }
        Ok(Some(block))
    }

    pub fn active(&self) -> Vec<Active> {
        use Moment::*;
        let own = |key: &str, plugin: &str, moments, settings: Value| Active {
            key: key.into(),
            plugin: plugin.into(),
            settings,
            moments: Some(moments),
            marker_folder: None,
            script: None,
        };
        let mut active = Vec::new();
        if let Some(variable) = &self.session_dir_env {
            active.push(own("sessionDirEnv", "session-dir", &[SessionStart][..], variable.as_str().into()));
        }
        if let Some(folder) = &self.turn_sentinel_dir {
            active.push(Active {
                marker_folder: Some(folder.clone()),
                ..own("turnSentinelDir", "turn-sentinel", &[TurnEnd], folder.as_str().into())
            });
        }
        if let Some(script) = &self.post_checkout_script {
            active.push(Active {
                script: Some(script.clone()),
                ..own("postCheckoutScript", "post-checkout", &[BeforeTool, PostCheckout], script.as_str().into())
            });
        }
        match (&self.logs_dir, self.redirect_guard) {
            (Some(folder), None | Some(true)) => {
                active.push(own("logsDir", "redirect-guard", &[BeforeTool], folder.as_str().into()))
            }
            (None, Some(true)) => active.push(own("redirectGuard", "redirect-guard", &[BeforeTool], true.into())),
            _ => {}
        }
        active.extend(self.hooks.iter().flatten().filter(|(_, settings)| **settings != false).map(
            |(plugin, settings)| {
                let named = |key: &str| settings[key].as_str().map(String::from);
                Active {
                    key: "hooks".into(),
                    plugin: plugin.clone(),
                    settings: settings.clone(),
                    moments: None,
                    marker_folder: named("markerDir"),
                    script: named("script"),
                }
            },
        ));
        active
    }
}

impl Active {
    pub fn plugin_in(&self, root: &Path) -> PluginRef {
        match PluginRef::from(self.plugin.clone()) {
            PluginRef::File(_) => PluginRef::File(root.join(folders::expand_home(&self.plugin))),
            named => named,
        }
    }
}
