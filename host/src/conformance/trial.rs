//! The plugin under test, with its profile, and the ways to put input through it.

use crate::config::{Grants, PluginRef, ProfileKind};
use crate::error::{Error, Result};
use crate::plugin::package::{Package, Role};
use crate::plugin::wit::cli_adapter::{self, Description, Launch, Mode, OutputKind};
use crate::plugin::wit::input_box::Observation;
use crate::plugin::wit::{Action, Message, Pair, Speaker, api_adapter, hook};
use crate::plugin::{ApiAdapter, CliAdapter, Hook, InputBox, Plugins};
use crate::process::Status;
use crate::session::{self, Look};
use crate::terminal::{Model, Size};
use crate::turn::{Outcome, Recorded, Runner};

/// What a program printed, or a server sent.
#[derive(Clone, Default)]
pub struct Recording {
    pub name: String,
    /// Stdout, or the body.
    pub output: Vec<u8>,
    pub stderr: Vec<u8>,
    /// The exit code, or the HTTP status.
    pub status: i32,
}

pub struct Trial<'a> {
    runner: Runner<'a>,
    pub package: &'a Package,
    pub plugin: PluginRef,
    /// The profile's, which for a lone classifier is another plugin.
    adapter: Option<PluginRef>,
    classifier: Option<PluginRef>,
    pub settings: String,
    pub is_api: bool,
}

impl<'a> Trial<'a> {
    pub fn new(runner: Runner<'a>, package: &'a Package) -> Result<Self> {
        let (host, name) = (runner.host, &package.name);
        let plugin = host.plugins.offer(package)?;
        let own = |role| package.has(role).then(|| plugin.clone());
        let is_api = package.has(Role::ApiAdapter);
        let profile = match package.profile.as_ref().map_or(is_api, |profile| profile.kind == ProfileKind::Api) {
            true => host.config.api(name).map(|profile| (profile.adapter, profile.classifier, profile.settings)),
            false => host.config.cli(name).map(|profile| (profile.adapter, profile.classifier, profile.settings)),
        };
        let (adapter, classifier, settings) =
            if package.profile.is_some() { profile? } else { profile.unwrap_or_default() };
        Ok(Self {
            adapter: own(Role::ApiAdapter).or(own(Role::Adapter)).or(adapter),
            classifier: own(Role::Classifier).or(classifier),
            settings: serde_json::Value::from(settings).to_string(),
            runner,
            package,
            plugin,
            is_api,
        })
    }

