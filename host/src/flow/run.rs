//! Where a run stands, as its journal tells, and what a person can do to it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::journal::{Journal, Record};
use super::plan::Plan;
use super::profile::Profile;
use super::recipe::{Kind, Recipe};
use super::stage::{Report, STAGE_VARIABLE};
use crate::error::{Context, Error, Result};
use crate::files;
use crate::process::Recorded;

const COORDINATOR_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Approve,
    Reject,
}

#[derive(Clone, Copy, PartialEq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Resolution {
    /// Let the stage run again
    Retry,
    /// Count it as failed
    Fail,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    Created(Box<Plan>),
    Decided { gate: String, digest: String, decision: Decision, by: String },
    Started { stage: String, coordinator: Recorded, folder: PathBuf },
    Finished { stage: String, report: Report },
    Reconciled { stage: String, resolution: Resolution, by: String },
    Cancelled { by: String },
}

/// The state of a run, or of one stage. Of its stages' states, the first in this list is the run's.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Cancelled,
    Running,
    NeedsReconciliation,
    Rejected,
    Failed,
    Ready,
    AwaitingDecision,
    Pending,
    Accepted,
}

impl std::fmt::Display for State {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(formatter)
    }
}

/// Each stage's state, and the latest record about it.
pub struct Progress<'a> {
    pub stages: BTreeMap<&'a str, (State, Option<&'a Record<Entry>>)>,
    pub state: State,
    scope: &'a str,
    recipe: &'a Recipe,
}

impl<'a> Progress<'a> {
    pub fn of(recipe: &'a Recipe, records: &'a [Record<Entry>]) -> Self {
        let cancelled = records.iter().any(|record| matches!(record.entry, Entry::Cancelled { .. }));
        let mut latest = BTreeMap::new();
        for record in records.iter().rev() {
            let (name, state) = match &record.entry {
                Entry::Created(_) | Entry::Cancelled { .. } => continue,
                Entry::Started { stage, .. } if latest.contains_key(stage.as_str()) => continue,
                Entry::Decided { gate, decision: Decision::Approve, .. } => (gate, Some(State::Accepted)),
                Entry::Decided { gate, .. } => (gate, Some(State::Rejected)),
                Entry::Started { stage, .. } if cancelled => (stage, Some(State::Cancelled)),
                Entry::Started { stage, coordinator, .. } if coordinator.alive().is_some() => {
                    (stage, Some(State::Running))
                }
                Entry::Started { stage, .. } => (stage, Some(State::NeedsReconciliation)),
                Entry::Finished { stage, report } if report.output.is_some() => (stage, Some(State::Accepted)),
                Entry::Finished { stage, .. } => (stage, Some(State::Failed)),
                Entry::Reconciled { stage, resolution, .. } => {
                    (stage, (*resolution == Resolution::Fail).then_some(State::Failed))
                }
            };
            latest.entry(name.as_str()).or_insert((state, record));
        }
        let mut stages = BTreeMap::<&str, (State, _)>::new();
        for (name, stage) in recipe.in_order() {
            let (state, record) =
                latest.get(name.as_str()).map_or((None, None), |&(state, record)| (state, Some(record)));
            let untouched = match stage.kind {
                _ if stage.earlier.iter().any(|name| stages[name.as_str()].0 != State::Accepted) => State::Pending,
                Kind::Gate => State::AwaitingDecision,
                _ => State::Ready,
            };
            stages.insert(name, (state.unwrap_or(untouched), record));
        }
        let state = stages.values().map(|stage| stage.0).chain(cancelled.then_some(State::Cancelled)).min();
        Self {
            state: state.unwrap_or(State::Accepted),
            stages,
            scope: records.first().map_or("", |first| &first.digest),
            recipe,
        }
    }

    pub fn all_in(&self, state: State) -> impl Iterator<Item = &'a str> {
        self.recipe.order.iter().map(String::as_str).filter(move |name| self.stages[name].0 == state)
    }

    /// What a decision on a gate is about: the scope, and every record that led to the gate.
    pub fn digest(&self, gate: &str) -> String {
        let earlier =
            self.recipe.stages[gate].earlier.iter().map(|name| self.stages[name.as_str()].1.map(|it| &it.digest));
        files::sha256(json!([self.scope, gate, earlier.collect::<Vec<_>>()]).to_string().as_bytes())
    }

    pub fn report(&self, stage: &str) -> Option<&'a Report> {
        match &self.stages.get(stage)?.1?.entry {
            Entry::Finished { report, .. } => Some(report),
            _ => None,
        }
    }

    pub fn output(&self, stage: &str) -> Option<&'a Value> {
        self.report(stage)?.output.as_ref()
    }

    fn refuse_if_over(&self) -> Result<()> {
        match self.state {
            State::Cancelled | State::Rejected | State::Accepted => {
                Err(Error::refused(format!("the run is already {}", self.state)))
            }
            _ => Ok(()),
        }
    }
}

