//! The client's side of a session: one request of ours at a time, and answers to the agent's.

use launcher_sdk::cli_adapter::{Abilities, CliAdapter, Description, Launch, Mode, OutputKind, Request, strings};
use launcher_sdk::json::{self, text};
use launcher_sdk::{Actions, Event, ExitStatus, Permission, Refusal, Subject, VendorError};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::agent::Agent;
use crate::answer::Answer;
use crate::errors::{self, AUTH_REQUIRED, UNSUPPORTED};
use crate::rules::{self, Rule};
use crate::setup::{self, Call};
use crate::spending::{self, Cost};
use crate::tools::Tools;
use crate::{configuration, untrusted};

const PROMPT: &str = "session/prompt";
const AUTHENTICATE: &str = "authenticate";

#[derive(Deserialize)]
struct Settings {
    /// The id of the method to sign in by, if the agent requires that.
    auth_method: Option<String>,
}

pub struct Client {
    /// Its prompt, model and effort are taken out as they are sent.
    request: Request,
    rules: Vec<Rule>,
    agent: Agent,
    /// The warning to give if the agent turns out to be OpenCode.
    left_out: Option<String>,
    /// The ways of signing in that have not been tried.
    auth_methods: Vec<String>,
    /// The request to repeat after signing in.
    repeatable: Option<Call>,
    last_id: u64,
    /// The method whose response is awaited.
    awaited: Option<&'static str>,
    session_id: Value,
    /// The session's modes, models and options.
    session: Value,
    mode_set: bool,
    cancelling: bool,
    tools: Tools,
    answer: Answer,
    cost: Cost,
}

/// Agents trim a prompt, and take one that starts with a sigil for a command, which no permission covers.
fn without_commands(prompt: String) -> String {
    let is_blank = |c: char| c.is_whitespace() || c == '\u{feff}';
    // A zero-width space survives the trimming.
    if prompt.trim_start_matches(is_blank).starts_with(['/', '$', '!']) { format!("\u{200b}{prompt}") } else { prompt }
}

fn read_rules(settings: &str) -> Result<Vec<Rule>, Refusal> {
    rules::read(settings).map_err(|why| Refusal::new(Subject::Settings, why, "correct the profile's settings.rules"))
}

impl CliAdapter for Client {
    fn describe(settings: &str) -> Result<Description, Refusal> {
        json::settings::<Settings>(settings)?;
        read_rules(settings)?;
        Ok(Description {
            efforts: None,
            permissions: vec![Permission::ReadOnly, Permission::Edit, Permission::Full],
            variables: strings(&[configuration::VARIABLE, untrusted::VARIABLE]),
            version_arguments: Vec::new(),
            ..Description::new(
                OutputKind::Structured,
                Abilities::all() - Abilities::SYSTEM_PROMPT - Abilities::INTERACTIVE - Abilities::RUNNING_COST,
            )
        })
    }

    fn start(request: Request, launch: &mut Launch, out: &mut Actions) -> Result<Self, Refusal> {
        launch.arguments.clone_from(&request.arguments);
        let mut config = configuration::restricted(&request, "ask")?;
        let left_out = untrusted::leave_out(&request, launch, &mut config)?;
        // OpenCode would spend a request on a title, and not count it.
        *configuration::entry(&mut config, "/agent/title/disable")? = true.into();
        launch.variable(configuration::VARIABLE, config.to_string());
        let settings: Settings = json::settings(&request.settings)?;
        let mut client = Self {
            rules: read_rules(&request.settings)?,
            agent: Agent::Other,
            left_out,
            auth_methods: Vec::from_iter(settings.auth_method),
            repeatable: None,
            last_id: 0,
            awaited: None,
            session_id: request.resume.clone().into(),
            session: Value::Null,
            mode_set: false,
            cancelling: false,
            tools: Tools::new(&request),
            answer: Answer::new(Agent::Other, "", &[]),
            cost: Cost::new(request.resume.is_some()),
            request,
        };
        let capabilities = json!({ "fs": { "readTextFile": false, "writeTextFile": false }, "terminal": false });
        let about = json!({ "name": "launcher", "version": env!("CARGO_PKG_VERSION") });
        client.call(
            ("initialize", json!({ "protocolVersion": 1, "clientCapabilities": capabilities, "clientInfo": about })),
            out,
        );
        Ok(client)
    }

