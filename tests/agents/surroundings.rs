//! What reaches an agent from the shell in which we are started.

use crate::for_vendors;
use crate::rig::Rig;
use crate::support::*;

for_vendors!(piped_input_reaches_the_model: claude, codex, gemini, opencode, aider, gemini_acp);
fn piped_input_reaches_the_model(rig: Rig) {
    rig.home.cli(rig.vendor, "Review this diff", &[]).feed("+ UNIQUE MARK\n").success();
    assert_has(rig.last_request(), r"Review this diff\n\n+ UNIQUE MARK");
}

for_vendors!(an_agents_own_variables_do_not_reach_an_agent_started_inside_it: claude, codex, gemini, opencode);
fn an_agents_own_variables_do_not_reach_an_agent_started_inside_it(rig: Rig) {
    rig.home.agent("inner", "env > inner-variables; echo ok", "adapter = 'text'");
    let nested = format!("stub:run {} cli --cli inner --prompt hi --no-stdin", launcher().display());
    rig.answer(&nested, &["--permission", "full"]);
    let variables = rig.home.read("work/inner-variables");
    let names = variables.lines().filter_map(|line| Some(line.split_once('=')?.0));
    let vendors = ["CLAUDE", "CODEX", "GEMINI", "OPENCODE"];
    let is_the_users = |name: &str| rig.offline.env.contains_key(name) || name == "OPENCODE_CONFIG_CONTENT";
    let leaked: Vec<_> =
        names.filter(|name| vendors.iter().any(|it| name.starts_with(it)) && !is_the_users(name)).collect();
    assert_eq!(leaked, [""; 0]);
}