pub struct Run {
    pub folder: PathBuf,
    pub(super) plan: Plan,
    pub(super) recipe: Recipe,
    pub(super) profile: Profile,
    pub(super) journal: Journal<Entry>,
}

impl Run {
    pub fn open(folder: &Path) -> Result<Self> {
        let journal = Journal::open(folder, false)?;
        let Some(Entry::Created(plan)) = journal.records.first().map(|record| &record.entry) else {
            return Err(
                Error::refused(format!("the run in {} was never completed", folder.display())).hint("make a new one")
            );
        };
        let folder = files::canonicalize(folder).or_refuse(folder.display())?;
        Ok(Self {
            folder,
            recipe: Recipe::of(&plan.recipe)?,
            profile: Profile::of(&plan.profile)?,
            plan: (**plan).clone(),
            journal,
        })
    }

    pub(super) fn progress(&self) -> Progress<'_> {
        Progress::of(&self.recipe, &self.journal.records)
    }

    pub fn state(&self) -> State {
        self.progress().state
    }

    /// Appends what follows from the run as it is at this instant.
    pub(super) fn append(&mut self, decide: impl FnOnce(Progress) -> Result<Option<Entry>>) -> Result<()> {
        self.journal.append(|records| decide(Progress::of(&self.recipe, records)))
    }

    pub fn decide(&mut self, gate: &str, digest: &str, decision: Decision, by: &str) -> Result<()> {
        let by = person(by)?;
        let gates: Vec<_> =
            self.recipe.in_order().filter(|(_, stage)| stage.kind == Kind::Gate).map(|(name, _)| name).collect();
        if !gates.iter().any(|name| *name == gate) {
            return Err(Error::unknown("gate", gate, &gates));
        }
        if decision == Decision::Approve {
            self.plan.verify()?;
        }
        self.append(|progress| {
            let (state, record) = progress.stages[gate];
            if state != State::Pending && !digest.trim().eq_ignore_ascii_case(&progress.digest(gate)) {
                return Err(Error::refused(format!("that is not the digest of the gate `{gate}`"))
                    .hint("see `launcher flow status`"));
            }
            match record.map(|record| &record.entry) {
                Some(Entry::Decided { decision: earlier, .. }) if *earlier == decision => return Ok(None),
                _ if state != State::AwaitingDecision => {
                    return Err(Error::refused(format!("the gate `{gate}` is {state}")));
                }
                _ => progress.refuse_if_over()?,
            }
            Ok(Some(Entry::Decided { gate: gate.into(), digest: progress.digest(gate), decision, by }))
        })
    }

    /// Settles one stage that was interrupted or failed, or every interrupted one.
    pub fn reconcile(&mut self, stage: Option<&str>, resolution: Resolution, by: &str) -> Result<()> {
        let by = person(by)?;
        let interrupted: Vec<String> = self.progress().all_in(State::NeedsReconciliation).map(String::from).collect();
        let stages = stage.map_or(interrupted, |stage| vec![stage.into()]);
        if stages.is_empty() {
            return Err(
                Error::refused("no stage was interrupted").hint("to retry one that failed, name it with --stage")
            );
        }
        stages.into_iter().try_for_each(|stage| {
            self.append(|progress| match progress.stages.get(stage.as_str()) {
                Some((State::NeedsReconciliation | State::Failed, _)) => {
                    progress.refuse_if_over().map(|()| Some(Entry::Reconciled { stage, resolution, by: by.clone() }))
                }
                _ => Err(Error::refused(format!("no stage `{stage}` has failed or was interrupted"))),
            })
        })
    }

    /// Returns once the coordinator, if one is running, has stopped its stages.
    pub fn cancel(&mut self, by: &str) -> Result<()> {
        let (by, mut coordinator) = (person(by)?, None);
        self.append(|progress| {
            if progress.state == State::Cancelled {
                return Ok(None);
            }
            coordinator =
                progress.stages.values().find_map(|(state, record)| match record.map(|record| &record.entry) {
                    Some(Entry::Started { coordinator, .. }) if *state == State::Running => Some(*coordinator),
                    _ => None,
                });
            progress.refuse_if_over().map(|()| Some(Entry::Cancelled { by }))
        })?;
        if let Some(coordinator) = coordinator.and_then(Recorded::alive) {
            coordinator.end(COORDINATOR_PATIENCE);
        }
        Ok(())
    }
}

fn person(by: &str) -> Result<String> {
    if std::env::var_os(STAGE_VARIABLE).is_some() {
        return Err(Error::refused("a stage cannot decide for a person"));
    }
    Some(by.trim().to_owned())
        .filter(|by| !by.is_empty())
        .ok_or_else(|| Error::refused("--by is empty").hint("give your name"))
}
