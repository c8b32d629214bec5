//! The network. Only this folder opens a connection.

mod client;
mod server;

pub use client::{Client, Failure, Post, Url, is_loopback, parse_url};
pub use server::{Piece, Reply, Server};
