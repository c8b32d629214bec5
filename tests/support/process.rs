//! Running programs, and waiting on what they do.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use serde_json::Value;

/// Only a broken test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Debug)]
pub struct Finished {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    #[track_caller]
    pub fn success(self) -> String {
        self.exits(0).stdout
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self:#?}");
        assert!(!self.stderr.contains("RUST_BACKTRACE"), "{self:#?}");
        self
    }

    /// Checks for a refusal whose message has all these parts.
    #[track_caller]
    pub fn refused(self, parts: &[&str]) {
        let stderr = self.exits(2).stderr;
        parts.iter().for_each(|part| super::assert_has(&stderr, part));
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }

    /// A turn's result, whose class has to agree with the exit code.
    #[track_caller]
    pub fn result(self) -> Value {
        let result = self.json();
        self.exits(match result["class"].as_str().unwrap() {
            "ok" => 0,
            "refused" => 2,
            "model_unavailable" => 69,
            "rate_limit" | "quota" | "transient" => 75,
            "auth" => 77,
            "timeout" => 124,
            "launch_failed" => 127,
            "cancelled" => 130,
            _ => 1,
        });
        result
    }
}

pub trait Run {
    fn start(&mut self) -> Running;

    fn finish(&mut self) -> Finished {
        self.start().finish()
    }

    fn feed(&mut self, input: &str) -> Finished;
}

impl Run for Command {
    fn start(&mut self) -> Running {
        let mut child = self.spawn().unwrap_or_else(|error| panic!("{:?}: {error}", self.get_program()));
        Running { stdout: child.stdout.take().map(BufReader::new), child }
    }

    fn feed(&mut self, input: &str) -> Finished {
        let mut running = self.stdin(Stdio::piped()).start();
        // A refusal may come before the input is read.
        let _ = running.child.stdin.take().unwrap().write_all(input.as_bytes());
        running.finish()
    }
}

pub struct Running {
    pub child: Child,
    pub stdout: Option<BufReader<ChildStdout>>,
}

impl Running {
    /// Waits for the next line of stdout.
    pub fn line(&mut self) -> String {
        let (stdout, mut line) = (self.stdout.as_mut().unwrap(), String::new());
        assert!(!stdout.buffer().is_empty() || super::is_ready(stdout.get_ref()), "no line came");
        assert!(stdout.read_line(&mut line).unwrap() > 0, "stdout ended");
        line.trim_end().to_owned()
    }

    pub fn finish(mut self) -> Finished {
        fn drain(stream: Option<impl Read + Send + 'static>) -> mpsc::Receiver<String> {
            let (sender, receiver) = mpsc::channel();
            thread::spawn(move || {
                let mut bytes = Vec::new();
                stream.map(|mut stream| stream.read_to_end(&mut bytes));
                sender.send(String::from_utf8_lossy(&bytes).into_owned())
            });
            receiver
        }
        let streams = [drain(self.stdout.take()), drain(self.child.stderr.take())];
        let [stdout, stderr] = streams.map(|stream| stream.recv_timeout(PATIENCE).expect("the program did not end"));
        Finished { code: self.child.wait().unwrap().code(), stdout, stderr }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
