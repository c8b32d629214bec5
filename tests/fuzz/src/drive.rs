//! Puts the same bytes through each role of a plugin. A panic here is a `plugin_fault` for users.

use std::ffi::{CString, c_char, c_int};

use sdk::bindings::api_adapter::interface as api;
use sdk::bindings::classifier::interface as classifying;
use sdk::bindings::cli_adapter::interface as cli;
use sdk::bindings::hook::interface as hooking;
use sdk::bindings::input_box::interface as reading;
use sdk::{ExitStatus, Message, Permission, Speaker, VendorError};

use crate::terminal::Model;

unsafe extern "C" {
    fn LLVMFuzzerTestOneInput(data: *const u8, size: usize) -> c_int;
    fn LLVMFuzzerRunDriver(
        count: *mut c_int,
        arguments: *mut *mut *mut c_char,
        test: unsafe extern "C" fn(*const u8, usize) -> c_int,
    ) -> c_int;
}

/// What libFuzzer's own `main` does. A plugin's source cannot say `#![no_main]`.
pub fn run_fuzzer() {
    let mut words: Vec<_> = std::env::args().map(|word| CString::new(word).unwrap().into_raw()).collect();
    // SAFETY: the list and its strings live until the process ends.
    unsafe { LLVMFuzzerRunDriver(&mut (words.len() as c_int), &mut words.as_mut_ptr(), LLVMFuzzerTestOneInput) };
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

pub fn cli_adapter<T: cli::Guest>(bytes: &[u8]) {
    let Ok(description) = T::describe("{}".into()) else { panic!("it refuses to describe itself") };
    let request = cli::Request {
        mode: [cli::Mode::Turn, cli::Mode::Conversation][bytes.len() % 2],
        prompt: "hello".into(),
        model: None,
        effort: None,
        permission: Some(Permission::Full),
        resume: None,
        continuing: false,
        history: Vec::new(),
        system_prompt: None,
        arguments: Vec::new(),
        cwd: "/project".into(),
        files_folder: "/files".into(),
        granted: description.variables,
        variables: Vec::new(),
        probed: Some(String::new()),
        hook_command: None,
        trust_folder: true,
        worktree_of: None,
        settings: "{}".into(),
    };
    T::start(request).unwrap();
    let (first, second) = bytes.split_at(bytes.len() / 2);
    use cli::Input::*;
    for input in [Stdout(first.into()), Stdout(second.into()), Stderr(first.into()), Wake, Exit(ExitStatus::Code(0))] {
        T::step(input);
    }
}

pub fn api_adapter<T: api::Guest>(bytes: &[u8]) {
    for status in [200, 429] {
        let request = api::Request {
            model: "model".into(),
            messages: vec![Message { speaker: Speaker::User, text: "hello".into() }],
            system_prompt: None,
            effort: None,
            max_tokens: None,
            base_url: "https://example.invalid".into(),
            settings: "{}".into(),
        };
        T::start(request).unwrap();
        use api::Input::*;
        for input in [Head(api::Head { status, headers: Vec::new() }), Body(bytes.into()), End] {
            T::step(input);
        }
    }
}

pub fn classifier<T: classifying::Guest>(bytes: &[u8]) {
    let details = Some(text(bytes));
    let error = VendorError { code: None, status: None, message: text(bytes), retry_after_ms: None, details };
    for errors in [Vec::new(), vec![error]] {
        T::classify(classifying::Evidence {
            stage: classifying::Stage::Failed,
            errors,
            stderr_tail: text(bytes),
            exit: Some(ExitStatus::Code(1)),
            has_answer: false,
            now_ms: 0,
            zone: None,
            settings: "{}".into(),
        });
    }
}

pub fn input_box<T: reading::Guest>(bytes: &[u8]) {
    let mut model = Model::new((80, 24));
    model.feed(bytes);
    let (screen, pasted) = (crate::screen::screen(&model), Some(text(&bytes[..bytes.len() % 50])));
    let settings = "{}".into();
    T::read(reading::Observation { screen, pasted, typed: Some(false), fresh: false, new_sequences: 1, settings });
    let _ = T::plan(reading::Delivery::Prompt(text(bytes)));
}

pub fn hook<T: hooking::Guest>(bytes: &[u8]) {
    let call = hooking::ToolCall { name: "Bash".into(), command: Some(text(bytes)), input: "{}".into() };
    let context = hooking::Context {
        session_id: "session".into(),
        role: Some("worker".into()),
        cwd: "/project".into(),
        project: "/project".into(),
        session_folder: "/session".into(),
        settings: "\"logs\"".into(),
    };
    T::handle(hooking::Event::BeforeTool(call), context);
}
