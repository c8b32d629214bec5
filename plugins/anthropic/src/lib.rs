//! Anthropic's Messages API.

use std::borrow::Cow;

use launcher_sdk::api_adapter::{ApiAdapter, Ending, Post, Request, parse_event, pass_over};
use launcher_sdk::classifier::ApiErrors;
use launcher_sdk::json::{self, text};
use launcher_sdk::{Actions, Event, Pair, Refusal, Speaker, Usage, VendorError};
use serde::Deserialize;
use serde_json::{Value, json};

launcher_sdk::export!(api_adapter: Reply, classifier: ApiErrors);

/// The API requires a limit, and every current model accepts this one.
const DEFAULT_MAX_TOKENS: u32 = 32_000;

/// The frequent event.
#[derive(Deserialize)]
struct TextEvent<'a> {
    #[serde(borrow)]
    delta: TextDelta<'a>,
}

#[derive(Deserialize)]
struct TextDelta<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    #[serde(borrow)]
    text: Cow<'a, str>,
}

#[derive(Default)]
struct Reply {
    ending: Ending,
    tokens: Tokens,
}

/// Later counts replace earlier ones.
#[derive(Default)]
struct Tokens {
    uncached: Option<u64>,
    cache_writes: Option<u64>,
    cache_reads: Option<u64>,
    output: Option<u64>,
    thinking: Option<u64>,
}

impl ApiAdapter for Reply {
    fn start(request: Request) -> Result<(Self, Post), Refusal> {
        let messages = request.messages.iter().map(|message| {
            json!({ "role": if message.speaker == Speaker::User { "user" } else { "assistant" }, "content": message.text })
        });
        let max_tokens = request.max_tokens.unwrap_or(DEFAULT_MAX_TOKENS);
        let mut body = json!({ "model": request.model, "max_tokens": max_tokens, "stream": true, "messages": messages.collect::<Value>() });
        if let Some(system) = &request.system_prompt {
            body["system"] = system.as_str().into();
        }
        if let Some(effort) = &request.effort {
            body["output_config"] = json!({ "effort": effort });
        }
        let mut post = Post::json(&request, &request.versioned("/v1", "/messages"), body, Pair::new("x-api-key", ""))?;
        post.headers.push(Pair::new("anthropic-version", "2023-06-01"));
        Ok((Self::default(), post))
    }

    fn event(&mut self, data: &str, out: &mut Actions) {
        if let Some(TextEvent { delta: TextDelta { kind: "text_delta", text } }) = json::borrowed(data) {
            return out.text(text);
        }
        if let Err(error) = parse_event(data).and_then(|event| self.take(&event, out)) {
            out.failed(error);
        }
    }

    fn document(&mut self, reply: &Value, out: &mut Actions) {
        match self.message(reply, out) {
            Ok(()) if reply["content"].is_array() => self.finish(out),
            Ok(()) => out.failed(VendorError::unreadable(reply)),
            Err(error) => out.failed(error),
        }
    }

    fn error(body: &Value) -> Option<VendorError> {
        VendorError::in_reply(body)
    }

    /// An abnormal stop reason says more than the missing `message_stop` does.
    fn end(&mut self, out: &mut Actions) {
        if let Some(error) = self.ending.failure() {
            out.failed(error);
        }
    }
}

impl Reply {
    fn take(&mut self, event: &Value, out: &mut Actions) -> Result<(), VendorError> {
        match text(&event["type"]) {
            "message_start" => self.message(&event["message"], out)?,
            "content_block_start" => self.block(&event["content_block"], out)?,
            "content_block_delta" => self.block(&event["delta"], out)?,
            "content_block_stop" => {}
            "message_delta" => {
                self.ending.take(&event["delta"]["stop_reason"]);
                self.tokens.take(&event["usage"], out);
            }
            "message_stop" => self.finish(out),
            _ => pass_over(event)?,
        }
        Ok(())
    }

    fn message(&mut self, message: &Value, out: &mut Actions) -> Result<(), VendorError> {
        if let Some(model) = message["model"].as_str() {
            out.emit(Event::Model(model.into()));
        }
        self.ending.take(&message["stop_reason"]);
        self.tokens.take(&message["usage"], out);
        match &message["content"] {
            Value::Null => Ok(()),
            Value::Array(blocks) => blocks.iter().try_for_each(|block| self.block(block, out)),
            other => Err(VendorError::unreadable(other)),
        }
    }

    /// Takes a content block, or an addition to one.
    fn block(&mut self, block: &Value, out: &mut Actions) -> Result<(), VendorError> {
        match (text(&block["type"]), &block["text"]) {
            ("text" | "text_delta" | "", Value::String(text)) => out.text(text),
            // The start of a block, whose text is to come.
            ("text", Value::Null) => {}
            ("text" | "text_delta" | "", _) => return Err(VendorError::unreadable(block)),
            ("thinking" | "thinking_delta" | "redacted_thinking", _) => out.emit(Event::Progress),
            ("signature_delta" | "citations_delta" | "input_json_delta", _) => {}
            ("tool_use", _) => self.ending.tool_call(),
            (kind, _) if is_servers_own_work(kind) => out.emit(Event::Progress),
            (kind, _) => return Err(VendorError::unreadable(format!("a block of type {kind}"))),
        }
        Ok(())
    }

    fn finish(&self, out: &mut Actions) {
        match self.ending.failure() {
            Some(error) => out.failed(error),
            None if self.ending.is_given() => out.completed(),
            None => out.failed(VendorError::coded("server_error", "the reply ended without a stop reason")),
        }
    }
}

/// Tools and summaries that a profile's `settings.body` can turn on. The answer follows them as text.
fn is_servers_own_work(kind: &str) -> bool {
    kind.ends_with("_tool_use") || kind.ends_with("_tool_result") || kind.starts_with("compaction")
}

impl Tokens {
    fn take(&mut self, usage: &Value, out: &mut Actions) {
        self.uncached = usage["input_tokens"].as_u64().or(self.uncached);
        self.cache_writes = usage["cache_creation_input_tokens"].as_u64().or(self.cache_writes);
        self.cache_reads = usage["cache_read_input_tokens"].as_u64().or(self.cache_reads);
        self.output = usage["output_tokens"].as_u64().or(self.output);
        self.thinking = usage["output_tokens_details"]["thinking_tokens"].as_u64().or(self.thinking);
        let (Some(uncached), Some(output_tokens)) = (self.uncached, self.output) else { return };
        let cache_reads = self.cache_reads.unwrap_or(0);
        let input_tokens = uncached.saturating_add(self.cache_writes.unwrap_or(0)).saturating_add(cache_reads);
        // Servers that do not count send zeros.
        if input_tokens > 0 || output_tokens > 0 {
            out.emit(Event::Usage(Usage {
                input_tokens,
                output_tokens,
                cached_input_tokens: Some(cache_reads),
                reasoning_tokens: self.thinking,
            }));
        }
    }
}