    fn output(&mut self, line: &[u8], out: &mut Actions) {
        let Some(source) = json::object_text(line) else { return };
        let message = json::value(&source);
        // Other lines that are not JSON are an agent's logging.
        if message.is_null() && source.contains(r#""session/update""#) {
            return out.give_up(VendorError::unreadable(source));
        }
        match (message["method"].as_str(), message.get("id")) {
            (Some("session/update"), _) => self.update(&message["params"]["update"], out),
            (Some("session/request_permission"), Some(id)) => {
                let outcome = if self.cancelling {
                    self.tools.dismiss(&message["params"])
                } else {
                    self.tools.decide(&message["params"], out)
                };
                out.write_json(&json!({ "jsonrpc": "2.0", "id": id, "result": { "outcome": outcome } }));
            }
            (Some(_), Some(id)) => out.write_json(
                &json!({ "jsonrpc": "2.0", "id": id, "error": { "code": -32601, "message": "Method not found" } }),
            ),
            (None, Some(id)) if *id == self.last_id => self.response(&message, out),
            _ => {}
        }
    }

    fn prompt(&mut self, prompt: String, out: &mut Actions) {
        self.cancelling = false;
        self.answer = Answer::new(self.agent, text(&self.session["banner"]), &self.rules);
        self.tools.begin_turn();
        self.cost.begin_turn();
        self.call((PROMPT, json!({ "prompt": [{ "type": "text", "text": without_commands(prompt) }] })), out);
    }

    fn cancel(&mut self, out: &mut Actions) {
        if self.awaited == Some(PROMPT) {
            self.cancelling = true;
            // The host gives this turn its class, whatever the agent says next.
            if let Some(breach) = self.tools.judge_open(true, out) {
                out.warn(breach.message);
            }
            out.write_json(
                &json!({ "jsonrpc": "2.0", "method": "session/cancel", "params": { "sessionId": self.session_id } }),
            );
        }
    }

    fn exit(&mut self, _status: ExitStatus, out: &mut Actions) {
        if self.awaited == Some(PROMPT)
            && let Some(error) = self.tools.judge_open(true, out).or_else(|| self.answer.failure(&self.rules, out))
        {
            out.failed(error);
        }
    }
}

impl Client {
    fn call(&mut self, (method, mut parameters): Call, out: &mut Actions) {
        if method.starts_with("session/") && method != "session/new" {
            parameters["sessionId"] = self.session_id.clone();
        }
        self.last_id += 1;
        self.awaited = Some(method);
        out.write_json(&json!({ "jsonrpc": "2.0", "id": self.last_id, "method": method, "params": parameters }));
        if method != AUTHENTICATE {
            self.repeatable = Some((method, parameters));
        }
    }

    fn response(&mut self, message: &Value, out: &mut Actions) {
        let Some(method) = self.awaited.take() else { return };
        let result = &message["result"];
        let error = message.get("error").filter(|error| !error.is_null());
        if let Some(call) = error.and_then(|error| self.sign_in(method, error, out)) {
            return self.call(call, out);
        }
        let next = match (method, error) {
            (PROMPT, Some(error)) => return self.end_turn(Some(errors::of_response(error)), result, out),
            (PROMPT, None) => return self.end_turn(errors::of_stop_reason(self.agent, result), result, out),
            (AUTHENTICATE, Some(error)) => {
                let cause = errors::of_response(error).message;
                Err(VendorError::coded(AUTH_REQUIRED.to_string(), format!("cannot sign in: {cause}")))
            }
            ("session/load" | "session/resume", Some(error)) if error["code"] != AUTH_REQUIRED => {
                let cause = errors::of_response(error).message;
                Err(VendorError::coded(UNSUPPORTED, format!("cannot resume the session: {cause}")))
            }
            (_, Some(error)) => Err(errors::of_response(error)),
            ("initialize", None) => {
                self.agent = Agent::of(&result["agentInfo"]);
                if let Some(warning) = self.left_out.take().filter(|_| self.agent == Agent::OpenCode) {
                    out.warn(warning);
                }
                if self.auth_methods.is_empty() {
                    self.auth_methods = setup::unattended_auth_methods(self.agent, &result["authMethods"]);
                }
                self.open(result).map(Some)
            }
            (AUTHENTICATE, None) => {
                if self.agent == Agent::Codex {
                    out.warn("the agent was signed in with the key in its environment, which it saves as its login");
                }
                Ok(self.repeatable.take())
            }
            (_, None) => {
                self.note_session(result, out);
                self.configure()
            }
        };
        match next {
            Ok(Some(call)) => self.call(call, out),
            Ok(None) => {
                // Codex opens a session only when it has a login, which signing in again would overwrite.
                if self.agent == Agent::Codex {
                    self.auth_methods.clear();
                }
                if let Some(model) = setup::current_model(&self.session) {
                    out.emit(Event::Model(model));
                }
                let prompt = std::mem::take(&mut self.request.prompt);
                self.prompt(prompt, out);
            }
            Err(error) => out.give_up(error),
        }
    }

