//! Google's Gemini API.

use std::borrow::Cow;

use launcher_sdk::api_adapter::{ApiAdapter, Post, Request};
use launcher_sdk::classifier::{ApiErrors, RetryTime, retry_time_in};
use launcher_sdk::json::{self, items, text};
use launcher_sdk::{Actions, Event, Pair, Refusal, Speaker, Subject, Usage, VendorError};
use serde::Deserialize;
use serde_json::{Value, json};

launcher_sdk::export!(api_adapter: Reply, classifier: ApiErrors);

const FILTERS: [&str; 7] =
    ["SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "MODEL_ARMOR"];

/// A chunk in the middle of an answer, as nearly all are.
#[derive(Deserialize)]
struct Chunk<'a> {
    #[serde(borrow)]
    candidates: [Candidate<'a>; 1],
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
struct Part<'a> {
    #[serde(borrow)]
    text: Cow<'a, str>,
    thought: Option<bool>,
}

/// The stream has no end marker of its own, so a finish reason stands for one.
#[derive(Default)]
struct Reply {
    finish_reason: Option<String>,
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
        match json::borrowed(data) {
            Some(Chunk {
                candidates:
                    [Candidate { content: Content { parts: [Part { text, thought: None }] }, finish_reason: None }],
            }) => out.text(text),
            _ => self.take(&json::value(data), out),
        }
    }

    fn document(&mut self, reply: &Value, out: &mut Actions) {
        reply
            .as_array()
            .map_or(std::slice::from_ref(reply), Vec::as_slice)
            .iter()
            .for_each(|chunk| self.take(chunk, out));
        self.end(out);
    }

    fn error(body: &Value) -> Option<VendorError> {
        let error = body.get(0).unwrap_or(body).get("error")?;
        let details = items(&error["details"]);
        let violations =
            details.iter().flat_map(|detail| items(&detail["violations"])).map(|violation| &violation["quotaId"]);
        let names =
            [&error["status"]].into_iter().chain(details.iter().map(|detail| &detail["reason"])).chain(violations);
        let code: Vec<&str> = names.filter_map(Value::as_str).collect();
        let delay =
            details.iter().find_map(|detail| retry_time_in(&format!("retry in {}", detail["retryDelay"].as_str()?)));
        let retry_after_ms = if let Some(RetryTime::AfterMs(delay)) = delay { Some(delay) } else { None };
        Some(VendorError {
            status: json::status(&error["code"]),
            retry_after_ms,
            ..VendorError::coded(code.join(" "), text(&error["message"]))
        })
    }

    fn end(&mut self, out: &mut Actions) {
        match self.finish_reason.take().as_deref() {
            None => {}
            Some("STOP") => out.completed(),
            Some("MAX_TOKENS") => out.failed(VendorError::cut_short()),
            Some(reason) if FILTERS.contains(&reason) => out.failed(VendorError::refused(reason)),
            Some(reason) => out.failed(VendorError::new(format!("the answer ended early ({reason})"))),
        }
    }
}

impl Reply {
    fn take(&mut self, chunk: &Value, out: &mut Actions) {
        let (candidate, usage) = (&chunk["candidates"][0], &chunk["usageMetadata"]);
        let parts = items(&candidate["content"]["parts"]).iter().filter(|part| part["thought"] != true);
        parts.for_each(|part| out.text(text(&part["text"])));
        chunk["modelVersion"].as_str().into_iter().for_each(|model| out.emit(Event::Model(model.into())));
        candidate["finishReason"].as_str().into_iter().for_each(|reason| self.finish_reason = Some(reason.into()));
        if let Some(input_tokens) = usage["promptTokenCount"].as_u64() {
            let (cached_input_tokens, reasoning_tokens) =
                (usage["cachedContentTokenCount"].as_u64(), usage["thoughtsTokenCount"].as_u64());
            let output_tokens = usage["candidatesTokenCount"].as_u64().unwrap_or(0) + reasoning_tokens.unwrap_or(0);
            out.emit(Event::Usage(Usage { input_tokens, output_tokens, cached_input_tokens, reasoning_tokens }));
        }
        let blocked = chunk["promptFeedback"]["blockReason"].as_str().map(VendorError::refused);
        Self::error(chunk).or(blocked).into_iter().for_each(|error| out.failed(error));
    }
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
