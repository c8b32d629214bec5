//! Makes a run: reads its sources, settles who runs each stage, and seals it all.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::document::Document;
use super::journal::Journal;
use super::profile::Profile;
use super::recipe::{Kind, Recipe, Source, Stage};
use super::run::{Entry, Run};
use super::seal::{Seal, Seals, Thing};
use super::stage::Recipient;
use crate::config::{Config, folders};
use crate::error::{Context, Error, Result};
use crate::process::{self, Command, LaunchError, SELF, Waiter};
use crate::turn::{Host, Vendor};
use crate::{files, http};

const MAX_SOURCE_BYTES: u64 = 4 << 20;

#[derive(Clone, Copy, PartialEq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Execution {
    /// The agents and APIs of the profile
    Native,
    /// Child processes with the recipe's scripted replies
    Synthetic,
}

/// All that the scope's digest covers.
#[derive(Clone, Serialize, Deserialize)]
pub struct Plan {
    pub execution: Execution,
    pub recipe: Document,
    pub profile: Document,
    pub config_dir: Option<PathBuf>,
    pub sources: BTreeMap<String, Snapshot>,
    pub recipients: BTreeMap<String, Recipient>,
    pub workspace_root: PathBuf,
    /// Why stages are not confined, if they are not.
    pub unconfined: Option<String>,
    pub seals: Vec<Seal>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Snapshot {
    pub origin: String,
    pub text: String,
}

impl Plan {
    pub fn host(&self) -> Result<Host> {
        Host::new(Config::load(self.config_dir.as_deref())?, None, |_| ())
    }

    /// Fails with the names of what has changed since it was sealed.
    pub fn verify(&self) -> Result<()> {
        let host = self.host()?;
        let changed =
            self.seals.iter().filter(|seal| !seal.thing.digest(&host).is_ok_and(|digest| digest == seal.sha256));
        match changed.map(|seal| seal.label.as_str()).collect::<Vec<_>>().join(", ") {
            none if none.is_empty() => Ok(()),
            changed => {
                Err(Error::failed(format!("changed since it was sealed: {changed}"))
                    .hint("restore it, or make a new run"))
            }
        }
    }
}

pub fn create(
    host: &Host,
    folder: &Path,
    recipe: &str,
    execution: Execution,
    profile: Option<&Path>,
    config_dir: Option<PathBuf>,
) -> Result<Run> {
    if fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(Error::refused(format!("{} is not empty", folder.display())).hint("give each run a new folder"));
    }
    let recipe_text = match recipe.contains(['/', '.']) {
        true => Document::read(recipe.as_ref())?,
        false => Document { path: None, text: host.config.text("recipes", "recipe", recipe, ".toml")? },
    };
    let profile_text = profile.map(Document::read).transpose()?.unwrap_or_default();
    let (recipe, profile) = (Recipe::of(&recipe_text)?, Profile::of(&profile_text)?);
    let workspace_root = match (&profile.workspace_root, execution) {
        (Some(root), _) => profile_text.anchored(root),
        (None, Execution::Synthetic) => folders::state("stages")?,
        (None, Execution::Native) => {
            return Err(Error::refused("a native run needs a --profile with a workspace_root")
                .hint("`launcher flow example` writes one"));
        }
    };
    let [workspace_root, folder] =
        [&workspace_root, folder].map(|path| std::path::absolute(path).and_then(|path| files::resolve(&path)));
    let (workspace_root, folder) =
        (workspace_root.or_refuse("cannot use workspace_root")?, folder.or_refuse("cannot use that folder")?);
    if workspace_root.starts_with(&folder) || folder.starts_with(&workspace_root) {
        return Err(Error::refused("the run's folder and workspace_root must be apart"));
    }
    let mut maker = Maker {
        host,
        execution,
        recipe: &recipe_text,
        profile_text: &profile_text,
        profile: &profile,
        seals: Seals::default(),
    };
    maker.seals.add(host, "launcher", Thing::Launcher)?;
    for (noun, path) in [("recipe", &recipe_text.path), ("profile", &profile_text.path)] {
        path.iter().try_for_each(|path| maker.seals.add(host, noun, Thing::File(path.clone())))?;
    }
    let about = |name: &String| {
        let name = name.clone();
        move |error: Error| Error {
            message: format!("`{name}`: {}", error.message),
            kind: crate::error::Kind::Refused,
            ..error
        }
    };
    let stages = recipe.in_order().filter(|(_, stage)| stage.kind != Kind::Gate);
    let recipients = stages
        .map(|(name, stage)| Ok((name.clone(), maker.recipient(stage).map_err(about(name))?)))
        .collect::<Result<_>>()?;
    let sources =
        recipe.sources.iter().map(|(name, source)| Ok((name.clone(), maker.snapshot(source).map_err(about(name))?)));
    let sources = sources.collect::<Result<_>>()?;
    let unconfined = if profile.unconfined {
        Some("the profile turns Landlock off".into())
    } else {
        process::confinement_obstacle()
    };
    let seals = maker.seals.0;
    let plan = Plan {
        execution,
        recipe: recipe_text,
        profile: profile_text,
        config_dir,
        sources,
        recipients,
        workspace_root,
        unconfined,
        seals,
    };
    fs::create_dir_all(&plan.workspace_root).or_refuse("cannot make workspace_root")?;
    files::create_private_folder(&folder).or_refuse(format_args!("cannot make {}", folder.display()))?;
    Journal::open(&folder, true)?.append(|_| Ok(Some(Entry::Created(plan.into()))))?;
    Run::open(&folder)
}

