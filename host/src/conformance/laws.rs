//! What holds for every plugin.

use fastrand::Rng;

use super::notation;
use super::trial::{Recording, Trial};
use crate::config::Grants;
use crate::error::{Error, Kind, Result};
use crate::plugin::package::Role;
use crate::plugin::wit::VendorError;
use crate::plugin::wit::classifier::{Evidence, Stage};
use crate::plugin::wit::cli_adapter::{Abilities, Launch, Mode, Request};
use crate::plugin::wit::hook::{Event, ToolCall};
use crate::plugin::wit::input_box::Delivery;
use crate::plugin::{Classifier, InputBox};
use crate::session::Verdict;
use crate::turn::Class;

/// `Ok` may hold the reason why the law could not be applied.
type Law = fn(&mut Trial, &[Recording]) -> Result<Option<&'static str>>;

pub const ALL: [(&str, Law); 7] = [
    ("same-events-however-split", same_events_however_split),
    ("no-trap-on-bad-input", no_trap_on_bad_input),
    ("prompt-is-never-a-flag", prompt_is_never_a_flag),
    ("only-declared-variables", only_declared_variables),
    ("answer-never-changes-class", answer_never_changes_class),
    ("blank-screen-is-never-empty", blank_screen_is_never_empty),
    ("time-and-memory-within-limits", time_and_memory_within_limits),
];

const NO_CLI_ADAPTER: Result<Option<&str>> = Ok(Some("it is no CLI adapter"));
const SAMPLE: &str = "plain é 日本語 🙂\r\n\x1b[31mred\x1b[0m\ndata: {\"type\":\"x\"}\n\n{\"type\":\"x\"}\nno line end";
const ALARMING: [&str; 3] = [
    "Error: 401 Unauthorized, invalid API key",
    "API Error: 429 rate limit exceeded, quota exhausted, usage limit reached",
    "error: unknown option, model not found, 500 overloaded, prompt is too long",
];

fn on(what: &str) -> impl Fn(Error) -> Error {
    move |error| Error { message: format!("on {what}:\n{}", error.message), ..error }
}

fn recording(trial: &Trial, name: &str, output: impl Into<Vec<u8>>) -> Recording {
    Recording {
        name: name.into(),
        output: output.into(),
        stderr: Vec::new(),
        status: if trial.is_api { 200 } else { 0 },
    }
}

/// A refusal is an answer, and a fault is not.
fn unless_refused<T>(result: Result<T>) -> Result<Option<T>> {
    result.map(Some).or_else(|error| if error.kind == Kind::Refused { Ok(None) } else { Err(error) })
}

fn same_events_however_split(trial: &mut Trial, recordings: &[Recording]) -> Result<Option<&'static str>> {
    if !trial.package.has(Role::Adapter) && !trial.is_api {
        return Ok(Some("it is no adapter"));
    }
    let mut random = Rng::with_seed(1);
    for recording in recordings.iter().chain([&recording(trial, "a sample", SAMPLE)]) {
        let whole = notation::events(&trial.usual_actions(recording).map_err(on(&recording.name))?);
        let finest = (recording.output.len() + recording.stderr.len()) / 2000 + 1;
        for largest in [finest, finest * 7, finest * 300] {
            let split =
                notation::events(&trial.actions(recording, || random.usize(1..=largest)).map_err(on(&recording.name))?);
            let label = format!("in pieces of up to {largest} bytes");
            notation::same(["whole", &label], &whole, &split).map_err(on(&recording.name))?;
        }
    }
    Ok(None)
}

