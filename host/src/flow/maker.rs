//! Reads a run's sources and settles who runs each stage, sealing all that it relies on.

use std::fs::File;
use std::path::PathBuf;

use super::document::Document;
use super::plan::Execution;
use super::profile::Profile;
use super::recipe::{Kind, Source, Stage};
use super::seal::{Seals, Thing};
use super::snapshot::Snapshot;
use super::stage::Recipient;
use crate::config::folders;
use crate::error::{Context, Error, Result};
use crate::process::{self, Command, LaunchError, SELF};
use crate::turn::{Host, Vendor};
use crate::workspace::Repository;
use crate::{files, http};

const MAX_SOURCE_BYTES: u64 = 4 << 20;

pub struct Maker<'a> {
    pub host: &'a Host,
    pub execution: Execution,
    pub recipe: &'a Document,
    pub profile_text: &'a Document,
    pub profile: &'a Profile,
    pub seals: Seals,
}

impl Maker<'_> {
    pub fn snapshot(&mut self, source: &Source) -> Result<Snapshot> {
        let redactor = &self.host.log.redactor;
        match source {
            Source::Text(text) => Ok(Snapshot::of_text("the recipe".into(), text.clone(), redactor)),
            Source::File(path) => {
                let unreadable = format_args!("cannot read {path}");
                let path = files::canonicalize(folders::expand_home(path)).or_refuse(unreadable)?;
                self.seals.add(self.host, "source", Thing::File(path.clone()))?;
                let file = File::open(&path).or_refuse(unreadable)?;
                let text = files::read_text(file, MAX_SOURCE_BYTES).or_refuse(unreadable)?;
                Ok(Snapshot::of_text(path.display().to_string(), text, redactor))
            }
            Source::GitDiff(revision) => {
                let folder = std::env::current_dir().or_refuse("cannot find the current folder")?;
                let repository = Repository::at(&Repository::locate(&folder)?, &self.host.config, redactor)?;
                let diff = repository.diff(&folder, revision, MAX_SOURCE_BYTES)?;
                if diff.patch.is_empty() {
                    return Err(Error::refused(format!("there is no change against {revision}"))
                        .hint("files that git ignores, and repositories inside this one, do not count"));
                }
                Ok(Snapshot::of_diff(revision, diff, redactor))
            }
        }
    }

    pub fn recipient(&mut self, stage: &Stage) -> Result<Recipient> {
        let (host, mut recipient) = (self.host, Recipient::default());
        if stage.kind == Kind::Check {
            recipient.variables = vec!["PATH".into()];
            recipient.command = self.pin(&stage.command, self.recipe, Command::default())?;
            return self.checked(recipient);
        }
        if self.execution == Execution::Synthetic {
            let reply = stage.synthetic.as_ref().ok_or_else(|| Error::refused("it has no `synthetic` reply"))?;
            recipient.command = [SELF, "flow", "scripted", &reply.to_string()].map(String::from).into();
            return self.checked(recipient);
        }
        let name = stage.agent.as_deref().unwrap_or_default();
        let agent = self
            .profile
            .agents
            .get(name)
            .ok_or_else(|| Error::refused(format!("the profile has no [agents.{name}]")))?;
        let vendor = agent.vendor.as_deref().unwrap_or(name);
        recipient = Recipient {
            vendor: Some(vendor.into()),
            effort: agent.effort.clone(),
            version: agent.version.clone(),
            ..recipient
        };
        if stage.kind == Kind::Api {
            let profile = host.config.api(vendor)?;
            self.seals.add(host, "vendor", Thing::Vendor(format!("api.d/{vendor}.toml")))?;
            [profile.adapter, profile.classifier]
                .into_iter()
                .flatten()
                .try_for_each(|it| self.seals.add(host, "plugin", Thing::Plugin(it)))?;
            let url =
                http::parse_url(agent.base_url.as_ref().or(profile.base_url.as_ref()).map_or("", String::as_str))?;
            return Ok(Recipient {
                origin: Some(url.origin().ascii_serialization()),
                model: agent.model.clone().or(profile.model),
                variables: agent.api_key_env.clone().map_or(profile.api_key_env.0, |name| vec![name]),
                base_url: agent.base_url.clone(),
                api_key_env: agent.api_key_env.clone(),
                ..recipient
            });
        }
        let profile = host.config.cli(vendor)?;
        self.seals.add(host, "vendor", Thing::Vendor(format!("cli.d/{vendor}.toml")))?;
        let command = if agent.command.is_empty() { &profile.command } else { &agent.command };
        recipient.command = self.pin(command, self.profile_text, Command::of_profile(&profile))?;
        match (&agent.policy, &profile.flow.policy_flag) {
            (Some(policy), Some(flag)) => {
                let policy = self.profile_text.anchored(policy);
                recipient.arguments.push(format!("{flag}={}", policy.display()));
                self.seals.add(host, "policy", Thing::File(policy))?;
            }
            (None, Some(_)) => {
                return Err(Error::refused(format!("[agents.{name}] needs a reviewed `policy` file"))
                    .hint("`launcher flow example` writes one"));
            }
            (Some(_), None) => return Err(Error::refused(format!("`{vendor}` takes no policy file"))),
            (None, None) => {}
        }
        recipient.writable = agent.writable.iter().map(|path| self.profile_text.anchored(path)).collect();
        self.checked(Recipient {
            model: agent.model.clone().or(profile.model),
            variables: agent.variables.clone(),
            ..recipient
        })
    }

    /// Seals its plugins, and has its adapter refuse now what it would refuse later.
    fn checked(&mut self, recipient: Recipient) -> Result<Recipient> {
        let (profile, request) = recipient.program(&self.host.config)?;
        let plugins = [&profile.adapter, &profile.classifier].into_iter().flatten();
        plugins.cloned().try_for_each(|plugin| self.seals.add(self.host, "plugin", Thing::Plugin(plugin)))?;
        Vendor::load(self.host, profile, request).map(|_| recipient)
    }

    /// Makes the program and the files among its arguments absolute, and seals them.
    fn pin(&mut self, words: &[String], document: &Document, usual: Command) -> Result<Vec<String>> {
        if words[0] == SELF {
            return Ok(words.into());
        }
        if let Some(shim) =
            words.iter().find(|word| [".cmd", ".ps1", ".bat"].iter().any(|end| word.to_lowercase().ends_with(end)))
        {
            return Err(Error::refused(format!("{shim} is a shell shim"))
                .hint("name the real program, or node and its entry point"));
        }
        let text = |path: PathBuf| path.to_string_lossy().into_owned();
        let program = if words[0].contains(std::path::is_separator) {
            text(document.anchored(&words[0]))
        } else {
            words[0].clone()
        };
        let command = Command { program, cwd: "/".into(), ..usual };
        let program = process::locate(&command).map_err(|cause| LaunchError::of_program(&command, None, &cause))?;
        self.seals.add(self.host, "executable", Thing::File(program.clone()))?;
        let pin = |word: &String| match document.anchored(word) {
            path if path.is_file() => {
                self.seals.add(self.host, "entry point", Thing::File(path.clone())).map(|()| text(path))
            }
            _ => Ok(word.clone()),
        };
        [Ok(text(program))].into_iter().chain(words[1..].iter().map(pin)).collect()
    }
}
