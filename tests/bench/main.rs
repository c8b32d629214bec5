//! `make bench`: the release build beside its peers, in one run. `make bench ONLY=turns` runs one group.

mod api;
mod autopilot;
mod commands;
mod flow;
mod inputs;
mod measure;
mod sessions;
#[path = "../support/mod.rs"]
mod support;
mod turns;
mod workspace;

fn main() {
    let only: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    measure::heading();
    for (name, group) in [
        ("turns", turns::run as fn()),
        ("api", api::run),
        ("sessions", sessions::run),
        ("autopilot", autopilot::run),
        ("workspace", workspace::run),
        ("flow", flow::run),
        ("commands", commands::run),
    ] {
        if only.is_empty() || only.iter().any(|wanted| wanted == name) {
            group();
        }
    }
}
