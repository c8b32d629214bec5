//! Times commands side by side, and prints the table.

use std::io::Read;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

#[derive(Clone, Copy)]
pub struct Sample {
    pub time: Duration,
    /// The largest resident size of the process or any descendant that it waited for.
    pub peak_mb: f64,
    pub output_bytes: usize,
}

impl From<Duration> for Sample {
    fn from(time: Duration) -> Self {
        Self { time, peak_mb: 0.0, output_bytes: 0 }
    }
}

/// The median time of some runs, in milliseconds.
pub fn median_ms(runs: usize, mut run: impl FnMut() -> Duration) -> f64 {
    median((0..runs).map(|_| run().into()).collect()).time.as_secs_f64() * 1000.0
}

/// Runs a command to its end, with its output going to a pipe that we drain.
#[allow(clippy::zombie_processes, reason = "wait4 reaps it, and gives its peak memory")]
pub fn once(command: &mut Command) -> Sample {
    let (mut buffer, mut output_bytes) = ([0; 64 << 10], 0);
    let started = Instant::now();
    let mut child = command.stderr(Stdio::null()).spawn().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    while let length @ 1.. = child.stdout.as_mut().unwrap().read(&mut buffer).unwrap() {
        output_bytes += length;
    }
    // SAFETY: zeroes are a valid `rusage`, and both pointers are to live values.
    let (mut status, mut usage) = (0, unsafe { std::mem::zeroed() });
    unsafe { libc::wait4(child.id() as i32, &mut status, 0, &mut usage) };
    assert_eq!(status, 0, "{command:?} failed");
    Sample { time: started.elapsed(), peak_mb: usage.ru_maxrss as f64 / 1024.0, output_bytes }
}

/// The median of each, taking turns after a warm-up, so that drift touches both alike.
pub fn side_by_side(
    runs: usize,
    mut ours: impl FnMut() -> Sample,
    mut peer: impl FnMut() -> Sample,
) -> (Sample, Sample) {
    let (ours, peer) = (0..=runs).map(|_| (ours(), peer())).skip(1).unzip();
    (median(ours), median(peer))
}

pub fn commands(runs: usize, ours: &mut Command, peer: &mut Command) -> (Sample, Sample) {
    side_by_side(runs, || once(ours), || once(peer))
}

pub fn median(mut samples: Vec<Sample>) -> Sample {
    samples.sort_by_key(|sample| sample.time);
    Sample { peak_mb: samples.iter().map(|sample| sample.peak_mb).fold(0.0, f64::max), ..samples[samples.len() / 2] }
}

pub enum Target {
    /// At most this many times the peer's time.
    Within(f64),
    /// At least this many times as fast as the peer.
    Faster(f64),
    /// The ratio is only shown.
    Unset,
}

pub fn heading() {
    println!("| Path | Ours | Peak | Peer | Ratio | Target |\n|---|---|---|---|---|---|");
}

pub fn milliseconds(time: Duration) -> String {
    let time = time.as_secs_f64() * 1000.0;
    format!("{time:.*} ms", if time < 10.0 { 2 } else { 0 })
}

fn verdict(met: bool) -> &'static str {
    if met { "met" } else { "MISSED" }
}

pub fn compare(path: &str, peer_name: &str, (ours, peer): (Sample, Sample), target: Target) {
    let ratio = ours.time.div_duration_f64(peer.time);
    let (ratio, target) = match target {
        Target::Within(most) => {
            (format!("{ratio:.2}x its time"), format!("at most {most}x: {}", verdict(ratio <= most)))
        }
        Target::Faster(least) => {
            (format!("{:.1}x as fast", 1.0 / ratio), format!("at least {least}x: {}", verdict(1.0 / ratio >= least)))
        }
        Target::Unset => (format!("{ratio:.2}x its time"), String::new()),
    };
    let peak = if ours.peak_mb > 0.0 { format!("{:.0} MB", ours.peak_mb) } else { String::new() };
    println!(
        "| {path} | {} | {peak} | {peer_name} {} | {ratio} | {target} |",
        milliseconds(ours.time),
        milliseconds(peer.time)
    );
}

/// A figure that has a limit and no peer.
pub fn limit(path: &str, value: f64, most: f64, unit: &str) {
    println!("| {path} | {value:.2} {unit} | | | | at most {most} {unit}: {} |", verdict(value <= most));
}
