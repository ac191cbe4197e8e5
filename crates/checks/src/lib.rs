//! The checks that need history: races, unwritten memory, and misuse of barriers and warp masks.
//! They only watch. The simulator feeds an [`Observer`] every block, and [`replay`] feeds it a device's traces.
//! The same replay gives the debugger a block's [`HappensBefore`].

#![forbid(unsafe_code)]

mod access;
mod agreement;
mod flight;
mod happens_before;
mod nominate;
mod observer;
mod party;
mod pointers;
mod race;
mod rendezvous;
mod replay;
mod tally;
mod unwritten;

pub use access::{Access, Manner, digest};
pub use happens_before::{HappensBefore, Point};
pub use nominate::Nominations;
pub use observer::{NeedsFlow, Observed, Observer};
pub use party::{Lanes, Party, Place, WARP, each_lane, first_lane};
pub use race::{BetweenBlocks, Suspects};
pub use rendezvous::{Arrival, Exchange, ExchangeKind, Gathering, Release, Rendezvous};
pub use replay::replay;
pub use tally::Tally;
pub use unwritten::Flow;
