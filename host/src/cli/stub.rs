//! `launcher stub`.

use std::path::PathBuf;

use clap::Args;

use super::options::Common;
use crate::error::Result;
use crate::process::Waiter;
use crate::stub::Stub;

#[derive(Args)]
#[command(
    after_help = "It prints its URL and serves until stopped. A word such as stub:401 in a prompt picks the reply.\n\nExample:\n  launcher stub --port 8787"
)]
pub struct Arguments {
    /// The port on 127.0.0.1 [default: any free one]
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,
    /// Append each request's path and body to this file
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
}

pub fn run(arguments: Arguments, common: &Common) -> Result<u8> {
    let mut waiter = Waiter::new()?;
    let stub = Stub::start(arguments.port, arguments.record.as_deref())?;
    common.show(&serde_json::json!({ "url": stub.url }), &stub.url)?;
    let _ = waiter.wait(std::future::pending::<()>());
    Ok(0)
}
