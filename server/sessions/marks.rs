//! The bodies of breakpoints, watches and snapshots. Data folders and exports hold them, so a new field needs a default.

use lanewise_debugger::{BreakpointCount, BreakpointRequest, Column, ThreadState};
use lanewise_stored::Stored;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::problem::{Problem, Result};
use crate::store::{Blobs, Mark, MarkKind, Saved, TableFile};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Breakpoint {
    #[serde(flatten)]
    pub count: BreakpointCount,
    /// Whether `continue` stops at it.
    pub enabled: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Watch {
    pub expression: String,
    /// How a page shows the column, such as `hex`.
    pub format: Option<String>,
}

/// A table as it was when someone saved it.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Snapshot {
    #[serde(flatten)]
    pub outline: SnapshotOutline,
    #[serde(flatten)]
    pub table: SnapshotTable,
}

/// All of a snapshot but its table.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct SnapshotOutline {
    pub name: String,
    pub note: String,
    pub moment: String,
    pub expressions: Vec<String>,
    pub frame: usize,
    /// Where that frame was, unless it is the innermost. `file` and `line` are the innermost's.
    pub caller: Option<FramePlace>,
    /// The condition that chose the threads on show.
    pub filter: Option<String>,
    pub file: String,
    pub line: u32,
    pub hit: u32,
    pub block: [u32; 3],
    /// As it was given when the snapshot was taken.
    pub request_id: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct FramePlace {
    pub function: String,
    pub file: Option<String>,
    pub line: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct SnapshotTable {
    pub columns: Vec<Column>,
    pub states: Vec<ThreadState>,
    /// The threads that passed the filter, if there was one. The columns have every thread.
    pub passing: Option<Vec<u32>>,
}

impl SnapshotTable {
    /// In its stored form.
    pub fn to_bytes(&self) -> Vec<u8> {
        TableFile { json: serde_json::to_string(self).expect("a table is plain data") }.to_bytes()
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let file = TableFile::from_bytes(bytes).map_err(Problem::internal)?;
        serde_json::from_str(&file.json).map_err(Problem::internal)
    }
}

impl Saved<SnapshotOutline> {
    /// In its stored form. It blocks.
    pub fn table_bytes(&self, blobs: &Blobs) -> Result<Vec<u8>> {
        blobs.get(self.table_blob.as_ref().ok_or_else(|| Problem::internal("a snapshot has lost its table"))?)
    }

    /// It blocks.
    pub fn with_table(self, blobs: &Blobs) -> Result<Saved<Snapshot>> {
        let table = SnapshotTable::from_bytes(&self.table_bytes(blobs)?)?;
        Ok(self.with_body(|outline| Snapshot { outline, table }))
    }
}

impl Breakpoint {
    pub fn request(&self) -> BreakpointRequest {
        let BreakpointCount { file, line, condition, .. } = &self.count;
        BreakpointRequest { file: Some(file.clone()), line: *line, condition: condition.clone() }
    }
}

impl Mark for Breakpoint {
    const KIND: MarkKind = MarkKind::Breakpoints;
    const NOUN: &'static str = "breakpoint";

    fn is_same_as(&self, other: &Self) -> bool {
        self.request() == other.request()
    }
}

impl Mark for Watch {
    const KIND: MarkKind = MarkKind::Watches;
    const NOUN: &'static str = "watch";

    fn is_same_as(&self, other: &Self) -> bool {
        self.expression == other.expression
    }
}

impl Mark for SnapshotOutline {
    const KIND: MarkKind = MarkKind::Snapshots;
    const NOUN: &'static str = "snapshot";

    fn is_same_as(&self, other: &Self) -> bool {
        self.request_id.is_some() && self.request_id == other.request_id
    }
}
