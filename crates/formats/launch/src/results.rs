//! What a captured program's own kernel left in memory, to hold a replay of its launch against.

use std::collections::BTreeMap;

use lanewise_stored::Stored;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

/// By address, each allocation that was read after the kernel, with its bytes if they had changed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Results(pub BTreeMap<u64, Option<ByteBuf>>);

impl Results {
    /// Their name among a session's data files.
    pub const FILE: &str = "program-results";
}

impl Stored for Results {
    const NAME: &'static str = "results";
    const VERSION: u32 = 1;
}