    pub fn plugins(&self) -> &'a Plugins {
        &self.runner.host.plugins
    }

    pub fn has_adapter(&self) -> bool {
        self.adapter.is_some()
    }

    fn adapter(&self) -> Result<&PluginRef> {
        self.adapter.as_ref().ok_or_else(|| Error::failed("neither the plugin nor its profile has an adapter"))
    }

    pub fn describe(&self) -> Result<(CliAdapter, Description)> {
        let mut adapter = CliAdapter::load(self.plugins(), self.adapter()?, &Grants::default())?;
        adapter.describe(&self.settings).map(|description| (adapter, description))
    }

    pub fn is_structured(&self) -> Result<bool> {
        Ok(self.is_api || self.describe()?.1.output == OutputKind::Structured)
    }

    pub fn request(&self, description: &Description, prompt: &str) -> cli_adapter::Request {
        cli_adapter::Request {
            mode: Mode::Turn,
            prompt: prompt.into(),
            model: None,
            effort: None,
            permission: description.permissions.first().copied(),
            resume: None,
            continuing: false,
            history: Vec::new(),
            system_prompt: None,
            arguments: Vec::new(),
            cwd: "/project".into(),
            files_folder: "/files".into(),
            granted: description.variables.clone(),
            variables: Vec::new(),
            probed: None,
            hook_command: None,
            // A case has no folder, and may read no file to find that out.
            trust_folder: true,
            worktree_of: None,
            settings: self.settings.clone(),
        }
    }

    /// Starts the adapter, after any probe that it asks for, which prints nothing.
    pub fn start(adapter: &mut CliAdapter, request: cli_adapter::Request) -> Result<Launch> {
        let launch = adapter.start(&request)?;
        if launch.probe {
            adapter.start(&cli_adapter::Request { probed: Some(String::new()), ..request })
        } else {
            Ok(launch)
        }
    }

    /// What the adapter makes of a recording that arrives in pieces of these sizes.
    pub fn actions(&self, recording: &Recording, mut size: impl FnMut() -> usize) -> Result<Vec<Action>> {
        let mut pieces = |mut rest: &[u8]| -> Vec<Vec<u8>> {
            std::iter::from_fn(|| rest.split_off(..size().min(rest.len())).filter(|it| !it.is_empty()).map(Vec::from))
                .collect()
        };
        let (output, stderr) = (pieces(&recording.output), pieces(&recording.stderr));
        let mut actions = if self.is_api {
            self.reply(recording.status as u16, output)?
        } else {
            use cli_adapter::Input::{Exit, Stderr, Stdout};
            let (mut adapter, description) = self.describe()?;
            let mut actions = Self::start(&mut adapter, self.request(&description, "hello"))?.actions;
            let inputs = stderr.into_iter().map(Stderr).chain(output.into_iter().map(Stdout));
            for input in inputs.chain([Exit(Status::Code(recording.status).into())]) {
                actions.extend(adapter.step(&input)?);
            }
            actions
        };
        // The host reads no further than this.
        let ends = |action: &Action| {
            matches!(action, Action::GiveUp(_)) || self.is_api && matches!(action, Action::TurnOver(_))
        };
        actions.truncate(actions.iter().position(ends).map_or(usize::MAX, |last| last + 1));
        Ok(actions)
    }

    fn reply(&self, status: u16, body: Vec<Vec<u8>>) -> Result<Vec<Action>> {
        use api_adapter::Input::{Body, End, Head};
        let mut adapter = ApiAdapter::load(self.plugins(), self.adapter()?, &Grants::default())?;
        adapter.start(&api_adapter::Request {
            model: "model".into(),
            messages: vec![Message { speaker: Speaker::User, text: "hello".into() }],
            system_prompt: None,
            effort: None,
            max_tokens: None,
            base_url: "https://example.invalid".into(),
            settings: self.settings.clone(),
        })?;
        let headers = vec![Pair { name: "content-type".into(), value: "text/event-stream".into() }];
        let inputs =
            [Head(api_adapter::Head { status, headers })].into_iter().chain(body.into_iter().map(Body)).chain([End]);
        Ok(inputs.map(|input| adapter.step(&input)).collect::<Result<Vec<_>>>()?.concat())
    }

    /// The same, in the pieces that a pipe would give.
    pub fn usual_actions(&self, recording: &Recording) -> Result<Vec<Action>> {
        self.actions(recording, || 64 << 10)
    }

    pub fn outcome(&mut self, recording: &Recording) -> Result<Outcome> {
        let recorded = Recorded {
            classifier: self.classifier.as_ref(),
            settings: &self.settings,
            structured: self.is_structured()?,
            actions: self.usual_actions(recording)?,
            stderr: &recording.stderr,
            exit: (!self.is_api).then_some(Status::Code(recording.status)),
        };
        let outcome = recorded.outcome(&mut self.runner)?;
        match outcome.class {
            crate::turn::Class::PluginFault => Err(Error::failed(outcome.message.unwrap_or_default())),
            _ => Ok(outcome),
        }
    }

    pub fn look(&self, output: &[u8], size: Size, typed: Option<bool>) -> Result<Look> {
        let mut model = Model::new(size);
        model.feed(output);
        let (screen, settings) = (session::screen(&model), self.settings.clone());
        let observation = Observation { screen, pasted: None, typed, fresh: true, new_sequences: 0, settings };
        let reading = InputBox::load(self.plugins(), &self.plugin, &Grants::default())?.read(&observation)?;
        Ok(Look::of(reading, &self.plugins().log.redactor))
    }

    /// The effects of an event in a project at `/project`.
    pub fn effects(&self, event: &hook::Event, role: Option<String>, settings: String) -> Result<Vec<hook::Effect>> {
        let mut hook = Hook::load(self.plugins(), &self.plugin, &Grants { resolve: true, ..Grants::default() })?;
        if matches!(event, hook::Event::BeforeTool(_)) && !hook.guards(&settings)? {
            return Ok(Vec::new());
        }
        // On Windows a path resolves only with its drive.
        let project = crate::files::with_slashes(&std::path::absolute("/project").unwrap_or_default());
        let (session_id, session_folder) = ("session".into(), "/session".into());
        hook.handle(event, &hook::Context { session_id, role, cwd: project.clone(), project, session_folder, settings })
    }
}
