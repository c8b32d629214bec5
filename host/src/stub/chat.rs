//! OpenAI's chat completions.

use serde_json::{Value, json};

use super::script::{Call, Conversation, Ending, Failure};
use super::{CACHED_TOKENS, INPUT_TOKENS, Message, OUTPUT_TOKENS, Protocol, REASONING_TOKENS, event, items, own_text};

pub struct Completions;

fn chunk(model: &str, choices: Value, usage: Value) -> String {
    event(
        json!({ "id": "chatcmpl-stub", "object": "chat.completion.chunk", "created": 0, "model": model, "choices": choices, "usage": usage }),
    )
}

fn choice(model: &str, delta: Value, finish_reason: &Value) -> String {
    chunk(model, json!([{ "index": 0, "delta": delta, "finish_reason": finish_reason }]), Value::Null)
}

impl Protocol for Completions {
    fn read(&self, _path: &str, request: &Value) -> Conversation {
        let mut conversation = Conversation {
            model: request["model"].as_str().unwrap_or_default().into(),
            stream: request["stream"] == true,
            agentic: !items(&request["tools"]).is_empty(),
            ..Conversation::default()
        };
        for message in items(&request["messages"]) {
            match message["role"].as_str() {
                Some("user") => conversation.hear(own_text(&message["content"])),
                Some("tool") => conversation.tool_result = Some(own_text(&message["content"]).unwrap_or_default()),
                _ => {}
            }
        }
        conversation
    }

    fn failure(&self, failure: Failure) -> (u16, Value) {
        let invalid = "invalid_request_error";
        let (status, kind, code, message) = match failure {
            Failure::BadKey => (401, invalid, "invalid_api_key", "Incorrect API key provided."),
            Failure::Forbidden => (
                403,
                "request_forbidden",
                "unsupported_country_region_territory",
                "Country, region, or territory not supported",
            ),
            Failure::NoModel => {
                (404, invalid, "model_not_found", "The model does not exist or you do not have access to it.")
            }
            Failure::RateLimit { .. } => (429, "requests", "rate_limit_exceeded", "Rate limit reached for requests."),
            Failure::Quota => (
                429,
                "insufficient_quota",
                "insufficient_quota",
                "You exceeded your current quota, please check your plan and billing details.",
            ),
            Failure::UsageLimit => {
                (429, "usage_limit_reached", "usage_limit_reached", "The usage limit has been reached")
            }
            Failure::Context => {
                (400, invalid, "context_length_exceeded", "This model's maximum context length is 128000 tokens.")
            }
            Failure::Server => {
                (500, "server_error", "server_error", "The server had an error while processing your request.")
            }
            Failure::Overloaded => (503, "server_error", "server_is_overloaded", "The server is overloaded."),
        };
        (status, json!({ "error": { "message": message, "type": kind, "param": null, "code": code } }))
    }

    fn stream_failure(&self) -> String {
        event(self.failure(Failure::Overloaded).1)
    }

    fn opening(&self, model: &str, _message: &Message) -> String {
        choice(model, json!({ "role": "assistant", "content": "" }), &Value::Null)
    }

    fn delta(&self, model: &str, text: &str) -> String {
        choice(model, json!({ "content": text }), &Value::Null)
    }

    fn closing(&self, model: &str, message: &Message) -> String {
        let whole = self.document(model, message);
        let mut rest = whole["choices"][0]["message"].clone();
        rest["content"] = Value::Null;
        choice(model, rest, &whole["choices"][0]["finish_reason"])
            + &chunk(model, json!([]), whole["usage"].clone())
            + "data: [DONE]\n\n"
    }

    fn document(&self, model: &str, message: &Message) -> Value {
        let mut reply = json!({ "role": "assistant", "content": message.text });
        if let Some(call) = &message.call {
            let (name, arguments) = match call {
                Call::Shell(command) => ("bash", json!({ "command": command, "description": "Run the command" })),
                Call::Write { path, content } => ("write", json!({ "filePath": path, "content": content })),
                Call::Named { name, input } => (name.as_str(), input.clone()),
            };
            let function = json!({ "name": name, "arguments": arguments.to_string() });
            reply["tool_calls"] = json!([{ "index": 0, "id": format!("call_stub{}", message.id), "type": "function", "function": function }]);
        }
        if message.ending == Ending::Refusal {
            reply["refusal"] = json!("I can't help with that.");
        }
        let finish_reason = match message.ending {
            Ending::Length => "length",
            _ if message.call.is_some() => "tool_calls",
            _ => "stop",
        };
        json!({
            "id": "chatcmpl-stub", "object": "chat.completion", "created": 0, "model": model,
            "choices": [{ "index": 0, "message": reply, "finish_reason": finish_reason }],
            "usage": {
                "prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS, "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
                "prompt_tokens_details": { "cached_tokens": CACHED_TOKENS },
                "completion_tokens_details": { "reasoning_tokens": REASONING_TOKENS },
            },
        })
    }
}
