//! Answers questions about a launch from its traces and symbols. Executes nothing, so a value that it shows
//! is the value that the engine had.
//!
//! Each of these uses only those above it:
//!
//! | Module | Job |
//! |---|---|
//! | `subject` | The program, the plan and the launch, which no run changes |
//! | `block` | One block's trace, and its indexes |
//! | `scope` | What names mean at one place |
//! | `condition` | Expressions as code in a plan |
//! | `values` | Expressions as values from a trace |
//! | `provenance` | What a step moved, and where that came from |
//! | `cursor` | One thread at one stop |
//! | `parting`, `explain` | Where two threads part; the words of a finding |
//! | `debugger` | Finds or records the block that is wanted |
//! | `questions` | The public methods, and their types |

#![forbid(unsafe_code)]

mod block;
mod condition;
mod cursor;
mod debugger;
mod error;
mod explain;
mod interrupt;
mod moment;
mod parting;
mod provenance;
mod questions;
mod recorder;
mod scope;
mod subject;
mod suppression;
mod values;
mod windows;

pub use debugger::Debugger;
pub use error::Error;
pub use interrupt::interruptible;
pub use lanewise_expr::Value;
pub use questions::between::{Earlier, Inflow};
pub use questions::breakpoints::{BlockMatches, BreakpointCount, BreakpointRequest, FirstMatch};
pub use questions::compare::{
    BufferChange, CompareRunsRequest, CompareThreadsRequest, Parting, PartingSide, RunComparison, ThreadComparison,
};
pub use questions::findings::{Finding, FindingPlace, Severity};
pub use questions::follow::{ChainLink, FollowRequest, Trail};
pub use questions::matrices::{Matrices, MatricesRequest, MatrixElement, ProductPlace, WarpMatrix};
pub use questions::memory::{
    BufferInfo, BufferPage, BufferRequest, Difference, Differences, DifferencesRequest, values_match,
};
pub use questions::origin::{Operand, Origin, OriginRequest, SourceKind};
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
pub use questions::writer::WriterRequest;
pub use recorder::{Recorder, Recording};
pub use subject::facts::Compiler;
pub use suppression::Suppressions;
