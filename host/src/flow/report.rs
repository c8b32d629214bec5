//! A run's status, for scripts and for people.

use serde_json::{Value, json};

use super::recipe::SCOPE;
use super::run::{Entry, Run, State};
use crate::text;

impl Run {
    /// The gate to decide, and its digest.
    fn gate(&self) -> Option<(&str, String)> {
        let progress = self.progress();
        let gate =
            progress.all_in(State::AwaitingDecision).next().filter(|_| progress.state == State::AwaitingDecision)?;
        Some((gate, progress.digest(gate)))
    }

    fn next_command(&self) -> Option<String> {
        let folder = shell_words::quote(&self.folder.to_string_lossy()).into_owned();
        let failed = self.progress().all_in(State::Failed).next();
        Some(match (self.state(), self.gate(), failed) {
            (_, Some((gate, digest)), _) => format!(
                "launcher flow decide {folder} --gate {gate} --digest {digest} --decision approve --by \"$USER\""
            ),
            (State::Ready, ..) => format!("launcher flow run {folder}"),
            (State::Running, ..) => format!("launcher flow status {folder}"),
            (State::NeedsReconciliation, ..) => {
                format!("launcher flow reconcile {folder} --resolution retry --by \"$USER\"")
            }
            (State::Failed, _, Some(stage)) => {
                format!("launcher flow reconcile {folder} --stage {stage} --resolution retry --by \"$USER\"")
            }
            _ => return None,
        })
    }

    pub fn to_json(&self) -> Value {
        let progress = self.progress();
        let stages = self.recipe.in_order().map(|(name, stage)| {
            let ((state, record), report) = (progress.stages[name.as_str()], progress.report(name));
            let by = record.and_then(|record| match &record.entry {
                Entry::Decided { by, .. } | Entry::Reconciled { by, .. } => Some(by),
                _ => None,
            });
            json!({
                "name": name, "kind": stage.kind, "state": state, "by": by, "output": progress.output(name),
                "failure": report.map(|report| &report.failure), "receipt": report.map(|report| &report.receipt),
            })
        });
        let (gate, digest) = self.gate().unzip();
        json!({
            "state": progress.state, "gate": gate, "digest": digest, "next": self.next_command(),
            "stages": stages.collect::<Value>(), "scope": self.packet(),
        })
    }

    /// A diagram of the stages, the evidence so far, and the next command.
    pub fn to_text(&self) -> String {
        let (status, progress, mut lines) = (self.to_json(), self.progress(), Vec::new());
        if progress.stages[SCOPE].0 == State::AwaitingDecision {
            lines.push("Scope".into());
            let mut scope = status["scope"].clone();
            // `from` names them already.
            for source in scope["sources"].as_array_mut().into_iter().flatten() {
                source["files"] = Value::Null;
            }
            outline(&scope, 1, &mut lines);
            lines.push(String::new());
        }
        let stages = status["stages"].as_array().into_iter().flatten();
        for stage in stages.filter(|stage| !stage["output"].is_null() || !stage["failure"].is_null()) {
            lines.push(stage["name"].as_str().unwrap_or_default().into());
            outline(
                &json!({ "failure": stage["failure"], "answer": stage["output"], "receipt": receipt(&stage["receipt"]) }),
                1,
                &mut lines,
            );
            lines.push(String::new());
        }
        let mut rows = Vec::<(_, Vec<String>)>::new();
        for (name, stage) in self.recipe.in_order() {
            let name_shown =
                if stage.kind == super::recipe::Kind::Gate { format!("<{name}>") } else { format!("[{name}]") };
            let node = format!("{name_shown} {}", progress.stages[name.as_str()].0);
            match rows.last_mut() {
                Some((earlier, nodes)) if *earlier == &stage.earlier => nodes.push(node),
                _ => rows.push((&stage.earlier, vec![node])),
            }
        }
        lines.push(rows.iter().map(|(_, nodes)| nodes.join("  +  ")).collect::<Vec<_>>().join("\n   |\n"));
        lines.push(format!("\nstate: {}", progress.state));
        lines.extend(self.gate().map(|(gate, digest)| format!("gate: {gate}\ndigest: {digest}")));
        lines.extend(self.next_command().map(|command| format!("next: {command}")));
        text::printable(&lines.join("\n")).into_owned()
    }
}

fn receipt(receipt: &Value) -> Option<String> {
    let model = |key: &str| receipt[key].as_str().unwrap_or("unknown");
    Some(format!(
        "exit {}, {} ms, {} bytes with sha256 {:.12}; model requested {}, observed {}",
        receipt["exit_code"],
        receipt["elapsed_ms"],
        receipt["stdout"]["bytes"],
        receipt["stdout"]["sha256"].as_str()?,
        model("requested_model"),
        model("observed_model"),
    ))
}

/// Every line is indented, so that no stage's words can pass for ours.
fn outline(value: &Value, depth: usize, lines: &mut Vec<String>) {
    let indent = "  ".repeat(depth);
    let fields =
        value.as_object().into_iter().flatten().map(|(key, field)| (format!("{}:", text::single_line(key)), field));
    let items = value.as_array().into_iter().flatten().zip(1..).map(|(item, number)| (format!("{number}."), item));
    for (label, child) in fields.chain(items) {
        let short = |item: &Value| item.as_str().filter(|text| !text.contains(char::is_whitespace)).map(String::from);
        let words = child.as_array().and_then(|items| items.iter().map(short).collect::<Option<Vec<_>>>());
        match (child, words) {
            (Value::Null, _) => {}
            (_, Some(words)) => lines
                .push(format!("{indent}{label} {}", if words.is_empty() { "none".into() } else { words.join(", ") })),
            (Value::String(text), _) if text.is_empty() => {}
            (Value::String(text), _) => {
                lines.push(format!("{indent}{label} {}", text.trim_end().replace('\n', &format!("\n{indent}  "))))
            }
            (Value::Array(_) | Value::Object(_), _) => {
                lines.push(format!("{indent}{label}"));
                outline(child, depth + 1, lines);
            }
            (other, _) => lines.push(format!("{indent}{label} {other}")),
        }
    }
}
