//! An author's cases: recordings with their events and class, screens with their verdicts, events with their effects.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::trial::{Recording, Trial};
use super::{Cases, Check, notation};
use crate::config::explain_serde;
use crate::error::{Context, Error, Result};
use crate::plugin::wit::hook::{Event, ToolCall};
use crate::session::{State, Verdict};

const LABELS: [&str; 2] = ["expected", "found"];

/// One line of `screens/index.jsonl`.
#[derive(Serialize, Deserialize)]
pub struct ScreenCase {
    pub file: String,
    pub cols: u16,
    pub rows: u16,
    pub state: State,
    pub input_box: Verdict,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct HookCase {
    event: String,
    tool: Option<String>,
    command: Option<String>,
    input: Option<Value>,
    role: Option<String>,
    #[serde(default)]
    settings: Value,
    effects: Vec<String>,
}

pub fn recordings(cases: &Cases) -> Result<Vec<Recording>> {
    let mut recordings = Vec::new();
    for (kind, output, status, usual) in [("turns", "stdout", "exit", 0), ("replies", "body", "status", 200)] {
        for name in cases.of_kind(kind) {
            let bytes = |file: &str| cases.bytes(&format!("{name}/{file}")).unwrap_or_default().to_vec();
            let path = format!("{name}/{status}");
            let status = cases.text(&path)?.map_or(Ok(usual), |text| text.trim().parse());
            let status = status.or_refuse(format_args!("{path} is not a number"))?;
            recordings.push(Recording { output: bytes(output), stderr: bytes("stderr"), status, name });
        }
    }
    Ok(recordings)
}

pub fn check(trial: &mut Trial, cases: &Cases, recordings: &[Recording], update: bool) -> Vec<Check> {
    let mut results: Vec<_> =
        recordings.iter().map(|recording| (recording.name.clone(), turn(trial, cases, recording, update))).collect();
    match cases.text("screens/index.jsonl") {
        Ok(None) if cases.of_kind("screens").is_empty() => {}
        Ok(None) => results.push(("screens".into(), Err(Error::failed("there is no index.jsonl")))),
        Err(error) => results.push(("screens".into(), Err(error))),
        Ok(Some(index)) => {
            let lines = index.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty());
            results.extend(lines.map(|(line, number)| match parse::<ScreenCase>(line) {
                Ok(case) => (format!("screens/{}", case.file), screen(trial, cases, &case)),
                Err(error) => (format!("screens/index.jsonl:{number}"), Err(error)),
            }));
        }
    }
    results.extend(cases.of_kind("hooks").into_iter().map(|name| (name.clone(), hook(trial, cases, &name))));
    results.into_iter().map(|(name, result)| Check::new(name, result.map(|()| None))).collect()
}

fn parse<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(|error| explain_serde(&error.to_string()))
}

fn turn(trial: &mut Trial, cases: &Cases, recording: &Recording, update: bool) -> Result<()> {
    let (events, path) = (notation::events(&trial.usual_actions(recording)?), format!("{}/events", recording.name));
    if update {
        cases.write(&path, &events)?;
    } else if let Some(expected) = cases.text(&path)? {
        notation::same(LABELS, &expected, &events)?;
    }
    let classes = cases.text(&format!("{}/class", recording.name))?;
    let classes = classes.ok_or_else(|| Error::failed("the case has no `class` file"))?;
    let outcome = trial.outcome(recording)?;
    if classes.lines().any(|class| class.trim() == outcome.class.to_string()) {
        return Ok(());
    }
    notation::same(LABELS, &classes, &format!("{}: {}", outcome.class, outcome.message.unwrap_or_default()))
}

fn screen(trial: &Trial, cases: &Cases, case: &ScreenCase) -> Result<()> {
    let output =
        cases.bytes(&format!("screens/{}", case.file)).ok_or_else(|| Error::failed("there is no such file"))?;
    if ![case.cols, case.rows].iter().all(|side| (2..=1000).contains(side)) {
        return Err(Error::failed("cols and rows go from 2 to 1000"));
    }
    let look = trial.look(output, (case.cols, case.rows), None)?;
    let lines = |state, input_box| format!("state {state}\ninput_box {input_box}");
    notation::same(LABELS, &lines(case.state, case.input_box), &lines(look.state, look.input_box))
        .map_err(|error| Error::failed(format!("{}\nbecause {}", error.message, look.evidence.join("; "))))
}

fn hook(trial: &Trial, cases: &Cases, name: &str) -> Result<()> {
    let case: HookCase = parse(&cases.text(name)?.unwrap_or_default())?;
    let event = match case.event.as_str() {
        "session-start" => Event::SessionStart,
        "turn-end" => Event::TurnEnd,
        "post-checkout" => Event::PostCheckout,
        "before-tool" => Event::BeforeTool(ToolCall {
            name: case.tool.unwrap_or("Bash".into()),
            input: case.input.unwrap_or(json!({ "command": case.command })).to_string(),
            command: case.command,
        }),
        other => Event::Other(other.into()),
    };
    let effects = trial.effects(&event, case.role, case.settings.to_string())?;
    // A case may give only the start of an effect's text.
    let shortened = effects.iter().map(notation::effect).enumerate().map(|(index, found)| {
        case.effects.get(index).filter(|expected| found.starts_with(*expected)).cloned().unwrap_or(found)
    });
    notation::same(LABELS, &case.effects.join("\n"), &shortened.collect::<Vec<_>>().join("\n"))
}
