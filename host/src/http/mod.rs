//! The network. Only this folder opens a connection.

mod client;
mod download;
mod server;

pub use client::{Client, Failure, Post, Url, is_loopback, parse_url};
pub use download::download;
pub use server::{Piece, Reply, Server};
