//! Checks a session against what was asked for.

use super::client::Session;
use super::look::State;
use super::protocol::{ReaderSpec, Status, Stop};
use super::receipt::Receipt;
use crate::error::Result;
use crate::plugin::wit::Pair;
use crate::plugin::wit::input_box::{Account, AccountSource};
use crate::process;
use crate::terminal::Model;
use crate::turn::Host;

/// Fills in what the session shows of itself, and returns any mismatch with what was asked for.
pub fn verify(
    host: &Host,
    session: &mut Session,
    status: &Status,
    receipt: &mut Receipt,
    first: bool,
) -> Result<Option<Stop>> {
    let (record, look, mut stop) = (session.record.clone(), &status.look, None);
    let recognised = matches!(look.state, State::Idle | State::Working | State::Blocked);
    let variant = look.variant.as_ref().filter(|_| receipt.variant.is_some());
    receipt.provider = receipt.model.as_ref().and_then(|model| Some(model.split_once('/')?.0.to_owned()));
    (receipt.verified, receipt.readiness, receipt.observed_model) = (true, Some(look.state), look.model.clone());
    receipt.kind = recognised.then(|| record.vendor.clone());
    receipt.working_directory = status.cwd.clone().or(Some(record.cwd.clone()));
    receipt.variant_confirmed_from =
        (variant.is_some() && variant == receipt.variant.as_ref()).then(|| "session".into());
    if let Some(cwd) = status.cwd.as_ref().filter(|cwd| **cwd != record.cwd) {
        stop = Some(Stop::new(
            format!("the agent runs in {}, not in {}", cwd.display(), record.cwd.display()),
            "check the profile's command",
        ));
    }
    // A blank one may yet be filled in, once a turn has begun.
    if let Some(shown) = variant.filter(|shown| !shown.is_empty() && first && receipt.variant_confirmed_from.is_none())
    {
        stop = Some(Stop::new(
            format!("the session shows the variant {shown:?}, not the one asked for"),
            "choose it in the session, then `launcher redeliver`",
        ));
    }
    if let Some(asked) = receipt.account.clone().filter(|_| first && recognised)
        && let Some((found, source)) = account_in_use(host, session, status, &asked)?
    {
        receipt.account_evidence = source.into();
        if found != asked {
            stop = Some(Stop::new(
                format!("the session's {source} shows the account {found}, not {asked}"),
                "close it, and check that account's block in the profile",
            ));
        }
    }
    let checks = [
        ("kind", true, recognised),
        ("working_directory", true, status.cwd.as_ref() == Some(&record.cwd)),
        ("workspace", true, true),
        ("readiness", true, recognised),
        ("permission", true, false),
        ("provider", receipt.provider.is_some(), false),
        (
            "model",
            receipt.model.is_some(),
            look.model
                .as_ref()
                .zip(receipt.model.as_ref())
                .is_some_and(|(shown, asked)| shown.eq_ignore_ascii_case(asked)),
        ),
        ("variant", receipt.variant.is_some(), receipt.variant_confirmed_from.is_some()),
        ("account", receipt.account.is_some(), receipt.account_evidence != "none" && stop.is_none()),
    ];
    let named = |confirmed: bool| {
        checks.iter().filter(|check| check.1 && check.2 == confirmed).map(|check| check.0.to_owned()).collect()
    };
    (receipt.confirmed_against_host, receipt.requested_only) = (named(true), named(false));
    Ok(stop)
}

fn account_in_use(
    host: &Host,
    session: &mut Session,
    status: &Status,
    asked: &str,
) -> Result<Option<(String, &'static str)>> {
    let profile = host.config.cli_as(&session.record.vendor, Some(asked))?;
    let Some(mut reader) = ReaderSpec::of(&profile) else { return Ok(None) };
    let mut accounts = Vec::new();
    // The one asked for comes first, so that it wins where two look alike.
    for name in [asked].into_iter().chain(profile.accounts.keys().map(String::as_str).filter(|name| *name != asked)) {
        let other = host.config.cli_as(&profile.name, Some(name))?;
        let command = process::Command::of_profile(&other);
        let variables =
            other.grants.variables.iter().filter_map(|name| {
                Some(Pair { name: name.clone(), value: command.variable(name)?.into_string().ok()? })
            });
        accounts.push(Account {
            name: name.into(),
            label: other.accounts[name].label.clone().unwrap_or(name.into()),
            variables: variables.collect(),
        });
        reader.grants.read.extend(other.grants.read);
    }
    let (dump, size) = session.dump()?;
    let mut model = Model::new(size);
    model.feed(dump.as_bytes());
    let pids: Vec<u32> = status.pids.iter().map(|pid| pid.get() as u32).collect();
    let evidence = reader.load(&host.plugins)?.account(&super::screen(&model), &accounts, &pids)?;
    Ok(evidence.map(|evidence| {
        (evidence.name, if evidence.source == AccountSource::Statusline { "statusline" } else { "transcript" })
    }))
}