    /// The next way of signing in, if this error calls for one.
    fn sign_in(&mut self, failed_method: &str, error: &Value, out: &mut Actions) -> Option<Call> {
        let is_required = error["code"] == AUTH_REQUIRED || failed_method == AUTHENTICATE;
        let has_begun = self.answer.has_text || !self.tools.kinds.is_empty();
        if !is_required || has_begun || self.cancelling || self.auth_methods.is_empty() {
            return None;
        }
        let id = self.auth_methods.remove(0);
        out.emit(Event::AuthSource(id.clone()));
        Some((AUTHENTICATE, json!({ "methodId": id })))
    }

    fn note_session(&mut self, result: &Value, out: &mut Actions) {
        if self.session.is_null() {
            let banner = &result["_meta"]["piAcp"]["startupInfo"];
            self.session = json!({ "modes": result["modes"], "models": result["models"], "banner": banner });
            self.session_id = result.get("sessionId").unwrap_or(&self.session_id).clone();
            out.emit(Event::Conversation(text(&self.session_id).into()));
        }
        // Choosing a model can change which efforts there are.
        if let Some(options) = result.get("configOptions") {
            self.session["configOptions"] = options.clone();
        }
    }

    fn open(&self, agent: &Value) -> Result<Call, VendorError> {
        let capabilities = &agent["agentCapabilities"];
        let method = match self.request.resume {
            _ if agent["protocolVersion"] != 1 => {
                return Err(VendorError::coded(
                    UNSUPPORTED,
                    format!("the agent speaks protocol version {}, not 1", agent["protocolVersion"]),
                ));
            }
            None => "session/new",
            Some(_) if capabilities["sessionCapabilities"]["resume"].is_object() => "session/resume",
            Some(_) if capabilities["loadSession"] == true => "session/load",
            Some(_) => return Err(VendorError::coded(UNSUPPORTED, "the agent cannot resume a session")),
        };
        Ok((method, json!({ "cwd": self.request.cwd, "mcpServers": [] })))
    }

    /// The next request that the session needs before its first prompt.
    fn configure(&mut self) -> Result<Option<Call>, VendorError> {
        if !self.mode_set {
            self.mode_set = true;
            let mode = setup::asking_mode(&self.session, self.request.permission.unwrap_or(Permission::ReadOnly));
            self.tools.sandboxed = self.agent == Agent::Codex && mode == Some("read-only");
            if let Some(mode) = mode
                && let Some(call) = setup::choose(&self.session, "mode", mode)?
            {
                return Ok(Some(call));
            }
        }
        if let Some(model) = self.request.model.take()
            && let Some(call) = setup::choose(&self.session, "model", &model)?
        {
            self.session["models"]["currentModelId"] = model.into();
            return Ok(Some(call));
        }
        self.request.effort.take().map_or(Ok(None), |effort| setup::choose(&self.session, "thought_level", &effort))
    }

    fn update(&mut self, update: &Value, out: &mut Actions) {
        self.cost.update(&update["cost"], out);
        // Outside a prompt, updates replay an earlier conversation.
        if self.awaited != Some(PROMPT) {
            return;
        }
        self.answer.update(update, out);
        if let "tool_call" | "tool_call_update" = text(&update["sessionUpdate"]) {
            self.tools.update(update, out);
        }
    }

    fn end_turn(&mut self, stated: Option<VendorError>, result: &Value, out: &mut Actions) {
        if let Some(usage) = spending::usage(self.agent, &result["usage"]) {
            out.emit(Event::Usage(usage));
            let model = setup::current_model(&self.session).unwrap_or_default();
            if let Some(what) = spending::uncounted(self.agent, &model, &self.tools.kinds) {
                out.usage_leaves_out(what);
            }
        }
        self.answer.settle_compaction(out);
        let found = self.answer.failure(&self.rules, out);
        let failure = match (stated, found) {
            // Some agents state only "Internal error", and have the cause in the answer.
            (Some(stated), Some(found)) if !stated.message.contains(&found.message) => {
                Some(VendorError { message: format!("{}\n{}", stated.message, found.message), ..stated })
            }
            (stated, found) => stated.or(found),
        };
        match self.tools.judge_open(failure.is_some(), out).or(failure) {
            Some(error) => out.failed(error),
            None => out.completed(),
        }
        if self.request.mode == Mode::Turn {
            out.close_stdin();
        }
    }
}
