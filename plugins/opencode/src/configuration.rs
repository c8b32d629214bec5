//! OpenCode's configuration for one run. The `acp` plugin uses it too, since OpenCode asks before nothing by default.

use launcher_sdk::cli_adapter::Request;
use launcher_sdk::{Permission, Refusal, Subject, json};
use serde_json::{Value, json};

pub const VARIABLE: &str = "OPENCODE_CONFIG_CONTENT";

/// The user's own inline configuration, with `decision` (`deny` or `ask`) on all that the permission rules out.
pub fn restricted(request: &Request, decision: &str) -> Result<Value, Refusal> {
    let mut config = request.variable(VARIABLE).filter(|own| !own.is_empty()).map_or(json!({}), json::value);
    // The last matching rule wins. These spellings are new keys, so they land after the user's own.
    // A tool of an MCP server has `_` in its name.
    let tools: &[&str] = match request.permission {
        Some(Permission::Full) => &[],
        Some(Permission::Edit) => &["bash*"],
        _ => &["bash*", "edit*", "task*", "*_*"],
    };
    for scope in ["", "/agent/build", "/agent/general"] {
        for tool in tools {
            *entry(&mut config, &format!("{scope}/permission/{tool}"))? = decision.into();
        }
    }
    if !tools.is_empty() {
        *entry(&mut config, "/default_agent")? = "build".into();
    }
    // A subagent's own rules outrank ours, and any plugin can define one.
    if decision == "deny" && !tools.is_empty() && request.cwd.starts_with('/') {
        *entry(&mut config, "/shell")? = "/usr/bin/false".into();
    }
    Ok(config)
}

/// The value at a path such as `/a/b`, made if it is not there.
pub fn entry<'a>(config: &'a mut Value, path: &str) -> Result<&'a mut Value, Refusal> {
    let unreadable = || {
        Refusal::new(Subject::Other, format!("cannot add to {VARIABLE}"), "make it a plain JSON object, or unset it")
    };
    path.split('/').skip(1).try_fold(config, |value, key| {
        Ok(value.as_object_mut().ok_or_else(unreadable)?.entry(key).or_insert(json!({})))
    })
}
