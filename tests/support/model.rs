//! A model whose every reply a test chooses. The stub behind it speaks each vendor's wire format.

use std::io::{self, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

use serde_json::{Value, json};

use super::{Stub, read_head_and_body};

pub struct ModelRequest {
    /// Counts from 0.
    pub number: u64,
    pub path: String,
    pub body: Value,
}

impl ModelRequest {
    pub fn mentions(&self, text: &str) -> bool {
        self.body.to_string().contains(text)
    }
}

pub enum Reply {
    /// What the stub plays for this cue, such as `500` or `run make`.
    Cue(String),
    /// A whole HTTP response.
    Raw(String),
}

impl Reply {
    pub fn cue(cue: &str) -> Self {
        Self::Cue(cue.into())
    }

    pub fn say(text: &str) -> Self {
        Self::Cue(format!("say {text}"))
    }

    pub fn call(tool: &str, input: Value) -> Self {
        Self::Cue(format!("call {tool} {input}"))
    }

    pub fn http(status: u16, headers: &[(&str, &str)], body: impl ToString) -> Self {
        let headers: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        Self::Raw(format!("HTTP/1.1 {status} Scripted\r\nconnection: close\r\n{headers}\r\n{}", body.to_string()))
    }

    pub fn error(status: u16, body: Value) -> Self {
        Self::http(status, &[("content-type", "application/json")], body)
    }
}

pub struct Model {
    pub url: String,
    answered: Arc<AtomicU64>,
    _stub: Stub,
}

impl Model {
    /// Each request has a thread of its own, so the script may wait for another.
    pub fn start(script: impl Fn(&ModelRequest) -> Reply + Send + Sync + 'static) -> Self {
        let stub = Stub::start();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let answered = Arc::new(AtomicU64::new(0));
        let proxy = Arc::new(Proxy {
            script: Box::new(script),
            stub_address: stub.url.trim_start_matches("http://").into(),
            requests: AtomicU64::new(0),
            answered: answered.clone(),
        });
        thread::spawn(move || {
            for connection in listener.incoming().flatten() {
                let proxy = proxy.clone();
                thread::spawn(move || proxy.serve(connection));
            }
        });
        Self { url, answered, _stub: stub }
    }

    /// The input and output tokens of the cues that were answered since the last call.
    pub fn take_served(&self) -> Value {
        let replies = self.answered.swap(0, Ordering::SeqCst);
        json!({ "input_tokens": replies * 25, "output_tokens": replies * 7 })
    }

    /// Checks a turn's usage against what was served since the last check.
    #[track_caller]
    pub fn assert_served(&self, result: &Value) {
        let usage = &result["usage"];
        let reported = json!({ "input_tokens": usage["input_tokens"], "output_tokens": usage["output_tokens"] });
        assert_eq!(reported, self.take_served(), "{result}");
    }
}

struct Proxy {
    script: Box<dyn Fn(&ModelRequest) -> Reply + Send + Sync>,
    stub_address: String,
    requests: AtomicU64,
    answered: Arc<AtomicU64>,
}

impl Proxy {
    fn serve(&self, mut client: TcpStream) -> io::Result<()> {
        let (head, body) = read_head_and_body(&mut BufReader::new(&client));
        let path = head.split(' ').nth(1).unwrap_or_default().to_owned();
        let mut body: Value = serde_json::from_slice(&body).unwrap_or_default();
        let asks_the_model = body.is_object() && !path.contains("count") && !path.starts_with("/npm");
        if asks_the_model {
            let request =
                ModelRequest { number: self.requests.fetch_add(1, Ordering::SeqCst), path: path.clone(), body };
            let reply = (self.script)(&request);
            body = request.body;
            match reply {
                Reply::Raw(response) => return client.write_all(response.as_bytes()),
                Reply::Cue(cue) => body["stub"] = cue.into(),
            }
        }
        let body = body.to_string();
        let mut stub = TcpStream::connect(&self.stub_address)?;
        let head = format!("POST {path} HTTP/1.1\r\nhost: stub\r\nconnection: close\r\ncontent-length: {}", body.len());
        stub.write_all(format!("{head}\r\n\r\n{body}").as_bytes())?;
        let mut status_line = [0; "HTTP/1.1 200".len()];
        stub.read_exact(&mut status_line)?;
        if asks_the_model && status_line.ends_with(b"200") {
            self.answered.fetch_add(1, Ordering::SeqCst);
        }
        io::copy(&mut status_line.chain(stub), &mut client).map(drop)
    }
}
