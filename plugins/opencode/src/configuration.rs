//! OpenCode's configuration for one run. The `acp` plugin uses it too, since OpenCode asks before nothing by default.

use launcher_sdk::cli_adapter::Request;
use launcher_sdk::commands::{self, Allowed};
use launcher_sdk::{Permission, Refusal, Subject, json, project};
use serde_json::{Value, json};

pub const VARIABLE: &str = "OPENCODE_CONFIG_CONTENT";

/// The user's own inline configuration, with `decision` (`deny` or `ask`) on all that the permission rules out.
pub fn restricted(request: &Request, decision: &str) -> Result<Value, Refusal> {
    let mut config = request.variable(VARIABLE).filter(|own| !own.is_empty()).map_or(json!({}), json::value);
    if request.permission == Some(Permission::Full) {
        return Ok(config);
    }
    let allowed = commands::allowed(request);
    let rules = rules(request, &allowed, decision);
    for scope in ["", "/agent/build", "/agent/general"] {
        for (tool, rule) in &rules {
            entry(&mut config, &format!("{scope}/permission/{tool}"))?.clone_from(rule);
        }
    }
    *entry(&mut config, "/default_agent")? = "build".into();
    // A subagent's own rules outrank ours, and any plugin can define one.
    let has_no_shell = allowed == Allowed::Listed(Vec::new()) && decision == "deny" && request.cwd.starts_with('/');
    if let Some(shell) = has_no_shell.then(|| "/usr/bin/false".to_owned()).or_else(commands::bash) {
        *entry(&mut config, "/shell")? = shell.into();
    }
    Ok(config)
}

/// The last matching rule wins. These spellings of the tools are new keys, so they land after the user's own.
fn rules(request: &Request, allowed: &Allowed, decision: &str) -> Vec<(&'static str, Value)> {
    match allowed {
        // A tool of an MCP server has `_` in its name.
        _ if request.permission != Some(Permission::Edit) => {
            ["bash*", "edit*", "task*", "*_*"].map(|tool| (tool, decision.into())).into()
        }
        Allowed::Listed(patterns) if patterns.is_empty() => vec![("bash*", decision.into())],
        Allowed::Listed(patterns) => {
            let parts = patterns.iter().flat_map(|pattern| commands::parts(pattern));
            vec![("bash*", [("*", decision)].into_iter().chain(parts.map(|part| (part, "allow"))).collect())]
        }
        // It asks before a command that names any path outside. Allowing those opens them to its other tools too.
        Allowed::Any => {
            let hidden = commands::contained().map(|policy| policy.hidden).unwrap_or_default();
            let mut outside = vec![("*".to_owned(), "allow"), ("/proc/*".to_owned(), decision)];
            for path in &hidden {
                outside.push((format!("{path}/*"), decision));
                // It asks for `FOLDER/*`, so this matches a folder above, and none of that one's other subfolders.
                outside.extend(project::ancestors(path).iter().map(|above| (format!("{above}/?"), decision)));
            }
            // These are matched from the top of the repository.
            let opened = commands::opened(request).into_iter().map(|path| {
                let name = path.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
                (format!("../*{name}{}", if path.ends_with('/') { "/*" } else { "" }), "allow")
            });
            let edits = [("../*".to_owned(), decision)].into_iter().chain(opened);
            vec![("external_directory*", outside.into_iter().collect()), ("edit*", edits.collect())]
        }
    }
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
