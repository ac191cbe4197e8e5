//! Answers questions about a launch from its traces and symbols. Executes nothing, so a value that it shows
//! is the value that the engine had.

mod arrays;
mod block;
mod condition;
mod debugger;
mod error;
mod evaluator;
mod explain;
mod facts;
mod interrupt;
mod machine;
mod matrix;
mod moment;
mod naming;
mod parting;
mod plain_g;
mod program_scope;
mod questions;
mod recorder;
mod scope;
mod slice;
mod storage;
mod subject;
mod tensor;
mod viewpoint;
mod witness;

pub use debugger::Debugger;
pub use error::Error;
pub use facts::Compiler;
pub use interrupt::interruptible;
pub use lanewise_expr::Value;
pub use questions::between::{Earlier, Inflow};
pub use questions::breakpoints::{BlockMatches, BreakpointCount, BreakpointRequest, FirstMatch};
pub use questions::compare::{
    BufferChange, CompareRunsRequest, CompareThreadsRequest, Parting, PartingSide, RunComparison, ThreadComparison,
};
pub use questions::findings::{Finding, FindingPlace, Severity};
pub use questions::follow::{ChainLink, FollowRequest, Trail};
pub use questions::memory::{
    BufferInfo, BufferPage, BufferRequest, Difference, Differences, DifferencesRequest, values_match,
};
pub use questions::origin::{Operand, Origin, OriginRequest, SourceKind, WriterRequest};
pub use questions::overview::{CheckCoverage, Extent, FileHits, LineHits, Output, Overview, PrintedText};
pub use questions::picture::{Picture, PictureRequest, Tile, TileMark};
pub use questions::results::{BufferResult, ResultDifference, ResultsComparison};
pub use questions::standing::ThreadState;
pub use questions::stepping::{FocusRequest, Frame, LocateRequest, StepAction, StepRequest, Stop};
pub use questions::table::{
    At, Column, ColumnKind, EvaluateRequest, HitRow, Hits, HitsRequest, Notation, SourceLine, Table,
};
pub use questions::timeline::{Timeline, TimelineMark, TimelineRequest, Track};
pub use questions::watch::{WatchRequest, Watched, Write, Writes, WritesRequest};
pub use questions::what_if::WhatIf;
pub use recorder::{Recorder, Recording};
