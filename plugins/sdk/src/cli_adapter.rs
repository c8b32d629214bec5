//! The role that drives a vendor's program.

use std::any::Any;
use std::cell::RefCell;
use std::marker::PhantomData;

pub use crate::bindings::cli_adapter::interface::{
    Abilities, Description, HookRegistration, Launch, Mode, OutputKind, Request, TemporaryFile,
};
use crate::bindings::cli_adapter::interface::{Guest, Input};
use crate::streams::{Lines, TooLong, strip_ansi};
use crate::{Action, Actions, ExitStatus, MAX_EVENT_BYTES, Pair, Refusal};

/// A stderr line longer than this is a dump, not a diagnosis.
const MAX_STDERR_LINE_BYTES: usize = 256 << 10;

/// A state machine for one process of a vendor's program.
#[allow(unused_variables)]
pub trait CliAdapter: Sized + 'static {
    /// Whether `output` is given whole lines, or bytes as they come.
    const LINES: bool = true;

    /// Says what the adapter can do. The host refuses any request beyond it.
    fn describe(settings: &str) -> Result<Description, Refusal>;

    /// Fills in how to start the program, and what to write to it first.
    fn start(request: Request, launch: &mut Launch, out: &mut Actions) -> Result<Self, Refusal>;

    /// Takes a line of stdout without its line end, or some bytes of it.
    fn output(&mut self, output: &[u8], out: &mut Actions);

    /// Takes a line of stderr, without escape sequences.
    fn stderr(&mut self, line: &str, out: &mut Actions) {}

    /// Takes the next prompt of a conversation. Only an adapter that leaves stdin open is given one.
    fn prompt(&mut self, prompt: String, out: &mut Actions) {}

    /// Asks the program to stop its turn, if it has a way.
    fn cancel(&mut self, out: &mut Actions) {}

    /// Runs when the time asked for with [`Actions::wake_after`] has passed.
    fn wake(&mut self, out: &mut Actions) {}

    /// Runs after the program's last output.
    fn exit(&mut self, status: ExitStatus, out: &mut Actions) {}
}

impl Description {
    /// Describes an adapter with these abilities, and no efforts, permissions, variables or hooks.
    pub fn new(output: OutputKind, abilities: Abilities) -> Self {
        Self {
            output,
            abilities,
            efforts: Some(Vec::new()),
            permissions: Vec::new(),
            variables: Vec::new(),
            version_arguments: strings(&["--version"]),
            hooks: None,
        }
    }
}

/// Copies a list of words, for a [`Description`].
pub fn strings(words: &[&str]) -> Vec<String> {
    words.iter().map(|&word| word.to_owned()).collect()
}

/// Whether a text starts like a slash command, and not like a path.
pub fn starts_like_command(text: &str) -> bool {
    let name = text.strip_prefix('/').and_then(|rest| rest.split(char::is_whitespace).next());
    name.is_some_and(|name| !name.is_empty() && !name.contains('/'))
}

/// Puts a space before a prompt that starts like a slash command, which most agents would otherwise run.
pub fn as_text(prompt: String) -> String {
    if starts_like_command(&prompt) { format!(" {prompt}") } else { prompt }
}

impl Request {
    /// The present value of a variable that the adapter declared.
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.variables.iter().find(|pair| pair.name == name).map(|pair| pair.value.as_str())
    }

    /// The first of these flags that the user's own arguments hold.
    pub fn own_flag<'a>(&self, flags: &[&'a str]) -> Option<&'a str> {
        let given = |flag: &&str| self.arguments.iter().any(|argument| argument.split('=').next() == Some(flag));
        flags.iter().copied().find(given)
    }

    /// Refuses the user's own arguments if one of these would make the reported permission untrue.
    pub fn forbid_permission_flags(&self, flags: &[&str]) -> Result<(), Refusal> {
        let Some(flag) = self.own_flag(flags) else { return Ok(()) };
        let message = format!("{flag} would override the permission that the result reports");
        Err(Refusal::new(crate::Subject::Arguments, message, "use --permission"))
    }
}

