//! Turns of a model API.

use std::time::Duration;

use secrecy::ExposeSecret;
use serde_json::json;

use super::endpoint::Endpoint;
use super::health::Subject;
use super::outcome::{Class, Outcome};
use super::record::Record;
use super::verdict::{Judge, Stop, Verdict};
use super::{ApiOptions, Host, Limits, Runner, check_prompt, retry_time};
use crate::config::{ApiProfile, Grants};
use crate::error::{Error, Result};
use crate::event::Kind;
use crate::http::{self, Client, Failure, Post};
use crate::plugin::ApiAdapter;
use crate::plugin::wit::api_adapter::{self, Head, Input};
use crate::plugin::wit::classifier::Stage;
use crate::plugin::wit::{Action, Message, Pair, Speaker, VendorError};

const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(16);
/// By default, for what is no outage: a rate limit, or a server on this machine that is not running.
const FEW_RETRIES: u32 = 3;

/// A conversation with a model API.
pub struct Api {
    exchange: Exchange,
    judge: Judge,
    subject: Subject,
    limits: Limits,
    retries: Option<u32>,
    /// Whether the answers are needed for later turns.
    remembers: bool,
}

struct Exchange {
    adapter: ApiAdapter,
    client: Client,
    endpoint: Endpoint,
    request: api_adapter::Request,
    /// Whether the server has ever answered.
    reached: bool,
}

impl Api {
    pub fn open(host: &Host, profile: ApiProfile, options: ApiOptions) -> Result<Self> {
        let endpoint = Endpoint::choose(&profile, &options, &host.log.redactor)?;
        let subject = options.subject(&profile);
        let model = options.model.or(profile.model).filter(|model| !model.trim().is_empty());
        let model =
            model.ok_or_else(|| Error::refused("no model is named").hint("give --model, or the profile's `model`"))?;
        let plugin = profile.adapter.as_ref().ok_or_else(|| Error::refused("the profile has no adapter"))?;
        let settings = serde_json::Value::from(profile.settings).to_string();
        let adapter = ApiAdapter::load(&host.plugins, plugin, &Grants::default())?;
        let judge = Judge::load(&host.plugins, profile.classifier.as_ref(), settings.clone(), true)?;
        let request = api_adapter::Request {
            model,
            messages: Vec::new(),
            system_prompt: options.system_prompt,
            effort: options.effort.or(profile.effort),
            max_tokens: options.max_tokens.or(profile.max_tokens),
            base_url: endpoint.public_base(),
            settings,
        };
        Ok(Self {
            exchange: Exchange { adapter, client: Client::new(&endpoint.base)?, endpoint, request, reached: false },
            judge,
            subject,
            limits: options.limits.or([profile.timeout, profile.idle_timeout, profile.retry_for]),
            retries: profile.retries,
            remembers: options.conversation,
        })
    }

    pub fn subject(&self) -> Subject {
        self.subject.clone()
    }

    /// Runs one turn. An error means that nothing was sent.
    pub fn ask(&mut self, runner: &mut Runner, prompt: &str) -> Result<Outcome> {
        check_prompt(prompt)?;
        let subject = self.subject();
        let exchange = &mut self.exchange;
        let earlier = exchange.request.messages.len();
        exchange.request.messages.push(Message { speaker: Speaker::User, text: prompt.to_owned() });
        let outcome = Outcome {
            vendor: subject.vendor.clone(),
            requested_model: Some(exchange.request.model.clone()),
            auth_source: exchange.endpoint.key.as_ref().map(|(name, _)| name.clone()),
            tool_calls: Some(0),
            ..Outcome::default()
        };
        let mut record = Record::new(runner, &mut self.judge, self.limits, outcome);
        let verdict = exchange.attempts(&mut record, self.retries);
        exchange.request.messages.truncate(earlier);
        let mut verdict = verdict?;
        if verdict.class == Class::Auth {
            verdict.hint = exchange.endpoint.keyless_hint.clone().or(verdict.hint);
        }
        let outcome = record.conclude(verdict, &subject);
        if self.remembers {
            super::remember(&mut exchange.request.messages, prompt, &outcome);
        }
        Ok(outcome)
    }
}

impl Exchange {
    fn attempts(&mut self, record: &mut Record, retries: Option<u32>) -> Result<Verdict> {
        // A reply that began and then broke off has not ended the run of failures.
        let mut first_failure = None;
        loop {
            let mut verdict = self.attempt(record)?;
            let retried = record.outcome.retries;
            let passing = verdict.retryable && matches!(verdict.class, Class::RateLimit | Class::Transient);
            let most_retries = retries.unwrap_or_else(|| self.default_retries(record, verdict.class));
            // Text that was given cannot be taken back, and a second answer would not continue it.
            if !passing || record.text.bytes > 0 || retried >= most_retries {
                return Ok(verdict);
            }
            let delay = backoff(retried, verdict.retry_after);
            let now = record.clocks.elapsed();
            let failing_for = now - *first_failure.get_or_insert(now);
            if failing_for + delay > record.retry_limit() {
                verdict.hint.get_or_insert_with(|| "try again later, or raise --retry-for".into());
                return Ok(verdict);
            }
            if record.clocks.limits.timeout.is_some_and(|timeout| now + delay > timeout) {
                return Ok(verdict);
            }
            let error = VendorError {
                code: None,
                status: record.errors.last().and_then(|error| error.status),
                message: record.safe(&verdict.message),
                retry_after_ms: Some(delay.as_millis() as u64),
                details: None,
            };
            record.show_retry(retried + 1, &error);
            if let Err(stop) = record.pause(delay) {
                return Ok(record.verdict(Some(stop)));
            }
        }
    }

