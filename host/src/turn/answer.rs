//! An answer's text, held in memory while it is small and in an unnamed file after that.

use std::cell::RefCell;
use std::fmt::{self, Display};
use std::io::{self, Read, Seek, Write};

use launcher_streams::TextDecoder;
use serde::{Serialize, Serializer};
use tempfile::SpooledTempFile;

const IN_MEMORY_BYTES: usize = 2 << 20;
/// A program that never stops printing must not fill the disk.
const MAX_HELD_BYTES: u64 = 1 << 30;

pub struct Answer {
    spool: RefCell<SpooledTempFile>,
    length: u64,
}

impl Default for Answer {
    fn default() -> Self {
        Self { spool: RefCell::new(SpooledTempFile::new(IN_MEMORY_BYTES)), length: 0 }
    }
}

impl Answer {
    pub(super) fn push(&mut self, text: &str) -> io::Result<()> {
        if self.length + text.len() as u64 > MAX_HELD_BYTES {
            return Err(io::Error::other(format!("it is longer than {} GiB", MAX_HELD_BYTES >> 30)));
        }
        self.spool.get_mut().write_all(text.as_bytes())?;
        self.length += text.len() as u64;
        Ok(())
    }

    /// Gives the text in pieces.
    pub fn read<E: From<io::Error>>(&self, mut each: impl FnMut(String) -> Result<(), E>) -> Result<(), E> {
        let (mut spool, mut decoder) = (self.spool.borrow_mut(), TextDecoder::default());
        spool.rewind()?;
        let mut rest = (&mut *spool).take(self.length);
        while rest.limit() > 0 {
            let mut piece = vec![0; rest.limit().min(256 << 10) as usize];
            rest.read_exact(&mut piece)?;
            each(decoder.feed(piece))?;
        }
        Ok(())
    }
}

impl Display for Answer {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.read(|piece| formatter.write_str(&piece).map_err(io::Error::other)).map_err(|_| fmt::Error)
    }
}

impl Serialize for Answer {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
