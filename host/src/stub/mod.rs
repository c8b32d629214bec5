//! A model server on loopback that plays scripted replies and failures in the vendors' wire formats.

mod anthropic;
mod chat;
mod gemini;
mod responses;
mod script;

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::time::Duration;

pub use script::GREETING;
use script::{Call, Conversation, Ending, Failure, Play, Scripts};
use serde_json::{Value, json};

use crate::error::{Context, Result};
use crate::files;
use crate::http::{Piece, Reply, Server};

/// What every reply claims to have used.
const INPUT_TOKENS: u64 = 25;
const OUTPUT_TOKENS: u64 = 7;
/// The parts of those that some APIs count apart, and that a careless sum therefore leaves out.
const CACHED_TOKENS: u64 = 5;
const REASONING_TOKENS: u64 = 2;

/// One API's wire format. The parts of a stream are whole server-sent events.
trait Protocol {
    fn read(&self, path: &str, request: &Value) -> Conversation;
    /// The status and body of a failure.
    fn failure(&self, failure: Failure) -> (u16, Value);
    /// The event for a failure after the status was sent.
    fn stream_failure(&self) -> String;
    fn opening(&self, model: &str, message: &Message) -> String;
    fn delta(&self, model: &str, text: &str) -> String;
    fn closing(&self, model: &str, message: &Message) -> String;
    /// The whole reply, for a request that does not stream.
    fn document(&self, model: &str, message: &Message) -> Value;
}

/// What the model says.
struct Message {
    /// Unique among the stub's replies.
    id: u64,
    text: String,
    call: Option<Call>,
    ending: Ending,
}

pub struct Stub {
    pub url: String,
    _server: Server,
}

impl Stub {
    /// Serves until dropped. Each request's path and body are appended to `record`; its headers, and so its key, are not.
    pub fn start(port: u16, record: Option<&Path>) -> Result<Self> {
        let open = |path: &Path| {
            files::private_file().append(true).open(path).or_refuse(format_args!("cannot open {}", path.display()))
        };
        let (record, scripts) = (record.map(open).transpose()?, Scripts::default());
        let server = Server::start(port, move |path, body| answer(path, body, &scripts, record.as_ref()));
        let server = server.or_refuse(format_args!("cannot listen on 127.0.0.1:{port}"))?;
        Ok(Self { url: format!("http://127.0.0.1:{}", server.port), _server: server })
    }
}

fn answer(path: &str, body: &[u8], scripts: &Scripts, record: Option<&File>) -> Reply {
    let protocol: &dyn Protocol = match path {
        _ if path.ends_with("/messages") => &anthropic::Messages,
        _ if path.ends_with("/responses") => &responses::Responses,
        _ if path.ends_with("/chat/completions") => &chat::Completions,
        _ if path.ends_with("enerateContent") => &gemini::Gemini,
        _ if path.ends_with("count_tokens") || path.ends_with(":countTokens") => {
            return document(200, &json!({ "input_tokens": INPUT_TOKENS, "totalTokens": INPUT_TOKENS }));
        }
        _ => return document(404, &json!({ "error": { "message": "the stub does not serve this path" } })),
    };
    let Ok(request) = serde_json::from_slice::<Value>(body) else {
        return document(400, &json!({ "error": { "message": "the request is not JSON" } }));
    };
    let mut conversation = protocol.read(path, &request);
    if let Some(mut record) = record {
        let entry = json!({ "path": path, "prompt": conversation.prompts.last(), "agentic": conversation.agentic, "body": request });
        let _ = record.write_all(format!("{entry}\n").as_bytes());
    }
    // A test's proxy chooses each reply of a longer exchange this way, whatever was said so far.
    if let Some(cue) = request["stub"].as_str() {
        conversation.hear(Some(format!("stub:{cue}")));
        conversation.agentic = true;
    }
    match scripts.play(&conversation) {
        Play::Fail(failure) => {
            let (status, body) = protocol.failure(failure);
            let mut reply = document(status, &body);
            reply.headers.extend(failure.retry_after_s().map(|seconds| ("retry-after", seconds.to_string())));
            reply
        }
        Play::Page => {
            let page = "<html><head><title>502 Bad Gateway</title></head><body><h1>The proxy found no upstream</h1></body></html>";
            Reply {
                status: 502,
                headers: vec![("content-type", "text/html".into())],
                body: vec![Piece::Bytes(page.into())],
            }
        }
        Play::Say { message, .. } if !conversation.stream => match message.ending {
            Ending::Drop | Ending::NoEnd => Reply { body: vec![Piece::Drop], ..document(200, &Value::Null) },
            Ending::Hang => Reply { body: vec![Piece::Pause(HANG)], ..document(200, &Value::Null) },
            Ending::StreamFailure => {
                let (status, body) = protocol.failure(Failure::Overloaded);
                document(status, &body)
            }
            _ => document(200, &protocol.document(&conversation.model, &message)),
        },
        Play::Say { message, pause } => stream(protocol, &conversation.model, &message, pause),
    }
}

const HANG: Duration = Duration::from_secs(3600);

fn stream(protocol: &dyn Protocol, model: &str, message: &Message, pause: Option<Duration>) -> Reply {
    let mut body = vec![Piece::Bytes(protocol.opening(model, message))];
    for word in message.text.split_inclusive(' ') {
        body.push(Piece::Bytes(protocol.delta(model, word)));
        body.extend(pause.map(Piece::Pause));
    }
    body.extend(match message.ending {
        Ending::Drop => Some(Piece::Drop),
        Ending::Hang => Some(Piece::Pause(HANG)),
        Ending::NoEnd => None,
        Ending::StreamFailure => Some(Piece::Bytes(protocol.stream_failure())),
        Ending::Stop | Ending::Length | Ending::Refusal => Some(Piece::Bytes(protocol.closing(model, message))),
    });
    Reply { status: 200, headers: vec![("content-type", "text/event-stream".into())], body }
}

fn document(status: u16, body: &Value) -> Reply {
    Reply {
        status,
        headers: vec![("content-type", "application/json".into())],
        body: vec![Piece::Bytes(body.to_string())],
    }
}

/// A server-sent event, named by its `type` if it has one.
fn event(data: Value) -> String {
    match data["type"].as_str() {
        Some(name) => format!("event: {name}\ndata: {data}\n\n"),
        None => format!("data: {data}\n\n"),
    }
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A message's own text: a string, or the last of its parts that is not a client's tagged note.
fn own_text(content: &Value) -> Option<String> {
    let parts = items(content).iter().filter_map(|part| part["text"].as_str());
    let mut texts = content.as_str().into_iter().chain(parts).rev();
    texts.find(|text| !(text.trim_start().starts_with('<') && text.trim_end().ends_with('>'))).map(Into::into)
}
