//! The keeper's connections. Each is a task, so that none can hold up the agent.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, ReadHalf, WriteHalf};
use tokio::sync::{mpsc, oneshot};

use crate::process::local::{Connection, Listener};
use crate::session::protocol::{self, Input, Reply, Request, frame};
use crate::terminal::{Model, Size};

/// Room for the longest prompt, were every character escaped.
const MAX_REQUEST_BYTES: u64 = 16 << 20;
/// A client that is this many reads behind gets a fresh screen in place of the rest.
const BACKLOG_FRAMES: usize = 256;

pub enum Message {
    Request(Request, oneshot::Sender<Reply>),
    Attached(Viewer),
    Input(u64, Input),
    /// A viewer has caught up after falling behind.
    CaughtUp(u64),
    /// A client has left, so what it waited for no longer matters.
    Left(u64),
}

/// An attached client.
pub struct Viewer {
    pub id: u64,
    pub size: Option<Size>,
    pub read_only: bool,
    frames: mpsc::Sender<Vec<u8>>,
    behind: Arc<AtomicBool>,
}

impl Viewer {
    pub fn show(&self, frame: &[u8]) {
        if !self.behind.load(Ordering::Relaxed) && self.frames.try_send(frame.to_vec()).is_err() {
            self.behind.store(true, Ordering::Relaxed);
        }
    }

    pub fn redraw(&self, model: &Model) {
        let (columns, rows) = model.size();
        self.behind.store(false, Ordering::Relaxed);
        self.show(&frame::new(frame::REDRAW, &[&columns.to_be_bytes(), &rows.to_be_bytes(), model.dump().as_bytes()]));
    }
}

pub async fn accept(mut listener: Listener, messages: mpsc::Sender<Message>) {
    for id in 0.. {
        let (connection, messages) = (listener.accept().await, messages.clone());
        tokio::spawn(async move {
            serve(id, connection, &messages).await;
            messages.send(Message::Left(id)).await.ok()
        });
    }
}

type Reader = BufReader<ReadHalf<Connection>>;

async fn next<T: serde::de::DeserializeOwned>(reader: &mut Reader) -> Option<T> {
    let mut line = Vec::new();
    reader.take(MAX_REQUEST_BYTES).read_until(b'\n', &mut line).await.ok()?;
    serde_json::from_slice(&line).ok()
}

async fn serve(id: u64, connection: Connection, messages: &mpsc::Sender<Message>) -> Option<()> {
    let (reader, mut writer) = tokio::io::split(connection);
    let mut reader = BufReader::new(reader);
    loop {
        let (request, (answer, answered)) = (next(&mut reader).await?, oneshot::channel());
        if let Request::Attach { size, read_only } = request {
            let ((frames, backlog), behind) = (mpsc::channel(BACKLOG_FRAMES), Arc::<AtomicBool>::default());
            messages
                .send(Message::Attached(Viewer { id, size, read_only, frames, behind: behind.clone() }))
                .await
                .ok()?;
            return tokio::select! {
                ended = pass_input(id, reader, messages) => ended,
                ended = pass_output(id, writer, backlog, &behind, messages) => ended,
            };
        }
        messages.send(Message::Request(request, answer)).await.ok()?;
        tokio::select! {
            reply = answered => writer.write_all(&protocol::line(&reply.ok()?)).await.ok()?,
            // A client says nothing while it waits, unless it leaves.
            _ = reader.fill_buf() => return None,
        }
    }
}

async fn pass_input(id: u64, mut reader: Reader, messages: &mpsc::Sender<Message>) -> Option<()> {
    loop {
        messages.send(Message::Input(id, next(&mut reader).await?)).await.ok()?;
    }
}

async fn pass_output(
    id: u64,
    mut writer: WriteHalf<Connection>,
    mut backlog: mpsc::Receiver<Vec<u8>>,
    behind: &AtomicBool,
    messages: &mpsc::Sender<Message>,
) -> Option<()> {
    loop {
        writer.write_all(&backlog.recv().await?).await.ok()?;
        if behind.load(Ordering::Relaxed) {
            while backlog.try_recv().is_ok() {}
            messages.send(Message::CaughtUp(id)).await.ok()?;
        }
    }
}
