//! A graph of stages and gates.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::answer;
use super::document::Document;
use crate::config;
use crate::error::{Context, Error, Result};

/// The gate that comes before everything.
pub const SCOPE: &str = "scope";
const MAX_STAGES: usize = 200;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    pub sources: BTreeMap<String, Source>,
    pub stages: BTreeMap<String, Stage>,
    /// Every stage, after all that it waits for.
    #[serde(skip)]
    pub order: Vec<String>,
}

/// An input that is read once, when the run is made.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Text(String),
    /// From the folder in which the run is made.
    File(String),
    /// The output of `git diff` against this revision, with the new files that git does not ignore.
    GitDiff(String),
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Cli,
    Api,
    Check,
    #[default]
    Gate,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Stage {
    pub kind: Kind,
    /// The sources and earlier stages that it is shown. It waits for them.
    #[serde(default)]
    pub inputs: Vec<String>,
    /// What else it waits for.
    #[serde(default)]
    pub after: Vec<String>,
    pub agent: Option<String>,
    pub prompt: Option<String>,
    pub schema: Option<Value>,
    /// A check's program. It is given its inputs as JSON on stdin.
    #[serde(default)]
    pub command: Vec<String>,
    /// Its answer in a synthetic run.
    pub synthetic: Option<Value>,
    /// All the stages and gates that come before it.
    #[serde(skip)]
    pub earlier: BTreeSet<String>,
}

impl Recipe {
    pub fn of(document: &Document) -> Result<Self> {
        let mut recipe: Self = document.parse()?;
        if recipe.stages.len() > MAX_STAGES {
            return Err(Error::refused(format!("a recipe has at most {MAX_STAGES} stages")));
        }
        if recipe.stages.entry(SCOPE.into()).or_default().kind != Kind::Gate {
            return Err(Error::refused("`scope` is the first gate of every flow, and cannot be a stage"));
        }
        let names: Vec<&String> = recipe.sources.keys().chain(recipe.stages.keys()).collect();
        for (name, stage) in &recipe.stages {
            let about = |error: Error| Error { message: format!("stage `{name}`: {}", error.message), ..error };
            if !config::is_name(name) || recipe.sources.contains_key(name) {
                return Err(about(Error::refused("its name must be a plain word that no source has")));
            }
            if let Some(unknown) = stage.inputs.iter().chain(&stage.after).find(|name| !names.contains(name)) {
                return Err(about(Error::unknown("reference", unknown, &names)));
            }
            stage.check().map_err(about)?;
        }
        recipe.sort()?;
        Ok(recipe)
    }

    fn sort(&mut self) -> Result<()> {
        while self.order.len() < self.stages.len() {
            let waits_for = |(name, stage): (&String, &Stage)| -> Vec<String> {
                let named = stage.inputs.iter().chain(&stage.after).filter(|name| self.stages.contains_key(*name));
                named.cloned().chain((name != SCOPE).then(|| SCOPE.into())).collect()
            };
            let left = self.stages.iter().filter(|(name, _)| !self.order.contains(name));
            let free = left.clone().map(|entry| (entry.0.clone(), waits_for(entry)));
            let free: Vec<_> = free.filter(|(_, direct)| direct.iter().all(|name| self.order.contains(name))).collect();
            if free.is_empty() {
                let names: Vec<_> = left.map(|(name, _)| name.as_str()).collect();
                return Err(Error::refused(format!("the recipe has a cycle among: {}", names.join(", "))));
            }
            for (name, direct) in free {
                let earlier =
                    direct.iter().flat_map(|name| &self.stages[name].earlier).chain(&direct).cloned().collect();
                self.stages.entry(name.clone()).and_modify(|stage| stage.earlier = earlier);
                self.order.push(name);
            }
        }
        Ok(())
    }

    pub fn in_order(&self) -> impl Iterator<Item = (&String, &Stage)> {
        self.order.iter().map(|name| (name, &self.stages[name]))
    }
}

impl Stage {
    fn check(&self) -> Result<()> {
        let given = [self.agent.is_some(), self.prompt.is_some(), self.schema.is_some(), !self.command.is_empty()];
        let (wanted, rule) = match self.kind {
            Kind::Cli | Kind::Api => {
                ([true, true, true, false], "it needs `agent`, `prompt` and `schema`, and takes no `command`")
            }
            Kind::Check => {
                ([false, false, true, true], "a check needs `command` and `schema`, and takes no `agent` or `prompt`")
            }
            Kind::Gate => ([false; 4], "a gate takes only `inputs` and `after`"),
        };
        if given != wanted {
            return Err(Error::refused(rule));
        }
        self.schema.iter().try_for_each(|schema| answer::compile(schema).map(drop).or_refuse("its schema is bad"))
    }
}
