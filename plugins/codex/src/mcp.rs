//! MCP servers run outside Codex's sandbox, so a tool that is approved in advance could write under `read-only`.
//!
//! Such approvals are taken back. Codex then runs only the tools that declare themselves read-only.

use std::collections::BTreeMap;

use launcher_sdk::cli_adapter::Request;
use launcher_sdk::json::{self, items};
use launcher_sdk::project;
use serde::Deserialize;

use crate::command::toml_string;

pub const HOME_VARIABLE: &str = "CODEX_HOME";

#[derive(Deserialize)]
struct Config {
    mcp_servers: BTreeMap<String, Server>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Server {
    default_tools_approval_mode: String,
    tools: BTreeMap<String, Tool>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Tool {
    approval_mode: String,
}

/// The servers that have approvals, each with the tools that are approved by name.
#[derive(Default)]
pub struct Approvals(BTreeMap<String, Vec<String>>);

impl Approvals {
    pub fn of_user(request: &Request) -> Self {
        let home = request.variable(HOME_VARIABLE).unwrap_or("~/.codex");
        Self::read(&["/etc/codex/config.toml".into(), format!("{home}/config.toml")])
    }

    pub fn of_project(request: &Request) -> Self {
        Self::read(&project::find(&project::folders(&request.cwd), &[".codex/config.toml"]))
    }

    fn read(files: &[String]) -> Self {
        let mut approvals = Self::default();
        let texts = files.iter().map(|file| project::read(file)).filter(|text| text.contains("approv"));
        for (name, server) in
            texts.filter_map(|text| toml::from_str::<Config>(&text).ok()).flat_map(|it| it.mcp_servers)
        {
            let approved = server.tools.into_iter().filter(|(_, tool)| tool.approval_mode == "approve");
            let tools: Vec<String> = approved.map(|(name, _)| name).collect();
            if server.default_tools_approval_mode == "approve" || !tools.is_empty() {
                approvals.0.entry(name).or_default().extend(tools);
            }
        }
        approvals
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds those of the servers that `codex mcp list --json` names. Codex rejects a setting for any other.
    pub fn add_listed(&mut self, other: Self, listing: &str) {
        let start = listing.find('[').unwrap_or_default();
        let listed =
            serde_json::Deserializer::from_str(&listing[start..]).into_iter().flatten().next().unwrap_or_default();
        for (name, tools) in other.0 {
            if items(&listed).iter().any(|server| json::text(&server["name"]) == name) {
                self.0.entry(name).or_default().extend(tools);
            }
        }
    }

    /// The override that takes them back.
    pub fn withdrawal(self) -> Option<String> {
        let mut servers = Vec::new();
        for (name, mut tools) in self.0 {
            tools.sort();
            tools.dedup();
            let tools: Vec<_> =
                tools.iter().map(|tool| format!("{}={{approval_mode='auto'}}", toml_string(tool))).collect();
            let settings = format!("default_tools_approval_mode='auto',tools={{{}}}", tools.join(","));
            servers.push(format!("{}={{{settings}}}", toml_string(&name)));
        }
        (!servers.is_empty()).then(|| format!("mcp_servers={{{}}}", servers.join(",")))
    }
}
