//! The requests that sign in, and give a new session its mode, model and effort.

use launcher_sdk::json::{items, text};
use launcher_sdk::{Permission, VendorError};
use serde_json::{Value, json};

use crate::agent::Agent;
use crate::errors::{NO_SUCH_MODEL, UNSUPPORTED};

pub type Call = (&'static str, Value);

/// One of a session's choices, as a config option or in the older `modes` and `models`.
struct Choice<'a> {
    current: &'a str,
    offered: Vec<&'a str>,
    method: &'static str,
    parameters: Value,
    value_key: &'static str,
}

fn choice<'a>(session: &'a Value, category: &str) -> Option<Choice<'a>> {
    if let Some(option) = items(&session["configOptions"]).iter().find(|option| option["category"] == category) {
        let ungrouped =
            items(&option["options"]).iter().flat_map(|entry| [entry].into_iter().chain(items(&entry["options"])));
        let offered = ungrouped.filter_map(|entry| entry["value"].as_str()).collect();
        let parameters = json!({ "configId": option["id"] });
        return Some(Choice {
            current: text(&option["currentValue"]),
            offered,
            method: "session/set_config_option",
            parameters,
            value_key: "value",
        });
    }
    let (state, current, list, id, method, value_key) = match category {
        "mode" => ("modes", "currentModeId", "availableModes", "id", "session/set_mode", "modeId"),
        "model" => ("models", "currentModelId", "availableModels", "modelId", "session/set_model", "modelId"),
        _ => return None,
    };
    let offered = items(session.get(state)?.get(list)?).iter().map(|entry| text(&entry[id])).collect();
    Some(Choice { current: text(&session[state][current]), offered, method, parameters: json!({}), value_key })
}

impl Choice<'_> {
    fn set(mut self, value: &str) -> Option<Call> {
        self.parameters[self.value_key] = value.into();
        (self.current != value).then_some((self.method, self.parameters))
    }
}

pub fn current_model(session: &Value) -> Option<String> {
    choice(session, "model").map(|choice| choice.current.to_owned())
}

/// The mode in which the agent asks before it acts.
pub fn asking_mode(session: &Value, permission: Permission) -> Option<&'static str> {
    let modes = choice(session, "mode").filter(|_| permission != Permission::Full)?;
    let asking = ["read-only", "default", "ask"].into_iter().find(|mode| modes.offered.contains(mode))?;
    let cannot_edit = asking == "ask" && ask_mode_only_answers(session);
    if cannot_edit && permission == Permission::Edit { None } else { Some(asking) }
}

/// For some agents `ask` is the mode in which they ask, and for others the one in which they are asked questions.
fn ask_mode_only_answers(session: &Value) -> bool {
    let options = items(&session["configOptions"]).iter().flat_map(|option| items(&option["options"]));
    let mut modes = options.chain(items(&session["modes"]["availableModes"]));
    modes.find(|mode| mode["value"] == "ask" || mode["id"] == "ask").is_some_and(|mode| {
        let description = text(&mode["description"]).to_ascii_lowercase();
        ["answer", "question", "q&a"].iter().any(|word| description.contains(word))
    })
}

/// The ways of signing in that take a key from the agent's environment, and so need no person.
pub fn unattended_auth_methods(agent: Agent, methods: &Value) -> Vec<String> {
    // Gemini CLI finds its key unasked, and deletes a saved login when it is told to use another method.
    if agent == Agent::Gemini {
        return Vec::new();
    }
    let is_unattended = |method: &&Value| {
        let meta = &method["_meta"];
        let name = format!("{} {}", text(&method["id"]), text(&method["name"])).to_ascii_lowercase();
        let name = name.replace(['-', '_', ' '], "");
        let needs_terminal =
            method["type"] == "terminal" || meta["type"] == "terminal" || !meta["terminal-auth"].is_null();
        !needs_terminal && (method["type"] == "env_var" || !meta["api-key"].is_null() || name.contains("apikey"))
    };
    items(methods).iter().filter(is_unattended).map(|method| text(&method["id"]).to_owned()).collect()
}

/// Chooses a value that the session offers, or says that it does not.
pub fn choose(session: &Value, category: &str, value: &str) -> Result<Option<Call>, VendorError> {
    let (code, noun) = match category {
        "model" => (NO_SUCH_MODEL, "model"),
        "mode" => (UNSUPPORTED, "mode"),
        _ => (UNSUPPORTED, "effort"),
    };
    match choice(session, category) {
        Some(choice) if choice.offered.contains(&value) || choice.current == value => Ok(choice.set(value)),
        Some(choice) => Err(VendorError::coded(
            code,
            format!("the agent has no {noun} `{value}`; it offers: {}", choice.offered.join(", ")),
        )),
        None => Err(VendorError::coded(UNSUPPORTED, format!("the agent offers no choice of {noun}"))),
    }
}
