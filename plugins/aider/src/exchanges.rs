//! Aider's log of its exchanges with the model, where a reply stands apart from Aider's own notes.

use launcher_sdk::questions;

pub const FILE_NAME: &str = "aider-exchanges.log";
const REQUEST: &str = "\nTO LLM ";
const RESPONSE: &str = "\nLLM RESPONSE ";

/// The latest reply in the log, without its thinking if the output showed any.
pub fn last_reply(path: &str, has_thinking: bool) -> Option<String> {
    let log = questions::read_file(path, u32::MAX).ok()?;
    let log = String::from_utf8_lossy(&log).replace("\r\n", "\n");
    let (request, rest) = log.rsplit_once(RESPONSE)?;
    let response = rest.split(REQUEST).next()?;
    // After a token limit, the request ends with the reply so far, for the model to go on from.
    let last_message = request.rsplit_once("\n-------\n").map_or("", |(_, message)| message);
    let reply = assistant_text(last_message) + &assistant_text(response);
    let answer = if has_thinking { without_thinking(&reply) } else { &reply };
    Some(answer.trim_matches('\n').to_owned())
}

/// Thinking is in a tag of Aider's own, or in one that the model's settings name, such as `<think>`.
fn without_thinking(reply: &str) -> &str {
    let Some((tag, rest)) = reply.trim_start().strip_prefix('<').and_then(|rest| rest.split_once('>')) else {
        return reply;
    };
    rest.split_once(&format!("</{tag}>")).map_or("", |(_, answer)| answer)
}

fn assistant_text(message: &str) -> String {
    message.lines().filter_map(|line| line.strip_prefix("ASSISTANT ")).collect::<Vec<_>>().join("\n")
}