struct Maker<'a> {
    host: &'a Host,
    execution: Execution,
    recipe: &'a Document,
    profile_text: &'a Document,
    profile: &'a Profile,
    seals: Seals,
}

impl Maker<'_> {
    fn snapshot(&mut self, source: &Source) -> Result<Snapshot> {
        let (origin, text) = match source {
            Source::Text(text) => ("the recipe".into(), text.clone()),
            Source::File(path) => {
                let unreadable = format_args!("cannot read {path}");
                let path = fs::canonicalize(folders::expand_home(path)).or_refuse(unreadable)?;
                self.seals.add(self.host, "source", Thing::File(path.clone()))?;
                (
                    path.display().to_string(),
                    File::open(&path)
                        .and_then(|file| files::read_text(file, MAX_SOURCE_BYTES))
                        .or_refuse(unreadable)?,
                )
            }
            Source::GitDiff(revision) => {
                let arguments =
                    ["diff", "--no-ext-diff", "--no-textconv", "--no-color", "--end-of-options", revision, "--"]
                        .map(String::from)
                        .into();
                let command = Command {
                    program: "git".into(),
                    arguments,
                    cwd: std::env::current_dir().unwrap_or_default(),
                    ..Command::default()
                };
                let diff = process::run(&mut Waiter::new()?, &command, "", Duration::from_secs(60), None)?;
                match diff.stdout_bytes {
                    _ if !diff.succeeded() => {
                        return Err(Error::refused("git cannot make the diff")
                            .hint("run this inside a repository with a commit"));
                    }
                    0 => {
                        return Err(Error::refused(format!("there is no change against {revision}"))
                            .hint("`git add` any new files"));
                    }
                    bytes if bytes > MAX_SOURCE_BYTES => {
                        return Err(Error::refused("the diff is larger than the limit of 4 MiB"));
                    }
                    _ => {}
                }
                let files: Vec<_> = diff
                    .stdout
                    .lines()
                    .filter_map(|line| line.strip_prefix("diff --git ")?.rsplit_once(" b/"))
                    .map(|it| it.1)
                    .collect();
                (format!("git diff {revision} ({})", files.join(", ")), diff.stdout)
            }
        };
        Ok(Snapshot { origin, text })
    }

    fn recipient(&mut self, stage: &Stage) -> Result<Recipient> {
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
        recipient.mounts = profile.flow.mounts;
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
        let program = if words[0].contains('/') { text(document.anchored(&words[0])) } else { words[0].clone() };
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

impl Run {
    /// What a person approves as the scope. It holds names of variables, and no values.
    pub(super) fn packet(&self) -> Value {
        let (plan, limits) = (&self.plan, &self.profile.limits);
        let source = |(name, source): (&String, &Snapshot)| json!({ "name": name, "from": source.origin, "bytes": source.text.len(), "sha256": files::sha256(source.text.as_bytes()) });
        let recipient = |(name, stage): (&String, &Stage)| {
            let recipient = plan.recipients.get(name)?;
            let scripted = plan.execution == Execution::Synthetic && stage.kind != Kind::Check;
            let command = (!scripted && stage.kind != Kind::Api)
                .then(|| shell_words::join(recipient.command.iter().chain(&recipient.arguments)));
            Some(json!({
                "stage": name, "vendor": if scripted { Some("a scripted reply") } else { recipient.vendor.as_deref() },
                "command": command, "origin": recipient.origin, "requested_model": recipient.model, "effort": recipient.effort,
                "declared_version": recipient.version, "is_shown": stage.inputs, "variables": recipient.variables, "writable": recipient.writable,
            }))
        };
        let isolation = match &plan.unconfined {
            None => "Landlock, or private mounts for an agent with a sandbox of its own: a stage writes only in its own folder and its writable paths, and cannot read this run's folder or another stage's. It can read your other files, and use the network".into(),
            Some(why) => format!("NONE, since {why}: a stage can read and change whatever you can, and keeping it from deciding a gate is best effort"),
        };
        json!({
            "description": self.recipe.description, "execution": plan.execution, "recipe_sha256": files::sha256(plan.recipe.text.as_bytes()),
            "sources": plan.sources.iter().map(source).collect::<Value>(),
            "recipients": self.recipe.in_order().filter_map(recipient).collect::<Value>(),
            "limits": {
                "attempt": crate::text::duration(limits.attempt.0), "deadline": crate::text::duration(limits.deadline.0),
                "stdout_bytes": limits.stdout_bytes, "stderr_bytes": limits.stderr_bytes, "reserved_bytes": limits.reserved_bytes,
            },
            "workspace_root": plan.workspace_root, "isolation": isolation, "isolation_note": self.profile.isolation_note,
            "sealed": plan.seals.iter().map(|seal| (seal.label.clone(), Value::from(seal.sha256.as_str()))).collect::<Value>(),
        })
    }
}
