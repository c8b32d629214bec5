//! Says what a program's errors mean. It never sees the answer.

use launcher_sdk::VendorError;
use launcher_sdk::classifier::{Class, Classifier, Verdict};

launcher_sdk::export!(classifier: Errors);

struct Errors;

impl Classifier for Errors {
    /// An error that the adapter reported.
    fn error(error: &VendorError) -> Verdict {
        Verdict::on(error, Class::of_api_error(error))
    }

    /// A line of stderr, when the program ended without reporting one.
    fn stderr(line: &str) -> Option<Verdict> {
        line.starts_with("error: slow down").then(|| Verdict::new(Class::RateLimit, line))
    }
}
