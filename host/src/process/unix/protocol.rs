//! What an owner and its supervisor say to each other: lines of JSON on a socket.
//!
//! The owner first sends one byte that carries the program's three streams, then a [`Launch`].

use std::io::{self, IoSlice, IoSliceMut, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::io::FdFlags;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};
use serde::{Deserialize, Serialize};

use crate::process::{Command, Identity, LaunchError, Leftover, Status};

/// The owner's last byte: end the whole tree. The end of the socket means the same.
pub const END: u8 = b'e';
/// The owner's last byte: end the program, and let its descendants live on.
pub const SPARE: u8 = b's';

#[derive(Serialize, Deserialize)]
pub struct Launch {
    pub command: Command,
    /// Whether stdout is a terminal that is to control the program.
    pub terminal: bool,
}

#[derive(Serialize, Deserialize)]
pub enum Report {
    Started(Identity),
    NotStarted(LaunchError),
    /// The program itself ended, after using this many KB of memory at most.
    Exited(Status, u64),
    /// The last report.
    Ended(Vec<Leftover>),
}

pub fn send(mut socket: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    socket.write_all(&line)
}

pub fn send_streams(socket: &UnixStream, streams: &[OwnedFd; 3]) -> io::Result<()> {
    let (mut space, streams) =
        ([MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))], streams.each_ref().map(AsFd::as_fd));
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&streams));
    rustix::net::sendmsg(socket, &[IoSlice::new(b" ")], &mut control, SendFlags::empty())?;
    Ok(())
}

pub fn receive_streams(socket: &UnixStream) -> io::Result<[OwnedFd; 3]> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    rustix::net::recvmsg(socket, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::empty())?;
    let Some(RecvAncillaryMessage::ScmRights(streams)) = control.drain().next() else {
        return Err(io::ErrorKind::UnexpectedEof.into());
    };
    let streams: Vec<OwnedFd> = streams.collect();
    streams.iter().try_for_each(|stream| rustix::io::fcntl_setfd(stream, FdFlags::CLOEXEC))?;
    streams.try_into().map_err(|_| io::ErrorKind::InvalidData.into())
}