fn no_trap_on_bad_input(trial: &mut Trial, recordings: &[Recording]) -> Result<Option<&'static str>> {
    let mut random = Rng::with_seed(2);
    let inputs = [
        ("empty input", Vec::new()),
        ("blank lines", b"\n\r\n\n".into()),
        ("bytes that are not UTF-8", b"\xff\xfe\x00\xc3\n{\"type\":\"\xe2\x82\"}\ndata: \xff\n\n\x1b[".into()),
        ("random bytes", std::iter::repeat_with(|| random.u8(..)).take(4096).collect()),
        (
            "JSON of other shapes",
            b"null\n[]\n{}\n7\n\"x\"\n{\"type\":7}\ndata: null\n\ndata: []\n\ndata: {}\n\n".into(),
        ),
        ("deeply nested JSON", [b"{\"a\":".as_slice(), &b"[".repeat(50_000), b"\n"].concat()),
        ("a huge line", vec![b'x'; 2 << 20]),
    ];
    for (name, bytes) in inputs {
        put_through_every_role(trial, &bytes).map_err(on(name))?;
    }
    for whole in recordings {
        for length in std::iter::repeat_with(|| random.usize(..=whole.output.len())).take(3) {
            let cut = Recording { output: whole.output[..length].into(), ..whole.clone() };
            trial.outcome(&cut).map_err(on(&format!("{}, cut after {length} bytes", whole.name)))?;
        }
    }
    Ok(None)
}

fn put_through_every_role(trial: &mut Trial, bytes: &[u8]) -> Result<()> {
    let text = String::from_utf8_lossy(bytes).into_owned();
    if trial.has_adapter() {
        let usual = recording(trial, "", bytes);
        trial.outcome(&usual)?;
        trial.outcome(&Recording { stderr: bytes.into(), status: if trial.is_api { 500 } else { 1 }, ..usual })?;
    }
    if trial.package.has(Role::Classifier) {
        let mut classifier = Classifier::load(trial.plugins(), &trial.plugin, &Grants::default())?;
        // The host shortens both before it asks.
        let text = &text[..text.floor_char_boundary(32 << 10)];
        let error = VendorError { code: None, status: None, message: text.into(), retry_after_ms: None, details: None };
        for stage in [Stage::Running, Stage::Completed, Stage::Failed, Stage::Unfinished] {
            for errors in [Vec::new(), vec![error.clone()]] {
                let (stderr_tail, settings) = (text.into(), trial.settings.clone());
                classifier.classify(&Evidence {
                    stage,
                    errors,
                    stderr_tail,
                    exit: None,
                    has_answer: false,
                    now_ms: 0,
                    zone: None,
                    settings,
                })?;
            }
        }
    }
    if trial.package.has(Role::InputBox) {
        [(2, 2), (80, 24), (400, 200)].into_iter().try_for_each(|size| trial.look(bytes, size, None).map(drop))?;
        let mut reader = InputBox::load(trial.plugins(), &trial.plugin, &Grants::default())?;
        unless_refused(reader.plan(&Delivery::Prompt(text.clone())))?;
    }
    if trial.package.has(Role::Hook) {
        let input = serde_json::json!({ "command": text }).to_string();
        let call = ToolCall { name: "Bash".into(), command: Some(text.clone()), input };
        for event in
            [Event::SessionStart, Event::BeforeTool(call), Event::TurnEnd, Event::PostCheckout, Event::Other(text)]
        {
            trial.effects(&event, None, "{}".into())?;
        }
    }
    Ok(())
}

/// The start of each kind of request that the adapter takes.
fn launches(trial: &Trial, prompt: &str) -> Result<Vec<Launch>> {
    let (mut adapter, description) = trial.describe()?;
    let plain = trial.request(&description, prompt);
    let given = |ability, value: &str| description.abilities.contains(ability).then(|| value.to_owned());
    let full = Request {
        model: given(Abilities::MODEL, "provider/model"),
        resume: given(Abilities::RESUME, "01234567-89ab-7def-8123-456789abcdef"),
        ..plain.clone()
    };
    let mut requests = vec![
        Request { system_prompt: given(Abilities::SYSTEM_PROMPT, "be brief"), ..plain.clone() },
        Request { hook_command: description.hooks.as_ref().map(|_| "hook".into()), ..plain.clone() },
        Request { effort: description.efforts.as_ref().and_then(|all| all.first().cloned()), ..full.clone() },
        Request { mode: Mode::Conversation, ..plain.clone() },
        full,
    ];
    requests.extend(description.permissions.iter().map(|&one| Request { permission: Some(one), ..plain.clone() }));
    if description.abilities.contains(Abilities::INTERACTIVE) {
        requests.push(Request { mode: Mode::Interactive, prompt: String::new(), ..plain });
    }
    requests.into_iter().filter_map(|request| unless_refused(Trial::start(&mut adapter, request)).transpose()).collect()
}

