//! Anthropic's Messages API.

use serde_json::{Value, json};

use super::script::{Call, Conversation, Ending, Failure};
use super::{CACHED_TOKENS, INPUT_TOKENS, Message, OUTPUT_TOKENS, Protocol, event, items, own_text};

pub struct Messages;

impl Protocol for Messages {
    fn read(&self, _path: &str, request: &Value) -> Conversation {
        let mut conversation = Conversation {
            model: request["model"].as_str().unwrap_or_default().into(),
            stream: request["stream"] == true,
            agentic: !items(&request["tools"]).is_empty(),
            wants_json: request["output_config"]["format"].is_object(),
            ..Conversation::default()
        };
        for message in items(&request["messages"]).iter().filter(|message| message["role"] == "user") {
            if let Some(result) = items(&message["content"]).iter().find(|block| block["type"] == "tool_result") {
                conversation.tool_result = Some(own_text(&result["content"]).unwrap_or_default());
            }
            conversation.hear(own_text(&message["content"]));
        }
        conversation
    }

    fn failure(&self, failure: Failure) -> (u16, Value) {
        let (status, kind, message) = match failure {
            Failure::BadKey => (401, "authentication_error", "invalid x-api-key"),
            Failure::Forbidden => {
                (403, "permission_error", "Your API key does not have permission to use the specified resource.")
            }
            Failure::NoModel => (404, "not_found_error", "model: the requested model"),
            Failure::RateLimit { .. } => {
                (429, "rate_limit_error", "This request would exceed the rate limit for your organization.")
            }
            Failure::Quota => {
                (400, "invalid_request_error", "Your credit balance is too low to access the Anthropic API.")
            }
            Failure::UsageLimit => (
                400,
                "invalid_request_error",
                "You have reached your specified API usage limits. You will regain access on 2099-02-01 at 00:00 UTC.",
            ),
            Failure::Context => (400, "invalid_request_error", "prompt is too long: 1250000 tokens > 1000000 maximum"),
            Failure::Server => (500, "api_error", "Internal server error"),
            Failure::Overloaded => (529, "overloaded_error", "Overloaded"),
        };
        (status, json!({ "type": "error", "error": { "type": kind, "message": message }, "request_id": "req_stub" }))
    }

    fn stream_failure(&self) -> String {
        event(self.failure(Failure::Overloaded).1)
    }

    fn opening(&self, model: &str, message: &Message) -> String {
        let mut start = self.document(model, message);
        (start["content"], start["stop_reason"], start["usage"]["output_tokens"]) = (json!([]), Value::Null, json!(1));
        let block =
            json!({ "type": "content_block_start", "index": 0, "content_block": { "type": "text", "text": "" } });
        event(json!({ "type": "message_start", "message": start }))
            + &if message.text.is_empty() { String::new() } else { event(block) }
    }

    fn delta(&self, _model: &str, text: &str) -> String {
        event(json!({ "type": "content_block_delta", "index": 0, "delta": { "type": "text_delta", "text": text } }))
    }

    fn closing(&self, model: &str, message: &Message) -> String {
        let (whole, mut events) = (self.document(model, message), Vec::new());
        if message.call.is_some() {
            let mut block = whole["content"][0].clone();
            let input = std::mem::replace(&mut block["input"], json!({})).to_string();
            events.push(json!({ "type": "content_block_start", "index": 0, "content_block": block }));
            events.push(json!({ "type": "content_block_delta", "index": 0, "delta": { "type": "input_json_delta", "partial_json": input } }));
        }
        if !items(&whole["content"]).is_empty() {
            events.push(json!({ "type": "content_block_stop", "index": 0 }));
        }
        let delta = json!({ "stop_reason": whole["stop_reason"], "stop_sequence": null });
        events.push(json!({ "type": "message_delta", "delta": delta, "usage": { "output_tokens": OUTPUT_TOKENS } }));
        events.push(json!({ "type": "message_stop" }));
        events.into_iter().map(event).collect()
    }

    fn document(&self, model: &str, message: &Message) -> Value {
        let tool = |name: &str, input: Value| json!([{ "type": "tool_use", "id": format!("toolu_stub{}", message.id), "name": name, "input": input }]);
        let content = match &message.call {
            Some(Call::Shell(command)) => tool("Bash", json!({ "command": command })),
            Some(Call::Write { path, content }) => tool("Write", json!({ "file_path": path, "content": content })),
            Some(Call::Named { name, input }) => tool(name, input.clone()),
            None if message.text.is_empty() => json!([]),
            None => json!([{ "type": "text", "text": message.text }]),
        };
        let stop_reason = match message.ending {
            Ending::Length => "max_tokens",
            Ending::Refusal => "refusal",
            _ if message.call.is_some() => "tool_use",
            _ => "end_turn",
        };
        json!({
            "id": format!("msg_stub{}", message.id), "type": "message", "role": "assistant", "model": model, "content": content,
            "stop_reason": stop_reason, "stop_sequence": null,
            "usage": {
                "input_tokens": INPUT_TOKENS - CACHED_TOKENS, "cache_read_input_tokens": CACHED_TOKENS,
                "output_tokens": OUTPUT_TOKENS,
            },
        })
    }
}
