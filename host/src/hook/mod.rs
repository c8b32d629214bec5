//! A project's hooks: inert until a key is set and the user has trusted it.

mod block;
mod install;
pub mod payload;
mod trust;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

pub use block::{Active, Moment};
use block::{Block, FILE};
pub use install::{own_command, register};
pub use trust::Trust;

use crate::config::{self, Grants, Variable, folders};
use crate::error::{Context, Error, Result};
use crate::files;
use crate::plugin::wit::hook::{self, Effect, Event};
use crate::plugin::{Hook, Plugins};
use crate::process::{self, Command, Waiter};

/// Tell a hook call which role and project the agent was started with.
pub const ROLE_VARIABLE: &str = "LAUNCHER_ROLE";
pub const PROJECT_VARIABLE: &str = "LAUNCHER_PROJECT";
const USUAL_FOLDER_VARIABLE: &str = "CHAT_SESSION_DIR";
const SCRIPT_TIMEOUT: Duration = Duration::from_secs(1800);

/// A trusted project.
pub struct Project {
    pub root: PathBuf,
    pub trust: Trust,
    pub active: Vec<Active>,
    /// For its scripts.
    pub variables: BTreeMap<String, Variable>,
}

/// Whose event it is.
#[derive(Clone)]
pub struct Subject {
    pub session_id: String,
    pub role: Option<String>,
    pub cwd: PathBuf,
    /// The session's folder, if it is already settled.
    pub folder: Option<PathBuf>,
}

/// What the hooks made of an event.
#[derive(Default)]
pub struct Answer {
    pub denial: Option<String>,
    pub context: Vec<String>,
    /// What the scripts printed.
    pub output: String,
    pub errors: Vec<Error>,
}

impl Project {
    /// The project whose hooks are in force in a folder. Also says, in one line, what is not in force and why.
    pub fn find(cwd: &Path) -> Result<(Option<Self>, Option<String>)> {
        let cwd = files::resolve(cwd).unwrap_or_else(|_| cwd.into());
        let project = Trust::find(&cwd)?.map(|(root, trust)| Self {
            root,
            active: trust.block.active(),
            trust,
            variables: BTreeMap::new(),
        });
        let nearest = cwd.ancestors().find_map(|folder| Some((folder, Block::read(folder).transpose()?)));
        let note = match (&project, nearest) {
            (None, Some((folder, Ok(block)))) if !block.active().is_empty() => {
                Some(format!("the hooks in {} are off until you run `launcher trust`", folder.join(FILE).display()))
            }
            (None, Some((_, Err(error)))) => Some(format!("no hooks are on: {error}")),
            (None, _) => None,
            (Some(project), None) if project.trust.block == Block::default() => None,
            (Some(project), Some((folder, Ok(block)))) if folder == project.root && block == project.trust.block => {
                None
            }
            (Some(project), nearest) => {
                let cause =
                    nearest.and_then(|(_, block)| block.err()).map(|error| format!(" ({error})")).unwrap_or_default();
                Some(format!(
                    "{FILE} has changed{cause}; what was trusted for {} stays in force until you run `launcher trust`",
                    project.root.display()
                ))
            }
        };
        Ok((project, note))
    }

    /// The hooks that are told of an event.
    pub fn at(&self, moment: Moment) -> impl Iterator<Item = &Active> {
        self.active.iter().filter(move |active| match moment {
            Moment::BeforeTool => self.trust.guards.contains(&active.plugin),
            _ => active.moments.is_none_or(|moments| moments.contains(&moment)),
        })
    }

    /// The markers that its hooks write inside a folder, in the syntax of `.gitignore`.
    pub fn marker_patterns(&self, top: &Path) -> Vec<String> {
        let pattern = |active: &Active| {
            let folder = files::resolve(&self.root.join(folders::expand_home(active.marker_folder.as_ref()?))).ok()?;
            let relative = files::with_slashes(folder.strip_prefix(top).ok()?);
            let literal: String =
                relative.chars().flat_map(|c| "*?[]{}\\".contains(c).then_some('\\').into_iter().chain([c])).collect();
            let names = if active.moments.is_some() { "pty-turn-done-*" } else { "*" };
            // A further plugin's markers have any name, so the project's own folder cannot count as theirs.
            (active.moments.is_some() || folder != self.root).then(|| format!("/{literal}/{names}").replace("//", "/"))
        };
        self.active.iter().filter_map(pattern).collect()
    }

    pub fn folder_variable(&self) -> Option<&str> {
        self.trust.block.session_dir_env.as_deref()
    }

    pub fn session_folder(&self, subject: &Subject) -> PathBuf {
        let named = self
            .folder_variable()
            .into_iter()
            .chain([USUAL_FOLDER_VARIABLE])
            .filter_map(env::var_os)
            .find(|value| !value.is_empty());
        let own = || {
            env::temp_dir()
                .join(self.trust.root.file_name().unwrap_or("project".as_ref()))
                .join(safe_id(&subject.session_id))
        };
        subject.folder.clone().or(named.map(|folder| subject.cwd.join(folder))).unwrap_or_else(own)
    }

    /// What has changed in a hook's plugin or script since it was trusted.
    pub fn change(&self, plugins: &Plugins, active: &Active) -> Option<Error> {
        self.check_plugin(plugins, active)
            .and_then(|()| active.script.as_ref().map(|script| self.trusted_script(script)).transpose())
            .err()
    }

