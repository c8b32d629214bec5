//! A small HTTP server that listens on loopback alone.

use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use http_body_util::{BodyExt, Limited, StreamBody};
use hyper::body::{Bytes, Frame, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use tokio::sync::oneshot;

const MAX_REQUEST_BYTES: usize = 128 << 20;

/// A part of a response's body.
pub enum Piece {
    Bytes(String),
    Pause(Duration),
    /// The connection is cut.
    Drop,
}

pub struct Reply {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: Vec<Piece>,
}

/// Serves until it is dropped.
pub struct Server {
    pub port: u16,
    _running: oneshot::Sender<()>,
}

impl Server {
    /// `answer` is given each request's path and body.
    pub fn start(port: u16, answer: impl Fn(&str, &[u8]) -> Reply + Send + Sync + 'static) -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = runtime.block_on(tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port)))?;
        let (port, answer, (running, stopped)) = (listener.local_addr()?.port(), Arc::new(answer), oneshot::channel());
        runtime.spawn(async move {
            while let Ok((connection, _)) = listener.accept().await {
                let _ = connection.set_nodelay(true);
                let answer = answer.clone();
                let service = service_fn(move |request| respond(request, answer.clone()));
                tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(connection), service));
            }
        });
        thread::spawn(move || runtime.block_on(stopped));
        Ok(Self { port, _running: running })
    }
}

async fn respond(
    request: Request<Incoming>,
    answer: Arc<impl Fn(&str, &[u8]) -> Reply>,
) -> io::Result<Response<impl hyper::body::Body<Data = Bytes, Error = io::Error>>> {
    let (head, body) = request.into_parts();
    let body = Limited::new(body, MAX_REQUEST_BYTES).collect().await.map_err(io::Error::other)?.to_bytes();
    let reply = answer(head.uri.path(), &body);
    let frames = stream::iter(reply.body).then(|piece| async {
        match piece {
            Piece::Bytes(text) => return Ok(Frame::data(Bytes::from(text))),
            Piece::Pause(pause) => tokio::time::sleep(pause).await,
            Piece::Drop => {
                // What came before is sent only once the body has had to wait.
                tokio::time::sleep(Duration::from_millis(20)).await;
                return Err(io::ErrorKind::ConnectionAborted.into());
            }
        }
        Ok(Frame::data(Bytes::new()))
    });
    let response =
        reply.headers.into_iter().fold(Response::builder(), |response, (name, value)| response.header(name, value));
    response.status(reply.status).body(StreamBody::new(frames)).map_err(io::Error::other)
}
