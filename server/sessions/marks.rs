//! The bodies of breakpoints, watches and snapshots. Data folders and exports hold them, so a new field needs a default.

use lanewise_debugger::{BreakpointCount, BreakpointRequest, Column, ThreadState};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::store::{Mark, MarkKind};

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
    pub name: String,
    pub note: String,
    pub moment: String,
    pub expressions: Vec<String>,
    pub frame: usize,
    pub file: String,
    pub line: u32,
    pub hit: u32,
    pub block: [u32; 3],
    pub columns: Vec<Column>,
    pub states: Vec<ThreadState>,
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
}

impl Mark for Watch {
    const KIND: MarkKind = MarkKind::Watches;
    const NOUN: &'static str = "watch";
}

impl Mark for Snapshot {
    const KIND: MarkKind = MarkKind::Snapshots;
    const NOUN: &'static str = "snapshot";
}
