//! The role that speaks a model API.

use std::any::Any;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::marker::PhantomData;

use serde::Deserialize;
use serde_json::{Map, Value};

pub use crate::api_replies::{Ending, parse_event, pass_over};
use crate::bindings::api_adapter::interface::{Guest, Input};
pub use crate::bindings::api_adapter::interface::{Post, Request};
use crate::streams::{Sse, SseEvent, TooLong};
use crate::surrogates::SplitPairs;
use crate::{Action, Actions, MAX_EVENT_BYTES, Pair, Refusal, VendorError, excerpt, json};

/// Enough of an error page to tell what sent it.
const EXCERPT_BYTES: usize = 200;
/// Events with these names keep a connection open, and their data can be anything.
const KEEP_ALIVES: [&[u8]; 4] = [b"ping", b"keepalive", b"keep-alive", b"heartbeat"];

/// A state machine for one exchange with an API that streams server-sent events.
#[allow(unused_variables)]
pub trait ApiAdapter: Sized + 'static {
    /// Describes the request.
    fn start(request: Request) -> Result<(Self, Post), Refusal>;

    /// Takes the data of one server-sent event. One named `error`, or not in UTF-8, fails the reply instead.
    fn event(&mut self, data: &str, out: &mut Actions);

    /// Takes a successful reply that came as one JSON document, from a server that does not stream.
    fn document(&mut self, reply: &Value, out: &mut Actions);

    /// Reads the provider's error out of a JSON body. The status is added to it.
    fn error(body: &Value) -> Option<VendorError>;

    /// Runs when a stream of events has ended.
    fn end(&mut self, out: &mut Actions) {}
}

/// The settings that every API profile has.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    /// Keys to set in the request's body. `false` removes one that the adapter would send.
    body: Map<String, Value>,
    headers: BTreeMap<String, String>,
}

impl Request {
    /// A path after the API's version, which the base URL may already end with.
    pub fn versioned(&self, version: &str, path: &str) -> String {
        let last = self.base_url.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
        if last.starts_with("v1") { path.to_owned() } else { format!("{version}{path}") }
    }
}

impl Post {
    /// A JSON request whose reply is to stream, with the `body` and `headers` of the profile's settings.
    pub fn json(request: &Request, path: &str, mut body: Value, key_header: Pair) -> Result<Self, Refusal> {
        let settings: Settings = json::settings(&request.settings)?;
        for (key, value) in settings.body {
            if value != false || body.as_object_mut().and_then(|body| body.remove(&key)).is_none() {
                body[key] = value;
            }
        }
        let mut headers = vec![Pair::new("content-type", "application/json")];
        headers.extend(settings.headers.into_iter().map(|(name, value)| Pair { name, value }));
        Ok(Self { path: path.into(), headers, body: body.to_string().into_bytes(), key_header })
    }
}

struct Running<T> {
    events: Sse,
    response: Response<T>,
}

struct Response<T> {
    adapter: T,
    status: u16,
    /// The body so far, until it proves to be a stream. Servers label streams and documents unreliably.
    body: Option<Vec<u8>>,
    /// What is wrong with the body so far, if it should prove to be a stream.
    stray: Option<VendorError>,
    split_pairs: SplitPairs,
}

thread_local!(static RUNNING: RefCell<Option<Box<dyn Any>>> = const { RefCell::new(None) });

#[doc(hidden)]
pub struct Exported<T>(PhantomData<T>);

impl<T: ApiAdapter> Guest for Exported<T> {
    fn start(request: Request) -> Result<Post, Refusal> {
        let (adapter, post) = T::start(request)?;
        let response =
            Response { adapter, status: 0, body: Some(Vec::new()), stray: None, split_pairs: SplitPairs::default() };
        RUNNING.set(Some(Box::new(Running { events: Sse::new(MAX_EVENT_BYTES), response })));
        Ok(post)
    }

    fn step(input: Input) -> Vec<Action> {
        let mut out = Actions::default();
        RUNNING.with_borrow_mut(|running| {
            let running = running.as_mut().and_then(|running| running.downcast_mut::<Running<T>>());
            let running = running.expect("the host calls start before step");
            match input {
                Input::Head(head) => running.response.status = head.status,
                Input::Body(bytes) => running.take(&bytes, &mut out),
                Input::End => running.end(&mut out),
            }
        });
        out.into()
    }
}

