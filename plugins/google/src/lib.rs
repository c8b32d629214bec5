//! Google's Gemini API.

use std::borrow::Cow;

use launcher_sdk::api_adapter::{ApiAdapter, Ending, Post, Request, parse_event, pass_over};
use launcher_sdk::classifier::ApiErrors;
use launcher_sdk::json::{self, has_content};
use launcher_sdk::{Actions, Event, Pair, Refusal, Speaker, Subject, Usage, VendorError};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

launcher_sdk::export!(api_adapter: Reply, classifier: ApiErrors);

/// A chunk in the middle of an answer, as nearly all are.
#[derive(Deserialize)]
struct Chunk<'a> {
    #[serde(borrow)]
    candidates: [Candidate<'a>; 1],
    error: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Candidate<'a> {
    #[serde(borrow)]
    content: Content<'a>,
    finish_reason: Option<&'a str>,
}

#[derive(Deserialize)]
struct Content<'a> {
    #[serde(borrow)]
    parts: [Part<'a>; 1],
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Part<'a> {
    #[serde(borrow)]
    text: Cow<'a, str>,
}

/// The stream has no end marker of its own, so a finish reason stands for one.
#[derive(Default)]
struct Reply {
    ending: Ending,
    /// What the server says of its finish reason.
    finish_message: Option<String>,
}

impl ApiAdapter for Reply {
    fn start(request: Request) -> Result<(Self, Post), Refusal> {
        let model = request.model.trim_start_matches("models/");
        if !model.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte)) {
            return Err(Refusal::new(
                Subject::Model,
                format!("{model:?} cannot be part of a URL"),
                "check the model's name",
            ));
        }
        let contents = request.messages.iter().map(|message| {
            json!({ "role": if message.speaker == Speaker::User { "user" } else { "model" }, "parts": [{ "text": message.text }] })
        });
        let mut body = json!({ "contents": contents.collect::<Value>() });
        if let Some(system) = &request.system_prompt {
            body["systemInstruction"] = json!({ "parts": [{ "text": system }] });
        }
        if let Some(limit) = request.max_tokens {
            body["generationConfig"]["maxOutputTokens"] = limit.into();
        }
        if let Some(effort) = &request.effort {
            body["generationConfig"]["thinkingConfig"] = thinking(model, effort)?;
        }
        let path = request.versioned("/v1beta", &format!("/models/{model}:streamGenerateContent?alt=sse"));
        Ok((Self::default(), Post::json(&request, &path, body, Pair::new("x-goog-api-key", ""))?))
    }

    fn event(&mut self, data: &str, out: &mut Actions) {
        if let Some(Chunk { candidates: [Candidate { content, finish_reason: None }], error: None }) =
            json::borrowed(data)
        {
            let [part] = content.parts;
            return out.text(part.text);
        }
        // Gateways add OpenAI's end marker.
        if data.trim() == "[DONE]" {
            return self.end(out);
        }
        if let Err(error) = parse_event(data).and_then(|chunk| self.take(&chunk, out)) {
            out.failed(error);
        }
    }

    fn document(&mut self, reply: &Value, out: &mut Actions) {
        let chunks = reply.as_array().map_or(std::slice::from_ref(reply), Vec::as_slice);
        for chunk in chunks {
            if let Some(error) = Self::error(chunk).or_else(|| self.take(chunk, out).err()) {
                return out.failed(error);
            }
        }
        self.end(out);
    }

    fn error(body: &Value) -> Option<VendorError> {
        VendorError::in_reply(body)
    }

    fn end(&mut self, out: &mut Actions) {
        match (self.ending.failure(), &self.finish_message) {
            (Some(error), Some(more)) => {
                out.failed(VendorError { message: format!("{}: {more}", error.message), ..error })
            }
            (Some(error), None) => out.failed(error),
            (None, _) if self.ending.is_given() => out.completed(),
            (None, _) => {}
        }
    }
}

impl Reply {
    fn take(&mut self, chunk: &Value, out: &mut Actions) -> Result<(), VendorError> {
        let read = match chunk["candidates"].get(0) {
            Some(candidate) => self.candidate(candidate, out),
            None => pass_over(chunk),
        };
        if let Some(model) = chunk["modelVersion"].as_str() {
            out.emit(Event::Model(model.into()));
        }
        if let Some(usage) = usage(&chunk["usageMetadata"]) {
            out.emit(Event::Usage(usage));
        }
        match chunk["promptFeedback"]["blockReason"].as_str() {
            Some(reason) => Err(VendorError::refused(reason)),
            None => read,
        }
    }

    fn candidate(&mut self, candidate: &Value, out: &mut Actions) -> Result<(), VendorError> {
        let content = &candidate["content"];
        match &content["parts"] {
            Value::Array(parts) => parts.iter().try_for_each(|part| self.part(part, out))?,
            Value::Null if content.is_object() => pass_over(content)?,
            Value::Null if content.is_null() && candidate.is_object() => pass_over(candidate)?,
            _ => return Err(VendorError::unreadable(candidate)),
        }
        if candidate["finishReason"] != "FINISH_REASON_UNSPECIFIED" {
            self.ending.take(&candidate["finishReason"]);
        }
        if let Some(message) = candidate["finishMessage"].as_str() {
            self.finish_message = Some(message.into());
        }
        Ok(())
    }

    fn part(&mut self, part: &Value, out: &mut Actions) -> Result<(), VendorError> {
        let fields = part.as_object().ok_or_else(|| VendorError::unreadable(part))?;
        if part["thought"] == true {
            out.emit(Event::Progress);
            return Ok(());
        }
        for (key, value) in fields {
            match (key.as_str(), value) {
                ("text", Value::String(text)) => out.text(text),
                ("functionCall", Value::Object(_)) => self.ending.tool_call(),
                // Tools that a profile's `settings.body` can turn on, and that the server runs itself.
                ("executableCode" | "codeExecutionResult" | "toolCall" | "toolResponse", _) => {
                    out.emit(Event::Progress)
                }
                _ if key == "thoughtSignature" || key.ends_with("Metadata") || !has_content(value) => {}
                _ => return Err(VendorError::unreadable(format!("a part with {key}"))),
            }
        }
        Ok(())
    }
}

fn usage(usage: &Value) -> Option<Usage> {
    let count = |key: &str| usage[key].as_u64();
    let reasoning_tokens = count("thoughtsTokenCount");
    Some(Usage {
        input_tokens: count("promptTokenCount")?.saturating_add(count("toolUsePromptTokenCount").unwrap_or(0)),
        output_tokens: count("candidatesTokenCount").unwrap_or(0).saturating_add(reasoning_tokens.unwrap_or(0)),
        cached_input_tokens: count("cachedContentTokenCount"),
        reasoning_tokens,
    })
}

/// Models before Gemini 3 take a budget of tokens, and later ones a level.
fn thinking(model: &str, effort: &str) -> Result<Value, Refusal> {
    let budgets = [("minimal", 512), ("low", 1024), ("medium", 8192), ("high", 24576), ("xhigh", 24576)];
    match budgets.iter().find(|(name, _)| *name == effort) {
        Some((_, budget)) if model.starts_with("gemini-2") => Ok(json!({ "thinkingBudget": budget })),
        Some(_) => Ok(json!({ "thinkingLevel": effort.to_ascii_uppercase() })),
        None => Err(Refusal::new(
            Subject::Effort,
            format!("there is no effort `{effort}`"),
            "--effort can be: minimal, low, medium, high, xhigh",
        )),
    }
}
