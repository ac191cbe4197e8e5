//! The checks that need history. They only watch: nothing here changes what a kernel computes.

mod party;
mod rendezvous;
mod shuffle;
mod tally;

pub use party::{Lanes, Party, Place, WARP, each_lane, first_lane};
pub use rendezvous::{Arrival, Exchange, Release, Rendezvous};
pub use shuffle::Shuffle;
pub use tally::Tally;
