//! An adapter for a chat API that streams server-sent events.

use launcher_sdk::api_adapter::{ApiAdapter, Post, Request};
use launcher_sdk::classifier::ApiErrors;
use launcher_sdk::json::{self, text};
use launcher_sdk::{Actions, Pair, Refusal, Speaker, Subject, VendorError};
use serde_json::{Value, json};

launcher_sdk::export!(api_adapter: Chat, classifier: ApiErrors);

struct Chat;

impl ApiAdapter for Chat {
    fn start(request: Request) -> Result<(Self, Post), Refusal> {
        if request.effort.is_some() {
            return Err(Refusal::new(Subject::Effort, "this API has no efforts", "leave out --effort"));
        }
        let system = request.system_prompt.iter().map(|prompt| json!({ "role": "system", "content": prompt }));
        let said = request.messages.iter().map(|message| {
            let role = if message.speaker == Speaker::User { "user" } else { "assistant" };
            json!({ "role": role, "content": message.text })
        });
        let messages: Vec<Value> = system.chain(said).collect();
        let body = json!({ "model": request.model, "messages": messages, "max_tokens": request.max_tokens, "stream": true });
        Ok((Self, Post::json(&request, "/chat/completions", body, Pair::new("authorization", "Bearer "))?))
    }

    fn event(&mut self, data: &str, out: &mut Actions) {
        let event = json::value(data);
        match Self::error(&event) {
            Some(error) => out.failed(error),
            None if data == "[DONE]" => out.completed(),
            None => out.text(text(&event["choices"][0]["delta"]["content"])),
        }
    }

    fn document(&mut self, reply: &Value, out: &mut Actions) {
        out.text(text(&reply["choices"][0]["message"]["content"]));
        out.completed();
    }

    fn error(body: &Value) -> Option<VendorError> {
        body["error"]["message"].as_str().map(VendorError::new)
    }
}
