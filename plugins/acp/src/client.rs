//! The client's side of a session: one request of ours at a time, and answers to the agent's.

use launcher_sdk::cli_adapter::{
    Abilities, CliAdapter, Description, Launch, Mode, OutputKind, Request, as_text, strings,
};
use launcher_sdk::json::{self, text};
use launcher_sdk::{Actions, Event, Permission, Refusal, Usage, VendorError};
use serde_json::{Value, json};

use crate::setup::{self, Call};
use crate::tools::Tools;
use crate::{UNSUPPORTED, opencode};

const PROMPT: &str = "session/prompt";

pub struct Client {
    /// Its prompt, model and effort are taken out as they are sent.
    request: Request,
    tools: Tools,
    last_id: u64,
    /// The method whose response is awaited.
    awaited: Option<&'static str>,
    session_id: Value,
    /// The session's modes, models and options.
    session: Value,
    mode_set: bool,
    cancelling: bool,
    message_id: Value,
    /// The session's cost, which the agent reports as a running total: at the turn's start, and now.
    cost: (f64, f64),
}

impl CliAdapter for Client {
    fn describe(_settings: &str) -> Result<Description, Refusal> {
        Ok(Description {
            efforts: None,
            permissions: vec![Permission::ReadOnly, Permission::Edit, Permission::Full],
            variables: strings(&[opencode::VARIABLE]),
            version_arguments: Vec::new(),
            ..Description::new(
                OutputKind::Structured,
                Abilities::all() - Abilities::SYSTEM_PROMPT - Abilities::INTERACTIVE - Abilities::RUNNING_COST,
            )
        })
    }

    fn start(request: Request, launch: &mut Launch, out: &mut Actions) -> Result<Self, Refusal> {
        launch.arguments.clone_from(&request.arguments);
        launch.variable(opencode::VARIABLE, opencode::restricted(&request, "ask")?.to_string());
        let mut client = Self {
            tools: Tools::new(request.permission.unwrap_or(Permission::ReadOnly), request.cwd.clone()),
            session_id: request.resume.clone().into(),
            request,
            last_id: 0,
            awaited: None,
            session: Value::Null,
            mode_set: false,
            cancelling: false,
            message_id: Value::Null,
            cost: (0.0, 0.0),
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
        let Some(message) = json::object_text(line).map(|source| json::value(&source)) else { return };
        match (message["method"].as_str(), message.get("id")) {
            (Some("session/update"), _) => self.update(&message["params"]["update"], out),
            (Some("session/request_permission"), Some(id)) => {
                let outcome = if self.cancelling {
                    json!({ "outcome": "cancelled" })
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
        (self.cancelling, self.cost.0) = (false, self.cost.1);
        self.call((PROMPT, json!({ "prompt": [{ "type": "text", "text": as_text(prompt) }] })), out);
    }

    fn cancel(&mut self, out: &mut Actions) {
        if self.awaited == Some(PROMPT) {
            self.cancelling = true;
            out.write_json(
                &json!({ "jsonrpc": "2.0", "method": "session/cancel", "params": { "sessionId": self.session_id } }),
            );
        }
    }
}

impl Client {
    fn call(&mut self, (method, mut parameters): Call, out: &mut Actions) {
        if method != "initialize" && method != "session/new" {
            parameters["sessionId"] = self.session_id.clone();
        }
        (self.last_id, self.awaited) = (self.last_id + 1, Some(method));
        out.write_json(&json!({ "jsonrpc": "2.0", "id": self.last_id, "method": method, "params": parameters }));
    }

    fn response(&mut self, message: &Value, out: &mut Actions) {
        let Some(method) = self.awaited.take() else { return };
        let result = &message["result"];
        let next = match (method, message.get("error").filter(|error| !error.is_null())) {
            (PROMPT, error) => {
                return self.end_turn(error.map_or_else(|| ending(result), |error| Some(failure(error))), result, out);
            }
            ("session/load" | "session/resume", Some(error)) if error["code"] != -32000 => {
                Err(VendorError::coded(UNSUPPORTED, format!("cannot resume the session: {}", failure(error).message)))
            }
            (_, Some(error)) => Err(failure(error)),
            ("initialize", None) => self.open(result).map(Some),
            (_, None) => {
                if self.session.is_null() {
                    self.session = json!({ "modes": result["modes"], "models": result["models"] });
                    self.session_id = result.get("sessionId").unwrap_or(&self.session_id).clone();
                    out.emit(Event::Conversation(text(&self.session_id).into()));
                }
                // Choosing a model can change which efforts there are.
                result
                    .get("configOptions")
                    .into_iter()
                    .for_each(|options| self.session["configOptions"] = options.clone());
                self.configure()
            }
        };
        match next {
            Ok(Some(call)) => self.call(call, out),
            Ok(None) => {
                setup::current_model(&self.session).into_iter().for_each(|model| out.emit(Event::Model(model)));
                let prompt = std::mem::take(&mut self.request.prompt);
                self.prompt(prompt, out);
            }
            Err(error) => out.give_up(error),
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
        if !std::mem::replace(&mut self.mode_set, true)
            && let Some(call) =
                setup::asking_mode(&self.session, self.request.permission.unwrap_or(Permission::ReadOnly))
        {
            return Ok(Some(call));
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
        let kind = text(&update["sessionUpdate"]);
        if let Some(total) = update["cost"]["amount"].as_f64().filter(|_| update["cost"]["currency"] == "USD") {
            self.cost.1 = total;
            out.emit(Event::Cost(total - self.cost.0));
        }
        // Outside a prompt, updates replay an earlier conversation.
        if self.awaited != Some(PROMPT) {
            return;
        }
        match kind {
            "agent_message_chunk" => {
                if update["messageId"] != self.message_id {
                    self.message_id = update["messageId"].clone();
                    out.emit(Event::NewMessage);
                }
                out.text(text(&update["content"]["text"]));
            }
            "agent_thought_chunk" => out.emit(Event::Progress),
            "tool_call" | "tool_call_update" => self.tools.update(update, out),
            _ => {}
        }
    }

    fn end_turn(&mut self, error: Option<VendorError>, result: &Value, out: &mut Actions) {
        let count = |key: &str| result["usage"][key].as_u64();
        if let (Some(input_tokens), Some(output_tokens)) = (count("inputTokens"), count("outputTokens")) {
            let (cached_input_tokens, reasoning_tokens) = (count("cachedReadTokens"), count("thoughtTokens"));
            out.emit(Event::Usage(Usage { input_tokens, output_tokens, cached_input_tokens, reasoning_tokens }));
        }
        match error {
            Some(error) => out.failed(error),
            None => out.completed(),
        }
        if self.request.mode == Mode::Turn {
            out.close_stdin();
        }
    }
}

fn ending(result: &Value) -> Option<VendorError> {
    match text(&result["stopReason"]) {
        "end_turn" => None,
        "max_tokens" => Some(VendorError::cut_short()),
        "refusal" => Some(VendorError::refused("")),
        reason => Some(VendorError::new(format!("the agent stopped early ({reason})"))),
    }
}

fn failure(error: &Value) -> VendorError {
    let message = [&error["message"], &error["data"]["details"]].map(text).join(" ");
    // Gemini CLI gives the HTTP status as the code, but 500 for some that are not.
    let status = json::status(&error["code"]).filter(|&status| status != 500);
    VendorError { status, ..VendorError::coded(error["code"].to_string(), message.trim_end()) }
}
