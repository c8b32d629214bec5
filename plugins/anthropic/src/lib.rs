//! Anthropic's Messages API.

use std::borrow::Cow;

use launcher_sdk::api_adapter::{ApiAdapter, Post, Request};
use launcher_sdk::classifier::ApiErrors;
use launcher_sdk::json::{self, items, text};
use launcher_sdk::{Actions, Event, Pair, Refusal, Speaker, Usage, VendorError};
use serde::Deserialize;
use serde_json::{Value, json};

launcher_sdk::export!(api_adapter: Reply, classifier: ApiErrors);

/// The API requires a limit, and every current model accepts this one.
const DEFAULT_MAX_TOKENS: u32 = 32_000;

/// The frequent event. Only a `text_delta` has `text`.
#[derive(Deserialize)]
struct TextEvent<'a> {
    #[serde(borrow)]
    delta: TextDelta<'a>,
}

#[derive(Deserialize)]
struct TextDelta<'a> {
    #[serde(borrow)]
    text: Cow<'a, str>,
}

#[derive(Default)]
struct Reply {
    stop_reason: String,
    /// Uncached input, cache writes, cache reads and output. Later counts replace earlier ones.
    tokens: [u64; 4],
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
        if let Some(TextEvent { delta }) = json::borrowed(data) {
            return out.text(delta.text);
        }
        let event = json::value(data);
        match text(&event["type"]) {
            "message_start" => self.take(&event["message"], &event["message"]["usage"], out),
            "content_block_start" => out.text(text(&event["content_block"]["text"])),
            "content_block_delta" => out.text(text(&event["delta"]["text"])),
            "message_delta" => self.take(&event["delta"], &event["usage"], out),
            "message_stop" => self.finish(out),
            _ => Self::error(&event).into_iter().for_each(|error| out.failed(error)),
        }
    }

    fn document(&mut self, reply: &Value, out: &mut Actions) {
        self.take(reply, &reply["usage"], out);
        items(&reply["content"]).iter().for_each(|block| out.text(text(&block["text"])));
        if !self.stop_reason.is_empty() {
            self.finish(out);
        }
    }

    fn error(body: &Value) -> Option<VendorError> {
        let error = body.get("error").filter(|error| error.is_object())?;
        Some(VendorError::coded(text(&error["type"]), text(&error["message"])))
    }
}

impl Reply {
    fn take(&mut self, message: &Value, usage: &Value, out: &mut Actions) {
        message["model"].as_str().into_iter().for_each(|model| out.emit(Event::Model(model.into())));
        message["stop_reason"].as_str().into_iter().for_each(|reason| self.stop_reason = reason.into());
        let keys = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens"];
        self.tokens.iter_mut().zip(keys).for_each(|(count, key)| *count = usage[key].as_u64().unwrap_or(*count));
        let [uncached, written, read, output_tokens] = self.tokens;
        if usage.is_object() {
            let reasoning_tokens = usage["output_tokens_details"]["thinking_tokens"].as_u64();
            out.emit(Event::Usage(Usage {
                input_tokens: uncached + written + read,
                output_tokens,
                cached_input_tokens: Some(read),
                reasoning_tokens,
            }));
        }
    }

    fn finish(&mut self, out: &mut Actions) {
        match self.stop_reason.as_str() {
            "" | "end_turn" | "stop_sequence" => out.completed(),
            "max_tokens" => out.failed(VendorError::cut_short()),
            "refusal" => out.failed(VendorError::refused("")),
            "model_context_window_exceeded" => {
                out.failed(VendorError::new("the answer was cut short at the end of the context window"))
            }
            reason => out.failed(VendorError::new(format!("the answer ended early ({reason})"))),
        }
    }
}
