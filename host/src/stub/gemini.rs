//! Google's Gemini API.

use serde_json::{Value, json};

use super::script::{Call, Conversation, Ending, Failure};
use super::{CACHED_TOKENS, INPUT_TOKENS, Message, OUTPUT_TOKENS, Protocol, REASONING_TOKENS, event, items, own_text};

pub struct Gemini;

impl Protocol for Gemini {
    fn read(&self, path: &str, request: &Value) -> Conversation {
        let (model, method) = path.rsplit('/').next().and_then(|last| last.split_once(':')).unwrap_or_default();
        let mut conversation = Conversation {
            model: model.into(),
            stream: method.starts_with("stream"),
            agentic: !items(&request["tools"]).is_empty(),
            wants_json: request["generationConfig"]["responseMimeType"] == "application/json",
            ..Conversation::default()
        };
        for content in items(&request["contents"]).iter().filter(|content| content["role"] != "model") {
            if let Some(response) = items(&content["parts"]).iter().find_map(|part| part.get("functionResponse")) {
                conversation.tool_result = Some(response["response"].to_string());
            }
            conversation.hear(own_text(&content["parts"]));
        }
        conversation
    }

    fn failure(&self, failure: Failure) -> (u16, Value) {
        let detail = |kind: &str, mut fields: Value| {
            fields["@type"] = json!(format!("type.googleapis.com/google.rpc.{kind}"));
            fields
        };
        let quota = |id: &str| detail("QuotaFailure", json!({ "violations": [{ "quotaId": id }] }));
        let exceeded = "You exceeded your current quota, please check your plan and billing details.";
        let (code, status, message, details) = match failure {
            Failure::BadKey => {
                let reason = detail("ErrorInfo", json!({ "reason": "API_KEY_INVALID", "domain": "googleapis.com" }));
                (400, "INVALID_ARGUMENT", "API key not valid. Please pass a valid API key.", vec![reason])
            }
            Failure::Forbidden => (403, "PERMISSION_DENIED", "The caller does not have permission", vec![]),
            Failure::NoModel => (
                404,
                "NOT_FOUND",
                "The model is not found for API version v1beta, or is not supported for generateContent.",
                vec![],
            ),
            Failure::RateLimit { retry_after_s } => {
                let retry = detail("RetryInfo", json!({ "retryDelay": format!("{retry_after_s}s") }));
                (429, "RESOURCE_EXHAUSTED", exceeded, vec![quota("GenerateRequestsPerMinutePerProjectPerModel"), retry])
            }
            Failure::Quota | Failure::UsageLimit => {
                (429, "RESOURCE_EXHAUSTED", exceeded, vec![quota("GenerateRequestsPerDayPerProjectPerModel")])
            }
            Failure::Context => (
                400,
                "INVALID_ARGUMENT",
                "The input token count (1250000) exceeds the maximum number of tokens allowed (1048576).",
                vec![],
            ),
            Failure::Server => (500, "INTERNAL", "An internal error has occurred.", vec![]),
            Failure::Overloaded => (503, "UNAVAILABLE", "The model is overloaded. Please try again later.", vec![]),
        };
        (code, json!({ "error": { "code": code, "message": message, "status": status, "details": details } }))
    }

    fn stream_failure(&self) -> String {
        event(self.failure(Failure::Overloaded).1)
    }

    fn opening(&self, _model: &str, _message: &Message) -> String {
        String::new()
    }

    fn delta(&self, model: &str, text: &str) -> String {
        event(
            json!({ "candidates": [{ "content": { "role": "model", "parts": [{ "text": text }] }, "index": 0 }], "modelVersion": model }),
        )
    }

    fn closing(&self, model: &str, message: &Message) -> String {
        let mut last = self.document(model, message);
        if message.call.is_none() {
            last["candidates"][0]["content"]["parts"][0]["text"] = json!("");
        }
        event(last)
    }

    fn document(&self, model: &str, message: &Message) -> Value {
        let call = |name: &str, arguments: Value| json!({ "functionCall": { "name": name, "args": arguments } });
        let part = match &message.call {
            Some(Call::Shell(command)) => call("run_shell_command", json!({ "command": command })),
            Some(Call::Write { path, content }) => call("write_file", json!({ "file_path": path, "content": content })),
            Some(Call::Named { name, input }) => call(name, input.clone()),
            None => json!({ "text": message.text }),
        };
        let finish_reason = match message.ending {
            Ending::Length => "MAX_TOKENS",
            Ending::Refusal => "SAFETY",
            _ => "STOP",
        };
        json!({
            "candidates": [{ "content": { "role": "model", "parts": [part] }, "finishReason": finish_reason, "index": 0 }],
            "usageMetadata": {
                "promptTokenCount": INPUT_TOKENS, "cachedContentTokenCount": CACHED_TOKENS,
                "candidatesTokenCount": OUTPUT_TOKENS - REASONING_TOKENS, "thoughtsTokenCount": REASONING_TOKENS,
                "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS,
            },
            "modelVersion": model, "responseId": format!("stub{}", message.id),
        })
    }
}
