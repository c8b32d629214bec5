//! Requests to a model API.

use std::error::Error as _;
use std::net::IpAddr;
use std::time::{Duration, SystemTime};

pub use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::redirect::Policy;

use crate::error::{Context, Error, Result};

pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_REDIRECTS: usize = 5;
/// How much of a body is gathered for one call to a plugin, if it is there without waiting.
const BATCH_BYTES: usize = 128 << 10;

pub fn parse_url(text: &str) -> Result<Url> {
    let url = Url::parse(text.trim())
        .ok()
        .filter(|url| ["http", "https"].contains(&url.scheme()) && url.fragment().is_none());
    url.ok_or_else(|| {
        Error::refused("the base URL is not an http or https URL").hint("write it like http://localhost:11434/v1")
    })
}

pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

/// A client for one origin. It follows no redirect to another.
pub struct Client(reqwest::Client);

/// A request that got no answer, or not all of it.
pub struct Failure {
    pub message: String,
    /// Whether the server could not be trusted, which another attempt will not change.
    pub untrusted: bool,
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        let cause = std::iter::successors(error.source(), |&cause| cause.source())
            .last()
            .map_or_else(|| error.to_string(), ToString::to_string);
        let doing = if error.is_connect() { "cannot connect" } else { "the connection failed" };
        Self { untrusted: cause.contains("certificate"), message: format!("{doing}: {cause}") }
    }
}

impl Client {
    pub fn new(base: &Url) -> Result<Self> {
        let origin = base.origin();
        // The other redirects would turn the POST into a GET.
        let redirects = Policy::custom(move |attempt| {
            let same = attempt.url().origin() == origin && [307, 308].contains(&attempt.status().as_u16());
            if same && attempt.previous().len() <= MAX_REDIRECTS { attempt.follow() } else { attempt.stop() }
        });
        let mut builder = reqwest::Client::builder().redirect(redirects).connect_timeout(CONNECT_TIMEOUT);
        if is_loopback(base) {
            // A proxy would see the key, and has a loopback of its own.
            builder = builder.no_proxy();
            if base.scheme() == "http" {
                // Reading the system's certificates takes longer than a short reply.
                builder = builder.tls_certs_only([]);
            }
        }
        let client = builder.user_agent(concat!("launcher/", env!("CARGO_PKG_VERSION"))).build();
        client.map(Self).map_err(|error| Failure::from(error).message).or_refuse("cannot set up HTTP")
    }

    /// Returns the reason if a header cannot be sent.
    pub fn post<'a>(
        &self,
        url: Url,
        headers: impl Iterator<Item = (&'a str, &'a str)>,
        body: Vec<u8>,
    ) -> Result<Post, String> {
        let mut map = HeaderMap::new();
        for (name, value) in headers {
            let header = HeaderName::try_from(name)
                .ok()
                .filter(|name| !["host", "content-length", "transfer-encoding"].contains(&name.as_str()));
            let (name, value) = header
                .zip(HeaderValue::try_from(value).ok())
                .ok_or_else(|| format!("the header {name:?} cannot be sent"))?;
            map.insert(name, value);
        }
        Ok(Post(self.0.post(url).headers(map).body(body)))
    }
}

pub struct Post(reqwest::RequestBuilder);

impl Post {
    pub async fn send(self) -> Result<Response, Failure> {
        Ok(Response { inner: self.0.send().await?, failure: None })
    }
}

pub struct Response {
    inner: reqwest::Response,
    /// A failure that came after some bytes, which are given first.
    failure: Option<Failure>,
}

impl Response {
    pub fn status(&self) -> u16 {
        self.inner.status().as_u16()
    }

    pub fn headers(&self) -> impl Iterator<Item = (&str, &str)> {
        self.inner.headers().iter().filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)))
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.inner.headers().get(name)?.to_str().ok()
    }

    /// `Retry-After`, as seconds or as a date.
    pub fn retry_after(&self) -> Option<Duration> {
        let value = self.header("retry-after")?.trim();
        let until = |date: SystemTime| date.duration_since(SystemTime::now()).unwrap_or_default();
        value
            .parse()
            .ok()
            .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
            .or_else(|| httpdate::parse_http_date(value).ok().map(until))
    }

    /// Waits for more of the body, and gives all that is there. It is empty at the end.
    pub async fn next(mut self) -> Result<(Self, Vec<u8>), Failure> {
        if let Some(failure) = self.failure.take() {
            return Err(failure);
        }
        // As a task beside the connection's own, it takes each frame without a trip through the system.
        let gather = tokio::spawn(async move {
            let mut batch = Vec::new();
            while batch.len() < BATCH_BYTES {
                tokio::select! {
                    biased;
                    frame = self.inner.chunk() => match frame {
                        Ok(Some(frame)) => batch.extend_from_slice(&frame),
                        Ok(None) => break,
                        Err(error) if batch.is_empty() => return Err(error.into()),
                        Err(error) => {
                            self.failure = Some(error.into());
                            break;
                        }
                    },
                    () = tokio::task::yield_now(), if !batch.is_empty() => break,
                }
            }
            Ok((self, batch))
        });
        let _abort = AbortOnDrop(gather.abort_handle());
        gather.await.unwrap_or_else(|error| Err(Failure { message: error.to_string(), untrusted: false }))
    }
}

/// Closes the connection of a cancelled turn, so that the provider stops generating.
struct AbortOnDrop(tokio::task::AbortHandle);

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        self.0.abort();
    }
}
