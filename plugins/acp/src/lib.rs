//! Any agent that speaks version 1 of the Agent Client Protocol: JSON-RPC on stdin and stdout.

mod client;
#[path = "../../opencode/src/configuration.rs"]
mod opencode;
mod setup;
mod tools;

use launcher_sdk::VendorError;
use launcher_sdk::classifier::{Class, Classifier, Verdict};

launcher_sdk::export!(cli_adapter: client::Client, classifier: Errors);

/// The adapter's codes for what the agent cannot do as asked.
const UNSUPPORTED: &str = "unsupported";
const NO_SUCH_MODEL: &str = "model_not_found";
const UNASKED: &str = "acted_unasked";

struct Errors;

impl Classifier for Errors {
    fn error(error: &VendorError) -> Verdict {
        let class = match error.code.as_deref().unwrap_or_default() {
            "-32000" => Class::Auth,
            UNASKED => Class::Denied,
            UNSUPPORTED | "-32600" | "-32601" | "-32602" | "-32002" => Class::BadInvocation,
            _ => Class::of_api_error(error),
        };
        Verdict::on(error, class)
    }
}
