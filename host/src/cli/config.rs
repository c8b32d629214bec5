//! `launcher config`.

use clap::{Args, Subcommand};

use super::options::Common;
use crate::error::Result;

#[derive(Args)]
#[command(after_help = "Example:\n  launcher config show claude")]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Show each value with its origin, without secrets
    Show {
        /// Only this profile, and config.toml
        name: Option<String>,
    },
}

pub fn run(Arguments { action: Action::Show { name } }: Arguments, common: &Common) -> Result<u8> {
    let host = common.host(None)?;
    let (mut settings, redactor) = (host.config.origins(name.as_deref())?, &host.log.redactor);
    for setting in settings.iter().filter(|setting| setting.origin != "built-in") {
        let (name, value) =
            (setting.key.rsplit('.').next().unwrap_or_default(), setting.value.as_str().unwrap_or_default());
        match name {
            _ if setting.key.contains(".headers.") => redactor.learn("", value),
            "api_key_env" => {}
            _ => redactor.learn_variable(name, value),
        }
    }
    settings.iter_mut().for_each(|setting| redactor.redact_json(&mut setting.value));
    let lines = settings.chunk_by(|one, next| one.file == next.file).map(|file| {
        let values = file.iter().map(|it| format!("  {} = {}  # {}\n", it.key, it.value, it.origin));
        format!("{}\n{}", file[0].file, values.collect::<String>())
    });
    common.show(&settings, lines.collect::<Vec<_>>().join("\n").trim_end()).map(|()| 0)
}
