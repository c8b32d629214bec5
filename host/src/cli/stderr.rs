//! Writes to stderr on a thread of its own, so that a stalled reader holds nothing up.

use std::io::{self, Write};
use std::sync::{Condvar, Mutex, MutexGuard, Once, PoisonError};
use std::thread;
use std::time::Duration;

/// How long a message is waited for, which keeps it in order with stdout.
const MESSAGE_PATIENCE: Duration = Duration::from_millis(100);
/// How long the reader may take for each piece at our exit.
const EXIT_PATIENCE: Duration = Duration::from_secs(1);
const MAX_QUEUED_BYTES: usize = 8 << 20;
/// Small, so that a slow reader is told from a stalled one.
const PIECE_BYTES: usize = 4096;

struct Queue {
    text: String,
    /// Queued, or being written.
    unwritten_bytes: usize,
    dropped_messages: u64,
}

static QUEUE: Mutex<Queue> = Mutex::new(Queue { text: String::new(), unwritten_bytes: 0, dropped_messages: 0 });
static CHANGED: Condvar = Condvar::new();

fn queue() -> MutexGuard<'static, Queue> {
    QUEUE.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn write(message: &str) {
    static WRITER: Once = Once::new();
    WRITER.call_once(|| drop(thread::spawn(write_queued)));
    let mut queue = queue();
    if queue.unwritten_bytes > MAX_QUEUED_BYTES {
        queue.dropped_messages += 1;
        return;
    }
    let is_behind = queue.unwritten_bytes > 0;
    let gap = match std::mem::take(&mut queue.dropped_messages) {
        0 => String::new(),
        count => format!("launcher: {count} messages are missing here, since stderr was not being read\n"),
    };
    queue.text.extend([&gap, message]);
    queue.unwritten_bytes += gap.len() + message.len();
    CHANGED.notify_all();
    if !is_behind {
        drop(CHANGED.wait_timeout_while(queue, MESSAGE_PATIENCE, |queue| queue.unwritten_bytes > 0));
    }
}

/// Waits until all is written, or the reader has stopped taking it.
pub fn finish() {
    loop {
        let queue = queue();
        let before = queue.unwritten_bytes;
        let is_stuck = |queue: &mut Queue| queue.unwritten_bytes == before;
        if before == 0
            || CHANGED.wait_timeout_while(queue, EXIT_PATIENCE, is_stuck).is_ok_and(|(_, wait)| wait.timed_out())
        {
            return;
        }
    }
}

fn write_queued() {
    loop {
        let Ok(mut waiting) = CHANGED.wait_while(queue(), |queue| queue.text.is_empty()) else { return };
        let text = std::mem::take(&mut waiting.text);
        drop(waiting);
        for piece in text.as_bytes().chunks(PIECE_BYTES) {
            // With nowhere to report to, there is nothing to do about a failed write.
            let _ = io::stderr().write_all(piece);
            queue().unwritten_bytes -= piece.len();
            CHANGED.notify_all();
        }
    }
}
