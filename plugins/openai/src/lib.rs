//! OpenAI's chat completions, and any compatible server.

use std::borrow::Cow;

use launcher_sdk::api_adapter::{ApiAdapter, Ending, Post, Request, parse_event, pass_over};
use launcher_sdk::classifier::ApiErrors;
use launcher_sdk::json::{self, has_content, text};
use launcher_sdk::{Actions, Event, Pair, Refusal, Speaker, Usage, VendorError};
use serde::Deserialize;
use serde_json::{Value, json};

launcher_sdk::export!(api_adapter: Completion, classifier: ApiErrors);

/// The names under which servers put thinking beside the content.
const THINKING_KEYS: [&str; 3] = ["reasoning", "reasoning_content", "reasoning_details"];

/// A chunk that holds text and nothing else of note, as nearly all do. Each `Absent` field must be null or missing.
#[derive(Deserialize)]
#[expect(dead_code, reason = "the `Absent` fields only make parsing fail")]
struct TextChunk<'a> {
    #[serde(borrow)]
    choices: [TextChoice<'a>; 1],
    usage: Absent,
    error: Absent,
    x_groq: Absent,
}

#[derive(Deserialize)]
#[expect(dead_code, reason = "the `Absent` fields only make parsing fail")]
struct TextChoice<'a> {
    #[serde(borrow)]
    delta: TextDelta<'a>,
    finish_reason: Absent,
    native_finish_reason: Absent,
    error: Absent,
}

#[derive(Deserialize)]
#[expect(dead_code, reason = "the `Absent` fields only make parsing fail")]
struct TextDelta<'a> {
    #[serde(borrow)]
    content: Cow<'a, str>,
    refusal: Absent,
    tool_calls: Absent,
    function_call: Absent,
    images: Absent,
    audio: Absent,
}

type Absent = Option<()>;

#[derive(Default)]
struct Completion {
    model_known: bool,
    ending: Ending,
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
        if let Some(TextChunk { choices: [choice], .. }) = json::borrowed(data)
            && self.model_known
            && !choice.delta.content.is_empty()
        {
            return out.text(choice.delta.content);
        }
        // Some gateways, and older Ollama, end a whole answer with this marker and no finish reason.
        if data.trim() == "[DONE]" {
            return self.finish(out);
        }
        if let Err(error) = parse_event(data).and_then(|chunk| self.take(&chunk, "delta", out)) {
            out.failed(error);
        }
    }

    fn document(&mut self, reply: &Value, out: &mut Actions) {
        match self.take(reply, "message", out) {
            Ok(()) if reply["choices"].is_array() => self.end(out),
            Ok(()) => out.failed(VendorError::unreadable(reply)),
            Err(error) => out.failed(error),
        }
    }

    fn error(body: &Value) -> Option<VendorError> {
        VendorError::in_reply(body)
    }

    /// Some servers leave out `[DONE]`. A finish reason shows that nothing was lost.
    fn end(&mut self, out: &mut Actions) {
        if self.ending.is_given() {
            self.finish(out);
        }
    }
}

impl Completion {
    /// Takes a chunk or a whole reply, whose choice has its content under `key`.
    fn take(&mut self, reply: &Value, key: &str, out: &mut Actions) -> Result<(), VendorError> {
        if let Some(model) = reply["model"].as_str().filter(|model| !model.is_empty() && !self.model_known) {
            self.model_known = true;
            out.emit(Event::Model(model.into()));
        }
        if let Some(usage) = usage(&reply["usage"]).or_else(|| usage(&reply["x_groq"]["usage"])) {
            out.emit(Event::Usage(usage));
        }
        // OpenRouter's credits are dollars. With the user's own provider key, it knows only its fee.
        if let Some(usd) = reply["usage"]["cost"].as_f64().filter(|_| reply["usage"]["is_byok"] == false) {
            out.emit(Event::Cost(usd));
        }
        let Some(choice) = reply["choices"].get(0) else { return pass_over(reply) };
        match &choice[key] {
            message @ Value::Object(_) => self.message(message, out)?,
            Value::Null if choice.is_object() => pass_over(choice)?,
            _ => return Err(VendorError::unreadable(choice)),
        }
        if has_content(&choice["error"]) {
            return Err(VendorError::in_reply(choice).unwrap_or_else(|| VendorError::unreadable(choice)));
        }
        self.ending.take(&choice["finish_reason"]);
        // OpenRouter says `stop` for some of its providers' failures.
        self.ending.take(&choice["native_finish_reason"]);
        Ok(())
    }

    fn message(&mut self, message: &Value, out: &mut Actions) -> Result<(), VendorError> {
        if THINKING_KEYS.iter().any(|key| has_content(&message[key])) {
            out.emit(Event::Progress);
        }
        match &message["content"] {
            Value::Null if has_content(&message["text"]) => return Err(VendorError::unreadable(message)),
            Value::Null => {}
            Value::Array(parts) => parts.iter().try_for_each(|part| self.part(part, out))?,
            part => self.part(part, out)?,
        }
        self.refusal += text(&message["refusal"]);
        if has_content(&message["tool_calls"]) || has_content(&message["function_call"]) {
            self.ending.tool_call();
        }
        match ["images", "audio"].into_iter().find(|key| has_content(&message[key])) {
            Some(key) => Err(VendorError::unreadable(key)),
            None => Ok(()),
        }
    }

    fn part(&mut self, part: &Value, out: &mut Actions) -> Result<(), VendorError> {
        match (text(&part["type"]), part.as_str().or(part["text"].as_str())) {
            ("thinking" | "reasoning" | "redacted_thinking", _) => out.emit(Event::Progress),
            ("" | "text" | "output_text", Some(text)) => out.text(text),
            ("refusal", _) => self.refusal += part["refusal"].as_str().unwrap_or("no reason was given"),
            // Mistral's citations point at sources, and have no text.
            ("reference", None) => {}
            ("" | "text" | "output_text", None) => return Err(VendorError::unreadable(part)),
            (kind, _) => return Err(VendorError::unreadable(format!("a part of type {kind}"))),
        }
        Ok(())
    }

    fn finish(&self, out: &mut Actions) {
        match self.ending.failure() {
            _ if !self.refusal.is_empty() => out.failed(VendorError::refused(&self.refusal)),
            Some(error) => out.failed(error),
            None => out.completed(),
        }
    }
}

fn usage(usage: &Value) -> Option<Usage> {
    // Servers that do not count send zeros.
    let input_tokens = usage["prompt_tokens"].as_u64().filter(|&count| count > 0)?;
    let completion_tokens = usage["completion_tokens"].as_u64()?;
    // xAI and Google count thinking in the total alone.
    let beyond_input = usage["total_tokens"].as_u64().unwrap_or(0).saturating_sub(input_tokens);
    let cached_tokens = usage["prompt_tokens_details"]["cached_tokens"].as_u64();
    Some(Usage {
        input_tokens,
        output_tokens: completion_tokens.max(beyond_input),
        cached_input_tokens: cached_tokens.or(usage["prompt_cache_hit_tokens"].as_u64()),
        reasoning_tokens: usage["completion_tokens_details"]["reasoning_tokens"].as_u64(),
    })
}
