//! OpenAI's chat completions, and any compatible server.

use std::borrow::Cow;

use launcher_sdk::api_adapter::{ApiAdapter, Post, Request};
use launcher_sdk::classifier::ApiErrors;
use launcher_sdk::json::{self, text};
use launcher_sdk::{Actions, Event, Pair, Refusal, Speaker, Usage, VendorError};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

launcher_sdk::export!(api_adapter: Completion, classifier: ApiErrors);

/// A chunk that holds text and nothing else of note, as nearly all do.
#[derive(Deserialize)]
struct TextChunk<'a> {
    #[serde(borrow)]
    choices: [TextChoice<'a>; 1],
    usage: Option<IgnoredAny>,
    error: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct TextChoice<'a> {
    #[serde(borrow)]
    delta: TextDelta<'a>,
    finish_reason: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct TextDelta<'a> {
    #[serde(borrow)]
    content: Cow<'a, str>,
    refusal: Option<IgnoredAny>,
}

#[derive(Default)]
struct Completion {
    model_known: bool,
    finish_reason: Option<String>,
    refusal: String,
}

impl ApiAdapter for Completion {
    fn start(request: Request) -> Result<(Self, Post), Refusal> {
        let system = request.system_prompt.iter().map(|text| json!({ "role": "system", "content": text }));
        let turns = request.messages.iter().map(|message| {
            json!({ "role": if message.speaker == Speaker::User { "user" } else { "assistant" }, "content": message.text })
        });
        let messages: Vec<Value> = system.chain(turns).collect();
        let mut body = json!({ "model": request.model, "messages": messages, "stream": true, "stream_options": { "include_usage": true } });
        if let Some(effort) = &request.effort {
            body["reasoning_effort"] = effort.as_str().into();
        }
        if let Some(limit) = request.max_tokens {
            // OpenAI's reasoning models reject the older name, and many other servers ignore the newer.
            let official = ["api.openai.com", ".azure.com"].iter().any(|host| request.base_url.contains(host));
            body[if official { "max_completion_tokens" } else { "max_tokens" }] = limit.into();
        }
        Ok((Self::default(), Post::json(&request, "/chat/completions", body, Pair::new("authorization", "Bearer "))?))
    }

    fn event(&mut self, data: &str, out: &mut Actions) {
        match json::borrowed(data).filter(|_| self.model_known) {
            Some(TextChunk {
                choices: [TextChoice { delta: TextDelta { content, refusal: None }, finish_reason: None }],
                usage: None,
                error: None,
            }) => out.text(content),
            _ if data.trim() == "[DONE]" => self.finish(out),
            _ => self.take(&json::value(data), "delta", out),
        }
    }

    fn document(&mut self, reply: &Value, out: &mut Actions) {
        self.take(reply, "message", out);
        self.end(out);
    }

    fn error(body: &Value) -> Option<VendorError> {
        let error =
            body.get("error").filter(|error| !error.is_null()).or((body["object"] == "error").then_some(body))?;
        let code = error["code"].as_str().unwrap_or(text(&error["type"]));
        let message = error["message"].as_str().or(error.as_str()).map_or_else(|| error.to_string(), Into::into);
        Some(VendorError { status: json::status(&error["code"]), ..VendorError::coded(code, message) })
    }

    /// Some servers leave out `[DONE]`. A finish reason shows that nothing was lost.
    fn end(&mut self, out: &mut Actions) {
        if self.finish_reason.is_some() {
            self.finish(out);
        }
    }
}

impl Completion {
    fn take(&mut self, reply: &Value, part: &str, out: &mut Actions) {
        if let Some(error) = Self::error(reply) {
            return out.failed(error);
        }
        if let Some(model) = reply["model"].as_str().filter(|model| !model.is_empty() && !self.model_known) {
            self.model_known = true;
            out.emit(Event::Model(model.into()));
        }
        let (choice, usage) = (&reply["choices"][0], &reply["usage"]);
        out.text(text(&choice[part]["content"]));
        self.refusal += text(&choice[part]["refusal"]);
        if let Some(reason) = choice["finish_reason"].as_str().filter(|reason| !reason.is_empty()) {
            self.finish_reason = Some(reason.into());
        }
        if let (Some(input_tokens), Some(output_tokens)) =
            (usage["prompt_tokens"].as_u64(), usage["completion_tokens"].as_u64())
        {
            let cached_input_tokens = usage["prompt_tokens_details"]["cached_tokens"].as_u64();
            let reasoning_tokens = usage["completion_tokens_details"]["reasoning_tokens"].as_u64();
            out.emit(Event::Usage(Usage { input_tokens, output_tokens, cached_input_tokens, reasoning_tokens }));
        }
    }

    fn finish(&mut self, out: &mut Actions) {
        match self.finish_reason.take().as_deref() {
            _ if !self.refusal.is_empty() => out.failed(VendorError::refused(&self.refusal)),
            Some("content_filter") => out.failed(VendorError::refused("content filter")),
            Some("length") => out.failed(VendorError::cut_short()),
            Some("error") => {
                out.failed(VendorError::coded("server_error", "the server ended the answer with an error"))
            }
            _ => out.completed(),
        }
    }
}
