//! The recorded screens of the real agents.

use crate::support::*;

#[test]
fn no_draft_or_dialog_is_writable_and_nearly_every_verdict_is_exact() {
    let (home, mut count, mut inexact) = (Home::new(), 0, Vec::new());
    for vendor in ["claude", "codex", "gemini", "opencode", "aider"] {
        let folder = repository().join(format!("plugins/{vendor}/cases/screens"));
        for case in json_lines(&std::fs::read_to_string(folder.join("index.jsonl")).unwrap()) {
            let (file, size) =
                (folder.join(case["file"].as_str().unwrap()), format!("{}x{}", case["cols"], case["rows"]));
            let look = home
                .run(&["explain", "--vendor", vendor, "--screen", file.to_str().unwrap(), "--size", &size, "--json"])
                .exits(0)
                .json();
            let writable = |it: &serde_json::Value| it["state"] == "idle" && it["input_box"] == "empty";
            // An empty box in shell mode would run a prompt as a command.
            assert!(
                !writable(&look) || writable(&case) && !case["file"].to_string().contains("shell"),
                "{vendor} {case}: {look}"
            );
            assert_eq!(look["input_box_text_chars"].is_u64(), look["input_box"] == "staged");
            count += 1;
            if look["state"] != case["state"] || look["input_box"] != case["input_box"] {
                inexact.push(format!("{vendor} {case}: {look}"));
            }
        }
    }
    assert!(count >= 140 && inexact.len() * 100 <= count * 3, "{} of {count}:\n{}", inexact.len(), inexact.join("\n"));
}
