//! The figures that Aider prints after a reply: `Tokens: 2.4k sent, 80 received. Cost: $0.01 message, $0.03 session.`

use launcher_sdk::cli_adapter::Request;
use launcher_sdk::{Actions, Event, Usage};

const ESTIMATED: &str =
    "thinking and the provider's own counts: Aider estimates a streamed reply (see its --no-stream)";
const ROUNDED: &str = "what Aider rounds off";
const SUMMARIES: &str = "any request that summarised the earlier turns";

#[derive(Default)]
pub struct Totals {
    input: u64,
    output: u64,
    cached: Option<u64>,
    streams: bool,
    may_summarise: bool,
}

pub fn is_token_count(line: &str) -> bool {
    line.starts_with("Tokens: ") && line.contains(" sent, ") && line.contains(" received.")
}

impl Totals {
    pub fn new(request: &Request) -> Self {
        Self {
            streams: request.own_flag(&["--no-stream"]).is_none(),
            may_summarise: !request.history.is_empty(),
            ..Self::default()
        }
    }

    pub fn add_tokens(&mut self, line: &str, out: &mut Actions) {
        let counts = line.trim_start_matches("Tokens: ").split(". ").next().unwrap_or_default().trim_end_matches('.');
        for (number, kind) in counts.split(", ").filter_map(|count| count.split_once(' ')) {
            let tokens = match number.strip_suffix('k') {
                Some(thousands) => {
                    self.note_rounding(out);
                    ((thousands.parse::<f32>().unwrap_or(0.0) * 10.0).round() as u32).saturating_mul(100)
                }
                None => number.parse().unwrap_or(0),
            };
            match kind {
                "sent" => self.input += u64::from(tokens),
                "received" => self.output += u64::from(tokens),
                "cache hit" => *self.cached.get_or_insert(0) += u64::from(tokens),
                _ => {}
            }
        }
        out.emit(Event::Usage(Usage {
            input_tokens: self.input,
            output_tokens: self.output,
            cached_input_tokens: self.cached,
            reasoning_tokens: None,
        }));
        if self.streams {
            out.usage_leaves_out(ESTIMATED);
        }
        if self.may_summarise {
            out.usage_leaves_out(SUMMARIES);
        }
    }

    /// Takes the cost of all requests so far, if the line has it.
    pub fn read_cost(&self, line: &str, out: &mut Actions) {
        let Some((_, dollars)) = line.strip_suffix(" session.").and_then(|rest| rest.rsplit_once('$')) else { return };
        let Ok(cost) = dollars.parse::<f32>() else { return };
        out.emit(Event::Cost((f64::from(cost) * 1e6).round() / 1e6));
        self.note_rounding(out);
    }

    fn note_rounding(&self, out: &mut Actions) {
        // Of an estimate, that goes without saying.
        if !self.streams {
            out.usage_leaves_out(ROUNDED);
        }
    }
}
