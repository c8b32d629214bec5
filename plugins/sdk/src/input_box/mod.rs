//! The role that reads an agent's terminal interface.

mod reading;
mod screen;

use std::marker::PhantomData;

pub use reading::{Draft, paste_and_submit};
pub use screen::{Cell, Status};

use crate::Refusal;
use crate::bindings::input_box::interface::Guest;
pub use crate::bindings::input_box::interface::{
    Account, AccountEvidence, AccountSource, AgentState, Attributes, BoxVerdict, Color, Cursor, Delivery, Modes,
    Observation, Reading, Run, Screen, Step,
};

/// Reads one vendor's screens.
#[allow(unused_variables)]
pub trait InputBox {
    /// Says what a screen shows. When in doubt, the box is not empty.
    fn read(observation: &Observation) -> Reading;

    /// Says how to deliver a text, or why it cannot arrive as meant.
    fn plan(delivery: Delivery) -> Result<Vec<Step>, Refusal>;

    /// Says which of the accounts the agent is using, if anything shows it.
    fn account(screen: &Screen, accounts: &[Account], pids: &[u32]) -> Option<AccountEvidence> {
        None
    }
}

#[doc(hidden)]
pub struct Exported<T>(PhantomData<T>);

impl<T: InputBox> Guest for Exported<T> {
    fn read(observation: Observation) -> Reading {
        T::read(&observation)
    }

    fn plan(delivery: Delivery) -> Result<Vec<Step>, Refusal> {
        T::plan(delivery)
    }

    fn account_in_use(screen: Screen, accounts: Vec<Account>, pids: Vec<u32>) -> Option<AccountEvidence> {
        T::account(&screen, &accounts, &pids)
    }
}
