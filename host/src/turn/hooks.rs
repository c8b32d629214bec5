//! A project's hooks, in an agent that we start.

use std::path::{Path, PathBuf};

use super::{Host, Request};
use crate::config::{CliProfile, Variable, folders};
use crate::error::{Error, Result};
use crate::hook::{self, Answer, Moment, PROJECT_VARIABLE, Project, ROLE_VARIABLE, Subject};
use crate::plugin::wit::cli_adapter::{Abilities, Description};
use crate::plugin::wit::hook::Event;
use crate::text;

/// The file that the agent's first call of our hook leaves, which shows that the vendor has taken it.
const CALLED: &str = "hook-called";

pub struct Hooks {
    project: Project,
    subject: Subject,
    /// Whether the agent itself calls `launcher hook`.
    in_agent: bool,
    pub guarded: bool,
}

impl Hooks {
    /// Finds the project, and gives the profile its variables. Refuses a guard that the vendor cannot enforce.
    pub fn find(
        host: &Host,
        profile: &mut CliProfile,
        description: &Description,
        request: &Request,
        cwd: &Path,
    ) -> Result<Option<Self>> {
        let mut set = |name: &str, value: Option<String>| profile.env.insert(name.into(), Variable(value));
        set(ROLE_VARIABLE, request.role.clone());
        let (project, note) = if request.no_project { (None, None) } else { Project::find(cwd)? };
        note.into_iter().for_each(|note| (host.warn)(&Error::failed(note)));
        set(PROJECT_VARIABLE, project.as_ref().map(|project| project.root.to_string_lossy().into_owned()));
        let Some(project) = project else { return Ok(None) };
        let mut subject =
            Subject { session_id: text::random_id(), role: request.role.clone(), cwd: cwd.into(), folder: None };
        subject.folder = Some(project.session_folder(&subject));
        if let Some(name) = project.folder_variable() {
            set(name, subject.folder.as_ref().map(|folder| folder.to_string_lossy().into_owned()));
        }
        let mut guards: Vec<_> = project.at(Moment::BeforeTool).filter(|_| !request.no_guards).collect();
        // Such a key is set for its script, which runs whatever the vendor.
        if description.hooks.is_none() && guards.extract_if(.., |active| active.guards_only_its_script()).count() > 0 {
            let name = &profile.name;
            (host.warn)(&Error::failed(format!(
                "`{name}` runs no hooks, so the guard of postCheckoutScript is not in force"
            )));
        }
        let guards: Vec<_> = guards.iter().map(|active| active.plugin.as_str()).collect();
        if !guards.is_empty() && description.hooks.is_none() {
            let error = Error::refused(format!(
                "`{}` cannot enforce this project's guards ({})",
                profile.name,
                guards.join(", ")
            ));
            return Err(error.hint("use a vendor that runs hooks, or add --no-guards"));
        }
        let (guarded, starts) = (!guards.is_empty(), project.at(Moment::SessionStart).next().is_some());
        Ok(Some(Self {
            in_agent: description.hooks.is_some() && !request.no_guards && (guarded || starts),
            guarded,
            project,
            subject,
        }))
    }

    /// Runs the session-start hooks that the agent will not. Returns what it has to be told some other way.
    pub fn start(&self, host: &Host, description: &Description) -> Option<String> {
        let hooks = self.project.at(Moment::SessionStart).filter(|active| !self.in_agent || active.moments.is_some());
        let Answer { context, errors, .. } =
            self.project.tell(hooks, &host.plugins, &Event::SessionStart, &self.subject);
        errors.iter().for_each(host.warn);
        (!self.in_agent && !context.is_empty() && description.abilities.contains(Abilities::SYSTEM_PROMPT))
            .then(|| context.join("\n"))
    }

    /// The shell command for the agent to run. It finds our records whatever the agent's home, and denies if we crash.
    pub fn command(&self, scratch: &Path) -> Result<Option<String>> {
        if !self.in_agent {
            return Ok(None);
        }
        let quote = |path: &Path| shell_words::quote(&crate::files::with_slashes(path)).into_owned();
        let places: String =
            folders::variables().into_iter().map(|(name, path)| format!("{name}={} ", quote(&path))).collect();
        let called = quote(&Self::called_marker(scratch));
        Ok(Some(format!(
            "true > {called}; {places}{} || {{ echo 'The project guard failed. Tell the user.' >&2; exit 2; }}",
            hook::own_command()?
        )))
    }

    /// The session's folder, if the project gives the agent one. A sandboxed hook could not make it.
    pub fn prepared_folder(&self) -> Option<PathBuf> {
        let folder = self.project.folder_variable().and(self.subject.folder.clone())?;
        hook::prepare_folder(&folder).ok().map(|()| folder)
    }

    /// Whether the user's trust covers the agents' own configuration in a folder. It stops at a nested repository.
    pub fn trusts_folder(&self, cwd: &Path) -> bool {
        let mut below_root = cwd.ancestors().take_while(|folder| *folder != self.project.root);
        self.project.trust.agents && !below_root.any(|folder| folder.join(".git").exists())
    }

    pub fn called_marker(scratch: &Path) -> PathBuf {
        scratch.join(CALLED)
    }

    pub fn watches_turns(&self) -> bool {
        self.project.at(Moment::TurnEnd).next().is_some()
    }

    /// Tells the hooks that a turn has ended, under the vendor's id for the session if there is one.
    pub fn end_turn(&self, host: &Host, conversation: Option<&str>) {
        let subject =
            Subject { session_id: conversation.unwrap_or(&self.subject.session_id).into(), ..self.subject.clone() };
        self.project
            .tell(self.project.at(Moment::TurnEnd), &host.plugins, &Event::TurnEnd, &subject)
            .errors
            .iter()
            .for_each(host.warn);
    }
}