fn prompt_is_never_a_flag(trial: &mut Trial, _: &[Recording]) -> Result<Option<&'static str>> {
    if !trial.package.has(Role::Adapter) {
        return NO_CLI_ADAPTER;
    }
    for prompt in ["--not-a-flag", "-Z", "words --not-a-flag"] {
        for Launch { arguments, .. } in launches(trial, prompt)? {
            let flag = prompt.rsplit(' ').next().unwrap_or(prompt);
            if arguments.iter().take_while(|argument| *argument != "--").any(|argument| argument.starts_with(flag)) {
                return Err(Error::failed(format!(
                    "the prompt {prompt:?} gave the arguments {arguments:?}\nwrite it to stdin, after `--`, or as --name=PROMPT"
                )));
            }
        }
    }
    Ok(None)
}

fn only_declared_variables(trial: &mut Trial, _: &[Recording]) -> Result<Option<&'static str>> {
    if !trial.package.has(Role::Adapter) {
        return NO_CLI_ADAPTER;
    }
    let declared = trial.describe()?.1.variables;
    let mut set = launches(trial, "hello")?.into_iter().flat_map(|launch| launch.variables);
    match set.find(|variable| !declared.contains(&variable.name)) {
        Some(variable) => Err(Error::failed(format!("it sets {}, and declares only {declared:?}", variable.name))),
        None => Ok(None),
    }
}

fn answer_never_changes_class(trial: &mut Trial, recordings: &[Recording]) -> Result<Option<&'static str>> {
    if !trial.has_adapter() || !trial.is_structured()? {
        return Ok(Some("it declares no structured output"));
    }
    let mut skipped = Some("no case has an answer to alter");
    for original in recordings {
        let outcome = trial.outcome(original)?;
        let (answer, output) = (outcome.text.to_string(), String::from_utf8_lossy(&original.output));
        let saying =
            |word: &str, text: &str| Recording { output: output.replace(word, text).into(), ..original.clone() };
        let words = answer
            .split(|c: char| !c.is_ascii_alphabetic())
            .filter(|word| word.len() > 2 && outcome.class == Class::Ok);
        for word in words.take(8) {
            // The word serves if a harmless one in its place changes the answer and nothing else.
            let harmless = trial.outcome(&saying(word, "zebra"))?;
            if harmless.class != Class::Ok || !harmless.text.to_string().contains("zebra") {
                continue;
            }
            for text in ALARMING {
                let class = trial.outcome(&saying(word, text))?.class.to_string();
                notation::same(["expected", "found"], "ok", &class)
                    .map_err(on(&format!("{}, with {text:?} in the answer", original.name)))?;
            }
            skipped = None;
            break;
        }
    }
    Ok(skipped)
}

fn blank_screen_is_never_empty(trial: &mut Trial, _: &[Recording]) -> Result<Option<&'static str>> {
    if !trial.package.has(Role::InputBox) {
        return Ok(Some("it is no input box"));
    }
    for size in [(2, 2), (80, 24), (200, 60)] {
        for (output, typed) in [("", None), ("", Some(false)), ("\x1b[?1049h\x1b[?2004h\x1b[999;3H", Some(false))] {
            if trial.look(output.as_bytes(), size, typed)?.input_box == Verdict::Empty {
                return Err(Error::failed(format!("a blank screen of {}x{} was read as `empty`", size.0, size.1)));
            }
        }
    }
    Ok(None)
}

/// The sandbox keeps the limits. This gives a leak or a quadratic step the length of input to reach them.
fn time_and_memory_within_limits(trial: &mut Trial, recordings: &[Recording]) -> Result<Option<&'static str>> {
    const LONG_BYTES: usize = 4 << 20;
    let lines = SAMPLE.repeat(LONG_BYTES / SAMPLE.len() / 4);
    put_through_every_role(trial, lines.as_bytes()).map_err(on("1 MiB of short lines"))?;
    if let Some(case) = recordings.iter().filter(|case| !case.output.is_empty()).max_by_key(|case| case.output.len()) {
        let long = Recording { output: case.output.repeat(LONG_BYTES / case.output.len() + 1), ..case.clone() };
        trial.actions(&long, || 4 << 10).map_err(on(&format!("{}, repeated to 4 MiB", case.name)))?;
    }
    Ok(None)
}
