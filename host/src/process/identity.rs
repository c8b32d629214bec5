//! How a process is known.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

/// The number of one process. It cannot be 0 or negative, which the system reads as "many".
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "i64")]
pub struct Pid(i32);

impl Pid {
    pub fn get(self) -> i32 {
        self.0
    }
}

impl TryFrom<i64> for Pid {
    type Error = String;

    fn try_from(number: i64) -> Result<Self, String> {
        i32::try_from(number)
            .ok()
            .filter(|&number| number > 0)
            .map(Self)
            .ok_or_else(|| format!("{number} is not a process id"))
    }
}

impl Display for Pid {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// One process, and never a later one with its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Identity {
    pub pid: Pid,
    /// When it started, in the system's own unit.
    pub started: u64,
    /// Tells this boot of the machine from the others, whose clocks began anew.
    pub boot: u32,
}

/// An identity as it was stored, which anything may have changed since.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Recorded {
    pub pid: i64,
    pub started: u64,
    pub boot: u32,
}

pub enum Presence {
    Alive(Identity),
    Gone,
    /// The number is no process's, or another's.
    Foreign(String),
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_number_that_means_many_processes_is_a_pid() {
        for number in ["0", "-1", "-4321", "4294967295"] {
            assert!(serde_json::from_str::<Pid>(number).is_err(), "{number}");
        }
        assert_eq!(serde_json::from_str::<Pid>("4321").unwrap().get(), 4321);
    }
}
