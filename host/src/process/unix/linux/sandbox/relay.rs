//! Serves the commands' network from outside: it carries connections to allowed hosts, and notes the names it refuses.

use std::collections::BTreeSet;
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream, UdpSocket};
use std::thread;

use hyper_util::client::proxy::matcher::Matcher;

use super::network::Listeners;
use crate::process::{AllowedHost, Blocked, Sandbox};

const MAX_NOTED_NAMES: usize = 100;
const MAX_PROXY_REPLY_BYTES: usize = 16 << 10;
const DNS_HEADER_BYTES: usize = 12;

/// Its threads end with the process.
pub fn serve(Listeners { name_server, hosts }: Listeners, sandbox: &Sandbox) {
    let sandbox = sandbox.clone();
    thread::spawn(move || refuse_names(&name_server, &sandbox));
    for (listener, host) in hosts {
        thread::spawn(move || accept(&listener, &host));
    }
}

fn accept(listener: &TcpListener, host: &str) {
    thread::scope(|scope| {
        for inside in listener.incoming().map_while(Result::ok) {
            // A connection that cannot be carried is closed, which is all that its program can be told.
            let _ = thread::Builder::new().spawn_scoped(scope, move || carry(&inside, host));
        }
    });
}

fn carry(inside: &TcpStream, host: &str) -> io::Result<()> {
    let outside = connect(host, inside.local_addr()?.port())?;
    let pass = |mut from: &TcpStream, mut to: &TcpStream| {
        let _ = to.set_nodelay(true);
        let copied = io::copy(&mut from, &mut to);
        let _ = to.shutdown(if copied.is_ok() { Shutdown::Write } else { Shutdown::Both });
    };
    thread::scope(|scope| {
        thread::Builder::new().spawn_scoped(scope, || pass(inside, &outside)).map(|_| pass(&outside, inside))
    })
}

/// Goes through the user's HTTP proxy, where the command itself would have.
fn connect(host: &str, port: u16) -> io::Result<TcpStream> {
    let scheme = if port == 80 { "http" } else { "https" };
    let target = format!("{scheme}://{host}:{port}").parse().map_err(io::Error::other)?;
    let is_local = AllowedHost { name: host.into(), port: None }.is_loopback();
    let Some(proxy) = Matcher::from_env().intercept(&target).filter(|_| !is_local) else {
        return TcpStream::connect((host, port));
    };
    let mut tunnel =
        TcpStream::connect((proxy.uri().host().unwrap_or_default(), proxy.uri().port_u16().unwrap_or(80)))?;
    let login = proxy.basic_auth().and_then(|value| value.to_str().ok());
    let login = login.map(|value| format!("Proxy-Authorization: {value}\r\n")).unwrap_or_default();
    tunnel.write_all(format!("CONNECT {host}:{port} HTTP/1.1\r\nHost: {host}:{port}\r\n{login}\r\n").as_bytes())?;
    // By the byte, since what follows the head is the server's.
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") && head.len() < MAX_PROXY_REPLY_BYTES {
        let mut byte = [0];
        tunnel.read_exact(&mut byte)?;
        head.extend(byte);
    }
    let status = head.split(|&byte| byte == b' ').nth(1);
    if status.is_some_and(|status| status.starts_with(b"2")) {
        Ok(tunnel)
    } else {
        Err(io::ErrorKind::ConnectionRefused.into())
    }
}

/// Answers that no name exists. The allowed ones are in `/etc/hosts`.
fn refuse_names(socket: &UdpSocket, sandbox: &Sandbox) {
    let allowed = || sandbox.commands.iter().flat_map(|commands| &commands.hosts);
    let mut noted = BTreeSet::new();
    let mut packet = [0; 512];
    while let Ok((length, asker)) = socket.recv_from(&mut packet) {
        let Some(Question { name, wants_address, end }) = Question::of(&packet[..length]) else { continue };
        let is_new = wants_address && noted.len() < MAX_NOTED_NAMES && noted.insert(name.clone());
        if is_new && name.parse::<AllowedHost>().is_ok() && allowed().all(|host| host.name != name) {
            sandbox.note(&Blocked::Host(name));
        }
        // RFC 1035, 4.1.1: a response with recursion and the code "no such name", and no section but the question.
        packet[2..DNS_HEADER_BYTES].copy_from_slice(&[0x81, 0x83, 0, 1, 0, 0, 0, 0, 0, 0]);
        let _ = socket.send_to(&packet[..end], asker);
    }
}

struct Question {
    name: String,
    wants_address: bool,
    /// Where it ends in its packet.
    end: usize,
}

impl Question {
    fn of(packet: &[u8]) -> Option<Self> {
        const TYPE_A: [u8; 2] = [0, 1];
        let mut labels = Vec::new();
        let mut at = DNS_HEADER_BYTES;
        while let length @ 1.. = usize::from(*packet.get(at)?) {
            labels.push(String::from_utf8_lossy(packet.get(at + 1..=at + length)?).to_lowercase());
            at += 1 + length;
        }
        let type_and_class = packet.get(at + 1..at + 5)?;
        Some(Self { name: labels.join("."), wants_address: type_and_class.starts_with(&TYPE_A), end: at + 5 })
    }
}
