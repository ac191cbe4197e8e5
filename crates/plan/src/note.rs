//! What a plan tells the checks about work that the hardware does while the thread goes on.

use lanewise_ptx::Register;
use serde::{Deserialize, Serialize};

/// The value of an [`Event::Land`] whose wait has failed.
pub const NO_SIGNAL: u64 = u32::MAX as u64;

/// It changes nothing that a thread can see. A log of its value follows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Note {
    pub event: Event,
    /// Of 64 bits.
    pub value: Option<Register>,
}

/// Each thread has one of each, and waits for each in its own way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Queue {
    /// `cp.async`
    Copies,
    /// Bulk and tensor copies that are waited for in groups.
    BulkCopies,
    /// What `wgmma` reads.
    Products,
    /// Bulk and tensor copies that complete at an `mbarrier`, and OpenCL's copies.
    Signalled,
}

/// A signal is an `mbarrier`, by its shared address, or an OpenCL event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Event {
    /// The thread's accesses from here to the `End` are in flight until a wait covers them.
    Begin(Queue),
    End,
    Commit(Queue),
    /// Covers all but so many of the latest groups; or, `for_reads`, only what they read.
    Wait {
        queue: Queue,
        pending: u32,
        for_reads: bool,
    },
    /// Whoever next waits on the signal that the value names covers all that the thread has in this queue.
    Attach(Queue),
    /// The thread has waited on the signal that the value names.
    Land,
    /// Every thread of the block must come here, with the same value.
    Agree,
}
