//! A classifier whose rules are in the profile: `settings.rules`, of which the first that matches decides.

mod rules;

use launcher_sdk::classifier::{Class, Classifier, Evidence, Stage, Verdict};
use launcher_sdk::{ExitStatus, VendorError};

launcher_sdk::export!(classifier: Patterns);

struct Patterns;

impl Classifier for Patterns {
    fn error(error: &VendorError) -> Verdict {
        Verdict::on(error, Class::Unknown)
    }

    fn classify(evidence: &Evidence) -> Option<Verdict> {
        let exited_cleanly = evidence.stage == Stage::Unfinished && evidence.exit == Some(ExitStatus::Code(0));
        rules::verdict(evidence).or_else(|| exited_cleanly.then(|| Verdict::new(Class::Ok, "")))
    }
}