impl<T: ApiAdapter> Running<T> {
    fn take(&mut self, bytes: &[u8], out: &mut Actions) {
        let Self { events, response } = self;
        if response.succeeded() {
            events.feed_events(bytes, |event| response.event(event, out));
        }
        match &mut response.body {
            Some(body) if body.len() + bytes.len() > MAX_EVENT_BYTES => out.event_too_large(),
            Some(body) => body.extend_from_slice(bytes),
            None => {}
        }
    }

    fn end(&mut self, out: &mut Actions) {
        let Self { events, response } = self;
        // Some servers leave out the blank line after their last event.
        events.feed_events(b"\n\n", |event| match event {
            Ok(SseEvent::Data { name, data }) if name != b"error" && is_cut_off(data) => {}
            event => response.event(event, out),
        });
        match response.body.take() {
            Some(body) => response.whole_body(&body, out),
            None => response.adapter.end(out),
        }
    }
}

impl<T: ApiAdapter> Response<T> {
    fn succeeded(&self) -> bool {
        (200..300).contains(&self.status)
    }

    fn event(&mut self, event: Result<SseEvent, TooLong>, out: &mut Actions) {
        match event {
            Ok(SseEvent::Data { name: b"error", data } | SseEvent::Error(data)) => {
                self.body = None;
                let text = String::from_utf8_lossy(data);
                out.failed(T::error(&json::value(&text)).unwrap_or_else(|| VendorError::of_text(&text)));
            }
            Ok(SseEvent::Data { name, data }) => {
                self.body = None;
                if let Some(error) = self.stray.take() {
                    return out.failed(error);
                }
                match str::from_utf8(data) {
                    Ok(data) if data.trim_start().is_empty() || KEEP_ALIVES.contains(&name) => {}
                    Ok(data) => self.adapter.event(&self.split_pairs.join(data), out),
                    Err(_) => out.failed(not_utf8()),
                }
            }
            Ok(SseEvent::Stray(lines)) => {
                let text = String::from_utf8_lossy(lines);
                let error = T::error(&json::value(&text)).unwrap_or_else(|| VendorError::unreadable(text));
                match self.body {
                    Some(_) => self.stray = Some(error),
                    None => out.failed(error),
                }
            }
            Err(TooLong) => out.event_too_large(),
        }
    }

    /// Takes a body that was not a stream of events.
    fn whole_body(&mut self, bytes: &[u8], out: &mut Actions) {
        let body = String::from_utf8_lossy(bytes);
        let document = json::value(&body);
        let error = match T::error(&document) {
            Some(error) => error,
            None if !self.succeeded() || body.trim_start().starts_with('<') => VendorError::new(page_excerpt(&body)),
            None if document.is_null() => return self.adapter.end(out),
            None if str::from_utf8(bytes).is_err() => not_utf8(),
            None => return self.adapter.document(&document, out),
        };
        out.failed(VendorError {
            status: error.status.filter(|_| self.succeeded()).or(Some(self.status)),
            message: format!("HTTP {}: {}", self.status, error.message),
            ..error
        });
    }
}

fn not_utf8() -> VendorError {
    VendorError::coded(VendorError::UNREADABLE, "the reply is not valid UTF-8")
}

/// Whether the connection ended within this data. That is a broken connection, not unreadable content.
fn is_cut_off(data: &[u8]) -> bool {
    let text = String::from_utf8_lossy(data);
    text.starts_with(['{', '[']) && text.trim_end() != "[DONE]" && json::value(&text).is_null()
}

/// The first words of a page, without its markup.
fn page_excerpt(page: &str) -> String {
    let mut texts = Vec::new();
    if page.trim_start().starts_with('<') {
        let pieces = page.split('<').filter(|piece| !piece.starts_with("style") && !piece.starts_with("script"));
        texts.extend(pieces.filter_map(|piece| piece.split_once('>')).map(|(_tag, text)| text));
    } else {
        texts.push(page);
    }
    let words: Vec<&str> = texts.into_iter().flat_map(str::split_whitespace).take(EXCERPT_BYTES).collect();
    match excerpt::start(&words.join(" "), EXCERPT_BYTES) {
        "" if words.is_empty() => "the response has no text".to_owned(),
        "" => "the response starts with a word too long to show".to_owned(),
        start => start.to_owned(),
    }
}
