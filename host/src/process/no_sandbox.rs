//! Systems on which a program cannot be confined.

use std::io;

use super::Mechanism;

pub fn sandbox_mechanism() -> Option<Mechanism> {
    None
}

pub fn run_contained() -> io::Error {
    io::ErrorKind::Unsupported.into()
}
