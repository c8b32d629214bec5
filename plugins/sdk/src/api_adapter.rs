//! The role that speaks a model API.

use std::any::Any;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::marker::PhantomData;

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::bindings::api_adapter::interface::{Guest, Head, Input};
pub use crate::bindings::api_adapter::interface::{Post, Request};
use crate::streams::{Sse, TooLong};
use crate::{Action, Actions, MAX_EVENT_BYTES, Pair, Refusal, VendorError, json};

/// Enough of an error page to tell what sent it.
const EXCERPT_CHARS: usize = 200;

/// A state machine for one exchange with an API that streams server-sent events.
#[allow(unused_variables)]
pub trait ApiAdapter: Sized + 'static {
    /// Describes the request.
    fn start(request: Request) -> Result<(Self, Post), Refusal>;

    /// Takes the data of one server-sent event.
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
    adapter: T,
    head: Head,
    events: Sse,
    /// The body so far, until it proves to be a stream. Servers label streams and documents unreliably.
    body: Option<Vec<u8>>,
}

thread_local!(static RUNNING: RefCell<Option<Box<dyn Any>>> = const { RefCell::new(None) });

#[doc(hidden)]
pub struct Exported<T>(PhantomData<T>);

impl<T: ApiAdapter> Guest for Exported<T> {
    fn start(request: Request) -> Result<Post, Refusal> {
        let (adapter, post) = T::start(request)?;
        let head = Head { status: 0, headers: Vec::new() };
        RUNNING.set(Some(Box::new(Running {
            adapter,
            head,
            events: Sse::new(MAX_EVENT_BYTES),
            body: Some(Vec::new()),
        })));
        Ok(post)
    }

    fn step(input: Input) -> Vec<Action> {
        let mut out = Actions::default();
        RUNNING.with_borrow_mut(|running| {
            let running = running.as_mut().and_then(|running| running.downcast_mut::<Running<T>>());
            let running = running.expect("the host calls start before step");
            match input {
                Input::Head(head) => running.head = head,
                Input::Body(bytes) => running.take(&bytes, &mut out),
                Input::End => running.end(&mut out),
            }
        });
        out.into()
    }
}

impl<T: ApiAdapter> Running<T> {
    fn succeeded(&self) -> bool {
        (200..300).contains(&self.head.status)
    }

    fn take(&mut self, bytes: &[u8], out: &mut Actions) {
        if self.succeeded() {
            self.events.feed(bytes, |data| match data {
                Ok(data) => {
                    self.body = None;
                    match str::from_utf8(data) {
                        Ok(data) => self.adapter.event(data, out),
                        Err(_) => self.adapter.event(&String::from_utf8_lossy(data), out),
                    }
                }
                Err(TooLong) => out.event_too_large(),
            });
        }
        match &mut self.body {
            Some(body) if body.len() + bytes.len() > MAX_EVENT_BYTES => out.event_too_large(),
            Some(body) => body.extend_from_slice(bytes),
            None => {}
        }
    }

    fn end(&mut self, out: &mut Actions) {
        // Some servers leave out the blank line after their last event.
        if self.body.is_none() {
            self.take(b"\n\n", out);
        }
        let Some(body) = self.body.take() else { return self.adapter.end(out) };
        let body = String::from_utf8_lossy(&body);
        let document = json::value(&body);
        let status = self.head.status;
        let error = match T::error(&document) {
            Some(error) => error,
            None if self.succeeded() && !document.is_null() => return self.adapter.document(&document, out),
            None if self.succeeded() && !body.trim_start().starts_with('<') => return self.adapter.end(out),
            None => VendorError::new(excerpt(&body)),
        };
        out.failed(VendorError {
            status: error.status.filter(|_| self.succeeded()).or(Some(status)),
            message: format!("HTTP {status}: {}", error.message),
            ..error
        });
    }
}

/// The first words of a page, without its markup.
fn excerpt(page: &str) -> String {
    let mut pieces = page.split('<');
    let before_markup = pieces.next();
    let between_tags = pieces.filter(|piece| !piece.starts_with("style") && !piece.starts_with("script"));
    let texts = before_markup.into_iter().chain(between_tags.filter_map(|piece| Some(piece.split_once('>')?.1)));
    let words = texts.flat_map(str::split_whitespace).flat_map(|word| word.chars().chain([' ']));
    let excerpt: String = words.take(EXCERPT_CHARS).collect();
    if excerpt.is_empty() { "the response has no text".to_owned() } else { excerpt.trim_end().to_owned() }
}