    fn default_retries(&self, record: &Record, class: Class) -> u32 {
        let is_absent = !self.reached && http::is_loopback(&self.endpoint.base);
        let is_outage = class == Class::Transient && !is_absent;
        if is_outage || record.clocks.limits.retry_for.is_some() { u32::MAX } else { FEW_RETRIES }
    }

    fn attempt(&mut self, record: &mut Record) -> Result<Verdict> {
        let post = self.prepare(record)?;
        record.begin_request();
        Ok(match self.follow(record, post) {
            Ok(retry_after) => {
                let verdict = record.verdict(None);
                let waits = matches!(verdict.class, Class::RateLimit | Class::Transient | Class::Quota);
                Verdict { retry_after: retry_after.filter(|_| waits).or(verdict.retry_after), ..verdict }
            }
            Err(stop) => record.verdict(Some(stop)),
        })
    }

    fn prepare(&mut self, record: &mut Record) -> Result<Post> {
        let post = self.adapter.start(&self.request)?;
        let url = self.endpoint.url(&post.path).ok_or_else(|| {
            self.adapter.fault(format_args!("asked for the path {:?}, outside the base URL", post.path))
        })?;
        let key =
            self.endpoint.key.as_ref().map(|(_, key)| format!("{}{}", post.key_header.value, key.expose_secret()));
        let headers = post.headers.iter().map(|header| (header.name.as_str(), header.value.as_str()));
        let headers = headers.chain(key.iter().map(|key| (post.key_header.name.as_str(), key.as_str())));
        record.log(Kind::HttpRequest, || {
            let url = format!("{}{}", url.origin().ascii_serialization(), url.path());
            json!({ "method": "POST", "url": url, "model": self.request.model, "body_bytes": post.body.len(), "key_from": record.outcome.auth_source })
        });
        if record.outcome.retries == 0 {
            record.runner.host.log.flush()?;
        }
        self.client
            .post(url, headers, post.body)
            .map_err(|why| self.adapter.fault(format_args!("made a bad request: {why}")))
    }

    /// Passes one response to the adapter. Returns its `Retry-After`.
    fn follow(&mut self, record: &mut Record, post: Post) -> Result<Option<Duration>, Stop> {
        let origin = self.endpoint.base.origin().ascii_serialization();
        let broken = |failure: Failure| {
            let message = format!("{origin}: {}", failure.message);
            Stop::Decided(match failure.untrusted {
                true => Verdict::new(Class::Unknown, message)
                    .hint("add its authority to the system's certificates, or to SSL_CERT_FILE".to_owned()),
                false => Verdict { retryable: true, ..Verdict::new(Class::Transient, message) },
            })
        };
        let mut response = record.wait(post.send())?.map_err(broken)?;
        self.reached = true;
        let status = response.status();
        let retry_after = response.retry_after().map(retry_time::bounded);
        record.log(Kind::HttpResponse, || json!({ "status": status, "content_type": response.header("content-type"), "retry_after": response.header("retry-after") }));
        if let (300..400, Some(location)) = (status, response.header("location")) {
            let verdict = Verdict::new(
                Class::BadInvocation,
                format!("HTTP {status}: the redirect to {location} was not followed"),
            );
            return Err(Stop::Decided(
                verdict.hint("if that server is the right one, give it as --base-url".to_owned()),
            ));
        }
        let headers = response.headers().map(|(name, value)| Pair { name: name.into(), value: value.into() }).collect();
        self.step(record, &Input::Head(Head { status, headers }))?;
        while record.stage == Stage::Running {
            record.clocks.heard();
            match record.wait(response.next())? {
                Ok((rest, bytes)) if !bytes.is_empty() => {
                    record.meter(0, &bytes)?;
                    self.step(record, &Input::Body(bytes))?;
                    response = rest;
                }
                end => {
                    self.step(record, &Input::End)?;
                    if record.stage == Stage::Running {
                        let cut =
                            || Failure { message: "the reply ended before its end marker".into(), untrusted: false };
                        return Err(broken(end.err().unwrap_or_else(cut)));
                    }
                    break;
                }
            }
        }
        Ok(retry_after)
    }

    fn step(&mut self, record: &mut Record, input: &Input) -> Result<(), Stop> {
        let _batch = record.runner.host.log.batch();
        for action in self.adapter.step(input)? {
            match action {
                Action::Emit(event) => record.take(event)?,
                // An end marker after an error does not undo it.
                Action::TurnOver(error) => {
                    record.turn_over(error);
                    break;
                }
                Action::GiveUp(obstacle) => return Err(record.give_up(obstacle)),
                Action::Write(_) | Action::CloseStdin | Action::WakeAfter(_) => {
                    return Err(self.adapter.fault("asked for an action that only a CLI adapter has").into());
                }
            }
        }
        Ok(())
    }
}

/// The wait before a retry: longer each time, no shorter than the server asks, and with jitter.
fn backoff(retried: u32, asked: Option<Duration>) -> Duration {
    let half = FIRST_BACKOFF.saturating_mul(1 << retried.min(10)).min(LONGEST_BACKOFF) / 2;
    asked.unwrap_or_default().max(half) + half.mul_f64(fastrand::f64())
}
