//! A person's terminal on a session.

use std::io::{self, IsTerminal, Write};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::mpsc;

use super::client::Session;
use super::protocol::{self, Input, Request, frame};
use crate::error::{Context, Error, Result};
use crate::files;
use crate::process::{Waiter, local};
use crate::terminal::keys::{Key, Scanner};
use crate::terminal::{self, Model, RawMode, Resizes};

/// Shows the session until the detach key, a signal or its end. Returns why it ended, if it did.
pub fn attach(session: &Session, read_only: bool, detach_key: &str) -> Result<Option<String>> {
    let detach = terminal::encode_key(detach_key, false)
        .and_then(|bytes| Scanner::default().scan(bytes.as_bytes()).first().map(|(key, _)| *key));
    let detach = detach.filter(|key| matches!(key, Key::Control(_)));
    let detach = detach
        .ok_or_else(|| Error::refused("the detach key has to be a control key").hint("write it like C-] or C-q"))?;
    if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        return Err(
            Error::refused("attach needs a terminal").hint("a script can use `launcher read` and `launcher keys`")
        );
    }
    let (mut waiter, mut stdout) = (Waiter::new()?, files::raw_stdout());
    let socket = session.socket().map_err(|look| session.trouble(Some(look)))?;
    let connection = waiter.finish(local::connect_without_blocking(&socket)).map_err(|_| session.trouble(None))?;
    let _raw_mode = RawMode::enter().or_fail("cannot use the terminal")?;
    // It follows what the real terminal was told, and so knows what to undo.
    let mut shown = None::<Model>;
    let ended = waiter.wait(async {
        let (mut reader, mut writer) = tokio::io::split(connection);
        let (mut resizes, (inputs, mut unsent)) = (Resizes::watch()?, mpsc::channel(64));
        writer.write_all(&protocol::line(&Request::Attach { size: terminal::own_size(), read_only })).await?;
        let output = async {
            loop {
                let (kind, length) = (reader.read_u8().await?, reader.read_u32().await?);
                let mut content = vec![0; length as usize];
                reader.read_exact(&mut content).await?;
                if let (frame::REDRAW, &[a, b, c, d, ..]) = (kind, &content[..]) {
                    let earlier = shown.replace(Model::new((u16::from_be_bytes([a, b]), u16::from_be_bytes([c, d]))));
                    stdout.write_all(earlier.map(|model| model.undo()).unwrap_or_default().as_bytes())?;
                    content.drain(..4);
                }
                shown.iter_mut().for_each(|model| drop(model.feed(&content)));
                stdout.write_all(&content)?;
            }
        };
        let keys = async {
            let (mut keyboard, mut scanner) = (terminal::keyboard(), Scanner::default());
            while let Some(bytes) = keyboard.recv().await {
                let keys = scanner.scan(&bytes);
                let before: Vec<u8> = keys
                    .iter()
                    .take_while(|(key, _)| *key != detach)
                    .flat_map(|(_, bytes)| bytes.iter().copied())
                    .collect();
                let detaches = before.len() < bytes.len();
                let _ = inputs.send(Some(Input::Keys(before))).await;
                if detaches {
                    break;
                }
            }
            let _ = inputs.send(None).await;
            std::future::pending().await
        };
        let input = async {
            loop {
                let input = tokio::select! {
                    input = unsent.recv() => input.flatten(),
                    size = resizes.next() => Some(Input::Resize(size)),
                };
                let Some(input) = input else { return Ok(()) };
                writer.write_all(&protocol::line(&input)).await?;
            }
        };
        tokio::select! {
            result = output => result,
            result = input => result,
            () = keys => io::Result::Ok(()),
        }
    });
    if let Some(model) = shown {
        let _ = stdout.write_all((model.undo() + &model.leave()).as_bytes());
    }
    Ok(matches!(ended, Ok(Err(_))).then(|| session.death().evidence.join("; ")))
}
