//! `launcher trust`.

use clap::Args;
use serde_json::json;

use super::console;
use super::hook::{allows, cwd};
use super::options::Common;
use crate::error::Result;
use crate::hook::Trust;

#[derive(Args)]
#[command(after_help = "Example:\n  launcher trust --yes")]
pub struct Arguments {
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    /// End the trust
    #[arg(long)]
    revoke: bool,
}

pub fn run(arguments: Arguments, common: &Common) -> Result<u8> {
    if arguments.revoke {
        let root = Trust::revoke(&cwd()?)?;
        let said = root.as_ref().map(|root| format!("{} is no longer trusted", root.display()));
        let said = said.unwrap_or("nothing here was trusted".into());
        return common.show(&json!({ "project": root, "trusted": false }), said).map(|()| 0);
    }
    let trust = Trust::offer(&cwd()?, &common.host(None)?.plugins)?;
    let keys = trust.block.active().into_iter().map(|active| {
        format!("{} = {} ({}) may {}", active.key, active.settings, active.plugin, allows(&trust, &active))
    });
    let digests = trust.digests.iter().map(|(name, digest)| format!("{name} is pinned to sha256 {digest}"));
    let agents = "agents may run the hooks, MCP servers and plugins that it sets up for them, now or later".to_owned();
    common.offer(&format!("In {}:", trust.root.display()), keys.chain(digests).chain([agents]))?;
    console::confirm("Trust them?", arguments.yes)?;
    trust.save()?;
    common.show(&json!({ "project": trust.root, "trusted": true }), "trusted").map(|()| 0)
}
