//! Model APIs, the REPL and ACP.

use std::io::{BufReader, Write};
use std::net::TcpListener;
use std::time::Instant;

use serde_json::json;

use crate::measure::{Target::*, commands, compare, limit, median_ms};
use crate::support::*;

/// A server that costs next to nothing, so that the clients are what is timed. Each delta is an HTTP chunk of its own.
fn serve(deltas: usize) -> String {
    let mut rng = fastrand::Rng::with_seed(2);
    let chunk = |choice| {
        json!({ "id": "c", "object": "chat.completion.chunk", "created": 0, "model": "m", "choices": [choice] })
            .to_string()
    };
    let texts = (0..deltas).map(|_| chunk(json!({ "index": 0, "delta": { "content": crate::inputs::words(&mut rng, 1..2) + " " }, "finish_reason": null })));
    let events = texts.chain([chunk(json!({ "index": 0, "delta": {}, "finish_reason": "stop" })), "[DONE]".into()]);
    let body: String = events.map(|data| format!("{:x}\r\ndata: {data}\n\n\r\n", data.len() + 8)).collect();
    let response = format!(
        "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n{body}0\r\n\r\n"
    );
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut connection in listener.incoming().flatten().map(BufReader::new) {
            read_request(&mut connection);
            let _ = connection.get_mut().write_all(response.as_bytes());
        }
    });
    url
}

const INSTANT_ACP_AGENT: &str = r#"while read -r line; do
  id=${line#*\"id\":}; id=${id%%[,\}]*}
  case $line in
    *'"initialize"'*) result='{"protocolVersion":1,"agentCapabilities":{}}' ;;
    *'"session/new"'*) result='{"sessionId":"s"}' ;;
    *'"session/prompt"'*) result='{"stopReason":"end_turn"}'
      echo '{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"ok"}}}}' ;;
    *) continue ;;
  esac
  echo "{\"jsonrpc\":\"2.0\",\"id\":$id,\"result\":$result}"
done"#;

pub fn run() {
    let home = Home::new();
    for (deltas, runs, target) in [(5, 100, 1.5), (50_000, 9, 8.0)] {
        let url = serve(deltas);
        let client = format!(
            "model: local:m\nclients:\n- type: openai-compatible\n  name: local\n  api_base: {url}\n  models:\n  - name: m\n"
        );
        home.write(".config/aichat/config.yaml", client);
        let mut ours = home.command(&["api", "--provider", "openai", "--base-url", &url, "--prompt", "hi", "--stream"]);
        let samples = commands(runs, &mut ours, home.program("aichat").arg("hi"));
        assert_eq!(samples.0.output_bytes, samples.1.output_bytes, "both print the same answer");
        compare(&format!("API, {deltas} deltas"), "aichat", samples, Faster(target));
    }

    home.agent("instant", INSTANT_ACP_AGENT, "adapter = 'acp'");
    let agent = format!("sh {}", home.path("instant.sh").display());
    let samples =
        commands(9, &mut home.cli("instant", "hi", &[]), home.program("acpx").args(["--agent", &agent, "exec", "hi"]));
    compare("One ACP turn, instant agent", "acpx", samples, Faster(100.0));

    // The agent ends its turn when it can read the FIFO, and lingers afterwards as real ones do.
    home.agent("claude", r#"cat go; echo '{"type":"result","result":"ok"}'; sleep 0.2"#, "");
    home.program("mkfifo").arg("go").finish().success();
    let mut terminal = Terminal::run(&home.command(&["session", "--cli", "claude"]));
    terminal.expect("claude> ");
    let back = median_ms(9, || {
        terminal.press("hi\r");
        home.write("work/go", "");
        let ended = Instant::now();
        terminal.expect("ok\r\n").expect("claude> ");
        ended.elapsed()
    });
    limit("REPL: from the vendor's end event to the prompt", back, 50.0, "ms");
}
