//! Any program: the prompt goes to stdin, and stdout without escape sequences is the answer.

use launcher_sdk::cli_adapter::{Abilities, CliAdapter, Description, Launch, Mode, OutputKind, Request};
use launcher_sdk::excerpt::Tail;
use launcher_sdk::streams::{AnsiStripper, TextDecoder};
use launcher_sdk::{Actions, Event, ExitStatus, Refusal, VendorError, json};
use serde::Deserialize;

launcher_sdk::export!(cli_adapter: Text);

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    /// Arguments that carry the prompt in place of stdin, with `{prompt}` where it goes.
    prompt_args: Vec<String>,
    /// Arguments that choose the model, with `{model}` where it goes.
    model_args: Vec<String>,
    /// In a conversation, the silence that ends an answer.
    quiet_ms: u32,
    /// In a conversation, how long to wait for an answer to begin before closing stdin.
    patience_ms: u32,
    /// The `patterns` classifier's, which shares the profile's settings.
    rules: Vec<Rule>,
}

#[derive(Deserialize)]
struct Rule {
    stdout: Option<serde::de::IgnoredAny>,
}

/// How much of the end of stdout a rule is shown.
const TAIL_BYTES: usize = 1500;

impl Default for Settings {
    fn default() -> Self {
        Self {
            prompt_args: Vec::new(),
            model_args: Vec::new(),
            quiet_ms: 1000,
            patience_ms: 5000,
            rules: Default::default(),
        }
    }
}

#[derive(PartialEq)]
enum Turn {
    /// It ends when the program does.
    UntilExit,
    /// Stdin is open for more prompts, and nothing was printed yet.
    Waiting,
    /// Stdin is open for more prompts, and silence ends it.
    Answering,
}

struct Text {
    settings: Settings,
    turn: Turn,
    stripper: AnsiStripper,
    decoder: TextDecoder,
    /// Kept only if a rule looks at it.
    tail: Option<Tail>,
}

impl CliAdapter for Text {
    const LINES: bool = false;

    fn describe(settings: &str) -> Result<Description, Refusal> {
        let settings: Settings = json::settings(settings)?;
        let mut abilities = Abilities::INTERACTIVE;
        abilities.set(Abilities::MODEL, !settings.model_args.is_empty());
        Ok(Description { version_arguments: Vec::new(), ..Description::new(OutputKind::Verbatim, abilities) })
    }

    fn start(request: Request, launch: &mut Launch, out: &mut Actions) -> Result<Self, Refusal> {
        let settings: Settings = json::settings(&request.settings)?;
        if let Some(model) = &request.model {
            launch.arguments.extend(settings.model_args.iter().map(|argument| argument.replace("{model}", model)));
        }
        launch.arguments.extend(request.arguments);
        let tail = settings.rules.iter().any(|rule| rule.stdout.is_some()).then(|| Tail::new(TAIL_BYTES));
        let mut text =
            Self { tail, settings, turn: Turn::UntilExit, stripper: Default::default(), decoder: Default::default() };
        match request.mode {
            Mode::Interactive => {}
            _ if !text.settings.prompt_args.is_empty() => {
                launch.arguments.extend(with_prompt(&text.settings.prompt_args, &request.prompt)?);
                out.close_stdin();
            }
            Mode::Conversation => {
                if !request.history.is_empty() {
                    out.warn("the program ended and starts anew, so it does not know the earlier turns");
                }
                text.prompt(request.prompt, out);
            }
            Mode::Turn => {
                out.write(request.prompt);
                out.close_stdin();
            }
        }
        Ok(text)
    }

    fn output(&mut self, bytes: &[u8], out: &mut Actions) {
        let mut plain = Vec::new();
        self.stripper.feed(bytes, &mut plain);
        if let Some(tail) = &mut self.tail {
            tail.push(&plain);
        }
        out.text(self.decoder.feed(plain));
        if self.turn != Turn::UntilExit {
            self.turn = Turn::Answering;
            out.wake_after(self.settings.quiet_ms);
        }
    }

    fn prompt(&mut self, prompt: String, out: &mut Actions) {
        self.turn = Turn::Waiting;
        out.write(prompt + "\n");
        out.wake_after(self.settings.patience_ms);
    }

    fn wake(&mut self, out: &mut Actions) {
        match self.turn {
            Turn::Answering => {
                self.show_rules_the_tail(out);
                out.completed();
            }
            // Many programs answer only at the end of their input.
            _ => {
                self.turn = Turn::UntilExit;
                out.close_stdin();
            }
        }
    }

    fn exit(&mut self, _status: ExitStatus, out: &mut Actions) {
        out.text(self.decoder.finish());
        self.show_rules_the_tail(out);
        if self.decoder.replaced() {
            out.warn(
                "the output is not valid UTF-8, and U+FFFD stands for the bad bytes; --bypass --log FILE keeps them",
            );
        }
    }
}

impl Text {
    fn show_rules_the_tail(&mut self, out: &mut Actions) {
        if let Some(tail) = self.tail.as_mut().map(Tail::take).filter(|tail| !tail.is_empty()) {
            out.emit(Event::Error(VendorError::new(tail)));
        }
    }
}

/// Puts the prompt into its arguments, unless the program would read it as a flag.
fn with_prompt(arguments: &[String], prompt: &str) -> Result<Vec<String>, Refusal> {
    let mut before_separator = arguments.iter().take_while(|argument| *argument != "--");
    if prompt.starts_with('-') && before_separator.any(|argument| argument.starts_with("{prompt}")) {
        let hint = r#"in prompt_args, write "--flag={prompt}", or put "--" before "{prompt}""#;
        return Err(Refusal::new(
            launcher_sdk::Subject::Prompt,
            "a prompt that starts with `-` would be read as a flag",
            hint,
        ));
    }
    Ok(arguments.iter().map(|argument| argument.replace("{prompt}", prompt)).collect())
}