    fn changed(&self, name: &str) -> Error {
        Error::failed(format!("{name} has changed since it was trusted, and does not run"))
            .hint("review it, and run `launcher trust`")
    }

    fn check_plugin(&self, plugins: &Plugins, active: &Active) -> Result<()> {
        let digest = plugins.outside_digest(&active.plugin_in(&self.root))?;
        if digest.as_ref() == self.trust.digests.get(&active.plugin) {
            Ok(())
        } else {
            Err(self.changed(&active.plugin))
        }
    }

    fn trusted_script(&self, script: &str) -> Result<PathBuf> {
        let path = self.root.join(folders::expand_home(script));
        if Some(&trust::script_digest(&path)?) == self.trust.digests.get(script) {
            Ok(path)
        } else {
            Err(self.changed(script))
        }
    }

    /// Tells the chosen hooks of an event, and carries out their effects. A guard that fails denies.
    pub fn tell<'a>(
        &self,
        hooks: impl Iterator<Item = &'a Active>,
        plugins: &Plugins,
        event: &Event,
        subject: &Subject,
    ) -> Answer {
        let mut answer = Answer::default();
        for active in hooks {
            match (self.tell_one(active, plugins, event, subject, &mut answer), event) {
                (Err(error), Event::BeforeTool(_)) => {
                    answer.denial = Some(format!(
                        "A guard of this project could not check the call: {error}. Stop, and tell the user."
                    ));
                }
                (result, _) => answer.errors.extend(result.err()),
            }
            if answer.denial.is_some() {
                break;
            }
        }
        answer
    }

    fn tell_one(
        &self,
        active: &Active,
        plugins: &Plugins,
        event: &Event,
        subject: &Subject,
        answer: &mut Answer,
    ) -> Result<()> {
        self.check_plugin(plugins, active)?;
        let mut hook =
            Hook::load(plugins, &active.plugin_in(&self.root), &Grants { resolve: true, ..Grants::default() })?;
        let (folder, text) = (self.session_folder(subject), files::with_slashes);
        let context = hook::Context {
            session_id: safe_id(&subject.session_id),
            role: subject.role.clone(),
            cwd: text(&subject.cwd),
            project: text(&self.root),
            session_folder: text(&folder),
            settings: active.settings.to_string(),
        };
        for effect in hook.handle(event, &context)? {
            match (effect, &active.marker_folder, &active.script) {
                (Effect::Allow, ..) => {}
                (Effect::Deny(reason), ..) => answer.denial = Some(reason),
                (Effect::AddContext(text), ..) => answer.context.push(text),
                (Effect::PrepareSessionFolder, ..) => prepare_folder(&folder)
                    .or_fail(format_args!("cannot prepare the session's folder {}", folder.display()))?,
                (Effect::WriteMarker(name), Some(markers), _) if config::is_name(&name) => {
                    let markers = self.root.join(folders::expand_home(markers));
                    let written =
                        fs::create_dir_all(&markers).and_then(|()| files::write_atomically(&markers.join(name), b""));
                    written.or_fail(format_args!("cannot write a marker in {}", markers.display()))?;
                }
                (Effect::RunScript, _, Some(script)) => {
                    let command = Command {
                        program: text(&self.trusted_script(script)?),
                        cwd: self.root.clone(),
                        variables: self.variables.iter().map(|(name, value)| (name.clone(), value.0.clone())).collect(),
                        ..Command::default()
                    };
                    let finished = process::run(&mut Waiter::new()?, &command, "", SCRIPT_TIMEOUT)?;
                    answer.output += &finished.stdout;
                    finished.succeeded().then_some(()).ok_or_else(|| {
                        Error::failed(format!("{script} {}", finished.complaint(&plugins.log.redactor)))
                    })?;
                }
                _ => return Err(hook.fault("asked for a marker or a script that its key does not name")),
            }
        }
        Ok(())
    }
}

/// Runs the hooks of a fresh checkout, if it is a trusted project's. Returns what they printed.
pub fn post_checkout(project: &Project, plugins: &Plugins) -> Result<String> {
    let subject = Subject { session_id: "checkout".into(), role: None, cwd: project.root.clone(), folder: None };
    let mut answer = project.tell(project.at(Moment::PostCheckout), plugins, &Event::PostCheckout, &subject);
    answer.errors.pop().map_or(Ok(answer.output), Err)
}

/// An id that can be part of a file's name, and that differs wherever the ids did.
fn safe_id(id: &str) -> String {
    let safe: String = id.chars().filter(|&c| c.is_ascii_alphanumeric() || c == '-' || c == '_').take(64).collect();
    if safe == id && !id.is_empty() { safe } else { format!("{safe}_{}", &files::sha256(id.as_bytes())[..12]) }
}

/// A folder that is there is left as it is, unless another user could have put it in our way.
pub fn prepare_folder(folder: &Path) -> io::Result<()> {
    let under_temp = folder
        .ancestors()
        .take_while(|ancestor| *ancestor != env::temp_dir())
        .filter(|_| folder.starts_with(env::temp_dir()));
    if under_temp.into_iter().any(files::belongs_to_another) {
        return Err(io::Error::other("it is inside a folder of another user's"));
    }
    if folder.is_dir() { Ok(()) } else { files::create_private_folder(folder) }
}
