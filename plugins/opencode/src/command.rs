//! OpenCode's arguments.

use launcher_sdk::cli_adapter::{Abilities, Description, Launch, Mode, OutputKind, Request, strings};
use launcher_sdk::commands::{Commands, Containment};
use launcher_sdk::json::{self, items};
use launcher_sdk::{Actions, Permission, Refusal, Subject};

use crate::configuration::{self, entry};
use crate::untrusted;

pub fn describe() -> Description {
    Description {
        efforts: None,
        permissions: vec![Permission::ReadOnly, Permission::Edit, Permission::Full],
        variables: strings(&[configuration::VARIABLE, untrusted::VARIABLE]),
        ..Description::new(OutputKind::Structured, Abilities::all())
    }
}

pub struct Shell;

impl Commands for Shell {
    fn containment(_program: &[String]) -> Option<Containment> {
        Some(Containment::through_bash(&["bash"], false))
    }
}

pub fn build(request: &Request, launch: &mut Launch, out: &mut Actions) -> Result<(), Refusal> {
    if request.permission != Some(Permission::Full) {
        request.forbid_permission_flags(&["--auto", "--agent", "--attach"])?;
    }
    let headless = request.mode != Mode::Interactive;
    let mut config = configuration::restricted(request, if headless { "deny" } else { "ask" })?;
    // Before the probe, which loads plugins too.
    untrusted::leave_out(request, launch, &mut config)?.into_iter().for_each(|warning| out.warn(warning));
    if let Some(variant) = &request.effort {
        let Some((provider, _)) = request.model.as_deref().and_then(|model| model.split_once('/')) else {
            return Err(Refusal::new(
                Subject::Effort,
                "OpenCode's efforts are variants of one model",
                "add --model PROVIDER/MODEL",
            ));
        };
        match &request.probed {
            Some(listing) => check_variant(listing, request.model.as_deref().unwrap_or_default(), variant)?,
            None => {
                launch.probe(&["models", "--verbose", provider]);
                return Ok(());
            }
        }
    }
    if headless {
        // Only its log tells of retries, and of the true end of a turn.
        launch.flags(&["run", "--format", "json", "--print-logs", "--log-level", "INFO"]);
        launch.option("--variant", request.effort.as_deref());
        // This names the session after its prompt. Otherwise a model is asked, in a request that is not counted.
        if request.resume.is_none() && request.own_flag(&["--title"]).is_none() {
            launch.flags(&["--title="]);
        }
    } else if let Some(variant) = &request.effort {
        *entry(&mut config, "/agent/build/model")? = request.model.clone().into();
        *entry(&mut config, "/agent/build/variant")? = variant.as_str().into();
    }
    if request.permission == Some(Permission::Full) {
        launch.permission_flags(&["--auto"]);
    } else {
        launch.permission_tokens.push(configuration::VARIABLE.into());
    }
    // In the interface, the flag would displace the variant.
    launch.option("--model", request.model.as_deref().filter(|_| headless || request.effort.is_none()));
    launch.option("--session", request.resume.as_deref());
    launch.arguments.extend(request.arguments.iter().cloned());
    if let Some(text) = &request.system_prompt {
        let (file, instructions) =
            (launch.file(request, "instructions.md", text), entry(&mut config, "/instructions")?);
        *instructions = items(instructions).iter().cloned().chain([file.into()]).collect();
    }
    launch.variable(configuration::VARIABLE, config.to_string());
    Ok(())
}

/// OpenCode ignores a variant that the model does not have. The listing gives each model's name, then its JSON.
fn check_variant(listing: &str, model: &str, variant: &str) -> Result<(), Refusal> {
    let lines = listing.lines().skip_while(|line| *line != model).skip(1);
    let details = json::value(&(lines.take_while(|line| *line != "}").collect::<String>() + "}"));
    let variants: Vec<&str> =
        details["variants"].as_object().into_iter().flatten().map(|(name, _)| name.as_str()).collect();
    match variants[..] {
        _ if variants.contains(&variant) => Ok(()),
        _ if details.is_null() => {
            Err(Refusal::new(Subject::Model, format!("OpenCode does not list {model}"), "see `opencode models`"))
        }
        [] => Err(Refusal::new(Subject::Effort, format!("{model} has no variants"), "leave out --effort")),
        _ => Err(Refusal::new(
            Subject::Effort,
            format!("{model} has no variant `{variant}`"),
            format!("--effort can be: {}", variants.join(", ")),
        )),
    }
}
