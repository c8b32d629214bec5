//! The network. Only this folder opens a connection.

mod server;

pub use server::{Piece, Reply, Server};
