//! The fixed checker of the `implementation` recipe. It evaluates data, and runs nothing.

use serde_json::{Value, json};

const EXPECTED: [(f64, Option<f64>); 5] =
    [(1.0, Some(1000.0)), (2.0, Some(2000.0)), (6.0, Some(30_000.0)), (0.0, None), (1.5, None)];

/// Returns each attempt's delay, or the first that is wrong.
pub fn check_retry_delays(inputs: &Value) -> Result<Value, String> {
    let number = |key: &str| inputs["proposal"]["config"][key].as_f64().ok_or(format!("the candidate has no {key}"));
    let [first, base, factor, max] =
        [number("firstAttempt")?, number("baseDelayMs")?, number("factor")?, number("maxDelayMs")?];
    let words = |delay: Option<f64>| delay.map_or("invalid".into(), |delay| format!("{delay} ms"));
    let case = |&(attempt, expected): &(f64, Option<f64>)| {
        let delay = (attempt.fract() == 0.0 && attempt >= first).then(|| max.min(base * factor.powf(attempt - first)));
        let line = format!("attempt {attempt} is {}", words(delay));
        if delay == expected { Ok(line) } else { Err(format!("{line}, and should be {}", words(expected))) }
    };
    Ok(json!({ "passed": true, "cases": EXPECTED.iter().map(case).collect::<Result<Vec<_>, _>>()? }))
}
