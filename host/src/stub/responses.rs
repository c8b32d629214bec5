//! OpenAI's Responses API.

use serde_json::{Value, json};

use super::script::{Call, Conversation, Ending, Failure};
use super::{
    CACHED_TOKENS, INPUT_TOKENS, Message, OUTPUT_TOKENS, Protocol, REASONING_TOKENS, chat, event, items, own_text,
};

pub struct Responses;

impl Protocol for Responses {
    fn read(&self, _path: &str, request: &Value) -> Conversation {
        let wants_json = request["text"]["format"]["type"] == "json_schema";
        let mut conversation = Conversation {
            model: request["model"].as_str().unwrap_or_default().into(),
            stream: request["stream"] == true,
            agentic: !wants_json,
            wants_json,
            ..Conversation::default()
        };
        conversation.hear(request["input"].as_str().map(Into::into));
        for item in items(&request["input"]) {
            if item["role"] == "user" {
                conversation.hear(own_text(&item["content"]));
            } else if item["type"].as_str().is_some_and(|kind| kind.ends_with("_call_output")) {
                conversation.tool_result = Some(own_text(&item["output"]).unwrap_or_default());
            }
        }
        conversation
    }

    fn failure(&self, failure: Failure) -> (u16, Value) {
        chat::Completions.failure(failure)
    }

    fn stream_failure(&self) -> String {
        let error = json!({ "code": "server_is_overloaded", "message": "The server is overloaded." });
        event(
            json!({ "type": "response.failed", "response": { "id": "resp_stub", "status": "failed", "error": error } }),
        )
    }

    fn opening(&self, model: &str, message: &Message) -> String {
        let mut response = self.document(model, message);
        (response["output"], response["status"], response["usage"]) = (json!([]), json!("in_progress"), Value::Null);
        let mut events = vec![json!({ "type": "response.created", "response": response })];
        if !message.text.is_empty() {
            let item = json!({ "id": "msg_stub", "type": "message", "role": "assistant", "status": "in_progress", "content": [] });
            let part = json!({ "type": "output_text", "text": "", "annotations": [] });
            events.push(json!({ "type": "response.output_item.added", "output_index": 0, "item": item }));
            events.push(json!({ "type": "response.content_part.added", "item_id": "msg_stub", "output_index": 0, "content_index": 0, "part": part }));
        }
        events.into_iter().map(event).collect()
    }

    fn delta(&self, _model: &str, text: &str) -> String {
        event(
            json!({ "type": "response.output_text.delta", "item_id": "msg_stub", "output_index": 0, "content_index": 0, "delta": text, "logprobs": [] }),
        )
    }

    fn closing(&self, model: &str, message: &Message) -> String {
        let response = self.document(model, message);
        let done = items(&response["output"])
            .iter()
            .map(|item| json!({ "type": "response.output_item.done", "output_index": 0, "item": item }));
        let last = if message.ending == Ending::Stop { "response.completed" } else { "response.incomplete" };
        done.chain([json!({ "type": last, "response": response })]).map(event).collect()
    }

    fn document(&self, model: &str, message: &Message) -> Value {
        // Codex offers one tool, whose input is JavaScript that calls the others.
        let script = |call: String| json!([{ "type": "custom_tool_call", "call_id": format!("call_stub{}", message.id), "name": "exec", "input": format!("text(await {call})") }]);
        let output = match &message.call {
            Some(Call::Shell(command)) => script(format!("tools.exec_command({})", json!({ "cmd": command }))),
            Some(Call::Write { path, content }) => script(format!(
                "tools.apply_patch({})",
                json!(format!("*** Begin Patch\n*** Add File: {path}\n+{content}*** End Patch\n"))
            )),
            Some(Call::Named { name, input }) => json!([named_call(message.id, name, input)]),
            None if message.text.is_empty() => json!([]),
            None => json!([{
                "id": "msg_stub", "type": "message", "role": "assistant", "status": "completed",
                "content": [{ "type": "output_text", "text": message.text, "annotations": [] }],
            }]),
        };
        let incomplete = match message.ending {
            Ending::Length => Some(json!({ "reason": "max_output_tokens" })),
            Ending::Refusal => Some(json!({ "reason": "content_filter" })),
            _ => None,
        };
        json!({
            "id": format!("resp_stub{}", message.id), "object": "response", "created_at": 0, "model": model, "output": output,
            "status": if incomplete.is_some() { "incomplete" } else { "completed" }, "incomplete_details": incomplete,
            "parallel_tool_calls": false, "tool_choice": "auto", "tools": [],
            "usage": {
                "input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS, "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
                "input_tokens_details": { "cached_tokens": CACHED_TOKENS },
                "output_tokens_details": { "reasoning_tokens": REASONING_TOKENS },
            },
        })
    }
}

/// A tool that takes text is a custom one. The others are functions, named `NAMESPACE.NAME` if they have a namespace.
fn named_call(id: u64, name: &str, input: &Value) -> Value {
    let call_id = format!("call_stub{id}");
    if input.is_string() {
        return json!({ "type": "custom_tool_call", "call_id": call_id, "name": name, "input": input });
    }
    let mut call = json!({ "type": "function_call", "call_id": call_id, "name": name, "arguments": input.to_string() });
    if let Some((namespace, name)) = name.split_once('.') {
        call["namespace"] = namespace.into();
        call["name"] = name.into();
    }
    call
}
