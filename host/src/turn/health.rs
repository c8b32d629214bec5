//! What recent turns say of each vendor: a breaker for each account, and a cooldown for each model.

use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::outcome::{Class, Outcome};
use super::retry_time::LONGEST;
use crate::config::{HealthSettings, folders};
use crate::error::{Context, Error, Result};
use crate::files;

const FORMAT: u32 = 1;
const DEFAULT: &str = "default";

/// Whose health a turn tells of.
#[derive(Clone)]
pub struct Subject {
    pub vendor: String,
    pub account: String,
    pub model: String,
}

impl Subject {
    pub fn new(vendor: &str, account: Option<&str>, model: Option<&str>) -> Self {
        Self {
            vendor: vendor.into(),
            account: account.unwrap_or(DEFAULT).into(),
            model: model.unwrap_or(DEFAULT).into(),
        }
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Breaker {
    pub vendor: String,
    pub account: String,
    /// Vendor-side failures in a row, and the class of the last.
    pub failures: u32,
    pub last_class: Option<Class>,
    pub open_until: Option<Timestamp>,
}

impl Breaker {
    pub fn state(&self) -> &'static str {
        match self.open_until {
            None => "closed",
            Some(until) if until > Timestamp::now() => "open",
            Some(_) => "half_open",
        }
    }

    /// The stored fields and the state.
    pub fn to_json(&self) -> serde_json::Value {
        let mut shown = serde_json::json!(self);
        shown["state"] = self.state().into();
        shown
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Cooldown {
    pub vendor: String,
    pub account: String,
    pub model: String,
    pub class: Class,
    pub until: Timestamp,
}

/// Why a vendor is to be left alone for now.
pub struct Hold {
    pub class: Class,
    pub reason: String,
    pub until: Timestamp,
}

pub fn wait_until(time: Timestamp) -> Duration {
    Timestamp::now().duration_until(time).try_into().unwrap_or_default()
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Health {
    format: u32,
    pub breakers: Vec<Breaker>,
    pub cooldowns: Vec<Cooldown>,
}

impl Default for Health {
    fn default() -> Self {
        Self { format: FORMAT, breakers: Vec::new(), cooldowns: Vec::new() }
    }
}

impl Health {
    pub fn load() -> Result<Self> {
        let Ok(folder) = folders::state_path("health") else { return Ok(Self::default()) };
        let path = folder.join("health.json");
        Self::read(&path)
            .or_fail(format_args!("cannot read {}", path.display()))
            .map_err(|error| error.hint("run `launcher health reset`"))
    }

    fn read(path: &Path) -> io::Result<Self> {
        let Some(bytes) = files::if_found(fs::read(path))? else { return Ok(Self::default()) };
        let mut health: Self = serde_json::from_slice(&bytes)?;
        if health.format != FORMAT {
            return Err(io::Error::other("a later version of launcher wrote it"));
        }
        let now = Timestamp::now();
        health.cooldowns.retain(|cooldown| cooldown.until > now && cooldown.until <= now + LONGEST);
        Ok(health)
    }

    /// Applies a change, and returns the result. A change that changes nothing, as after most turns, takes no lock.
    fn update<T>(change: impl Fn(&mut Self) -> T) -> Result<(Self, T)> {
        if let Ok(before) = Self::load() {
            let mut after = before.clone();
            let result = change(&mut after);
            if after == before {
                return Ok((after, result));
            }
        }
        let folder = folders::state("health")?;
        let write = || {
            let _lock = files::lock(&folder.join("lock"))?;
            // A damaged file holds nothing that a few more turns will not tell again.
            let mut health = Self::read(&folder.join("health.json")).unwrap_or_default();
            let result = change(&mut health);
            files::write_atomically(&folder.join("health.json"), &serde_json::to_vec(&health)?)?;
            io::Result::Ok((health, result))
        };
        write().or_fail(format_args!("cannot keep the vendors' health in {}", folder.display()))
    }

    /// Forgets one vendor's troubles, or everyone's.
    pub fn reset(vendor: Option<&str>) -> Result<(), Error> {
        let spared = |name: &String| vendor.is_some_and(|vendor| vendor != name);
        Self::update(|health| {
            health.breakers.retain(|breaker| spared(&breaker.vendor));
            health.cooldowns.retain(|cooldown| spared(&cooldown.vendor));
        })?;
        Ok(())
    }

    pub(super) fn record(subject: &Subject, outcome: &Outcome, settings: &HealthSettings) -> Result<Self> {
        let class = outcome.class;
        let (health, ()) = Self::update(|health| {
            // A model that does not exist says nothing against its vendor.
            let failed = class.is_vendor_side() && class != Class::ModelUnavailable;
            if !failed && class != Class::Ok {
                return;
            }
            let mut breaker = health.breaker(subject);
            let cooldown = health.cooldown(subject).cloned();
            health.breakers.retain(|other| *other != breaker);
            health.cooldowns.retain(|other| Some(other) != cooldown.as_ref());
            if failed {
                (breaker.failures, breaker.last_class) = (breaker.failures + 1, Some(class));
                breaker.open_until =
                    (breaker.failures >= settings.failures).then(|| Timestamp::now() + settings.open_for.0);
                health.breakers.push(breaker);
                let Subject { vendor, account, model } = subject.clone();
                let until = outcome.retry_after_s.map(|seconds| Timestamp::now() + Duration::from_secs(seconds));
                health
                    .cooldowns
                    .extend(until.map(|until| Cooldown { vendor, account, model, class, until }).or(cooldown));
            }
        })?;
        Ok(health)
    }

    pub fn breaker(&self, subject: &Subject) -> Breaker {
        let Subject { vendor, account, .. } = subject.clone();
        let known = self.breakers.iter().find(|breaker| breaker.vendor == vendor && breaker.account == account);
        known.cloned().unwrap_or(Breaker { vendor, account, failures: 0, last_class: None, open_until: None })
    }

    pub fn cooldown(&self, subject: &Subject) -> Option<&Cooldown> {
        self.cooldowns
            .iter()
            .find(|it| it.vendor == subject.vendor && it.account == subject.account && it.model == subject.model)
    }

    /// Why a subject is to be left alone now, if it is.
    pub fn hold(&self, subject: &Subject) -> Option<Hold> {
        if let Some(&Cooldown { class, until, .. }) = self.cooldown(subject) {
            return Some(Hold { class, reason: format!("it is cooling down after {class}"), until });
        }
        let breaker = self.breaker(subject);
        let until = breaker.open_until.filter(|&until| until > Timestamp::now())?;
        let reason = format!("its breaker is open after {} failures in a row", breaker.failures);
        Some(Hold { class: breaker.last_class.unwrap_or_default(), reason, until })
    }

    /// Says whether a turn may go ahead. A half-open breaker lets one through, and holds the others meanwhile.
    pub fn admit(subject: &Subject, settings: &HealthSettings) -> Result<Option<Hold>> {
        let (_, hold) = Self::update(|health| {
            let (hold, known) = (health.hold(subject), health.breaker(subject));
            let half_open = health.breakers.iter_mut().filter(|breaker| hold.is_none() && **breaker == known);
            half_open
                .filter_map(|breaker| breaker.open_until.as_mut())
                .for_each(|until| *until = Timestamp::now() + settings.open_for.0);
            hold
        })?;
        Ok(hold)
    }
}