impl Launch {
    /// Has the host run the program with just these arguments, and call `start` again with what it printed.
    pub fn probe(&mut self, arguments: &[&str]) {
        (self.probe, self.arguments) = (true, strings(arguments));
    }

    /// Adds fixed arguments.
    pub fn flags(&mut self, flags: &[&str]) {
        self.arguments.extend(strings(flags));
    }

    /// Adds the arguments that set the permission, which a receipt names.
    pub fn permission_flags(&mut self, flags: &[&str]) {
        self.flags(flags);
        self.permission_tokens.extend(strings(flags));
    }

    /// Adds `--name=value`, if there is a value. In that form no value can be read as a flag.
    pub fn option(&mut self, name: &str, value: Option<&str>) {
        self.arguments.extend(value.map(|value| format!("{name}={value}")));
    }

    /// Sets a variable that the description declares.
    pub fn variable(&mut self, name: &str, value: impl Into<String>) {
        self.variables.push(Pair::new(name, value));
    }

    /// Has the host write a private file, and returns its path.
    pub fn file(&mut self, request: &Request, name: &str, content: impl Into<String>) -> String {
        self.files.push(TemporaryFile { name: name.to_owned(), content: content.into() });
        format!("{}/{name}", request.files_folder)
    }
}

struct Running<T> {
    adapter: T,
    stdout: Lines,
    stderr: Lines,
}

thread_local!(static RUNNING: RefCell<Option<Box<dyn Any>>> = const { RefCell::new(None) });

#[doc(hidden)]
pub struct Exported<T>(PhantomData<T>);

impl<T: CliAdapter> Guest for Exported<T> {
    fn describe(settings: String) -> Result<Description, Refusal> {
        T::describe(&settings)
    }

    fn start(request: Request) -> Result<Launch, Refusal> {
        let mut launch = Launch {
            permission_tokens: Vec::new(),
            probe: false,
            arguments: Vec::new(),
            variables: Vec::new(),
            files: Vec::new(),
            actions: Vec::new(),
        };
        let mut out = Actions::default();
        let adapter = T::start(request, &mut launch, &mut out)?;
        let (stdout, stderr) = (Lines::new(MAX_EVENT_BYTES), Lines::new(MAX_STDERR_LINE_BYTES));
        RUNNING.set(Some(Box::new(Running { adapter, stdout, stderr })));
        Ok(Launch { actions: out.into(), ..launch })
    }

    fn step(input: Input) -> Vec<Action> {
        let mut out = Actions::default();
        RUNNING.with_borrow_mut(|running| {
            let running = running.as_mut().and_then(|running| running.downcast_mut::<Running<T>>());
            running.expect("the host calls start before step").step(input, &mut out);
        });
        out.into()
    }
}

impl<T: CliAdapter> Running<T> {
    fn step(&mut self, input: Input, out: &mut Actions) {
        let Self { adapter, stdout, stderr } = self;
        match input {
            Input::Stdout(bytes) if !T::LINES => adapter.output(&bytes, out),
            Input::Stdout(bytes) => stdout.feed(&bytes, |line| match line {
                Ok(line) => adapter.output(line, out),
                Err(TooLong) => out.event_too_large(),
            }),
            Input::Stderr(bytes) => stderr.feed(&bytes, |line| {
                if let Ok(line) = line {
                    adapter.stderr(&strip_ansi(line), out);
                }
            }),
            Input::Prompt(prompt) => adapter.prompt(prompt, out),
            Input::Cancel => adapter.cancel(out),
            Input::Wake => adapter.wake(out),
            Input::Exit(status) => {
                stdout.finish(|line| adapter.output(line, out));
                stderr.finish(|line| adapter.stderr(&strip_ansi(line), out));
                adapter.exit(status, out);
            }
        }
    }
}
