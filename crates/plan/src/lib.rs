//! Turns a kernel and its symbols into the code that every engine runs, with its probes in place.
//! Engines follow a plan and know nothing of DWARF; the debugger reads traces through the same plan.

#![forbid(unsafe_code)]

mod amend;
mod arrivals;
mod atomic;
mod bounds;
mod build;
mod check;
mod code;
mod demand;
mod draft;
mod flow;
mod frame;
pub mod graph;
mod lend;
mod lower;
mod members;
mod model;
mod nan;
mod needs;
mod note;
mod optimise;
mod origin;
mod probes;
mod prove;
mod reach;
mod step;
mod translate;
mod upgrade;

pub use amend::Occasion;
pub use build::PlanError;
pub use check::MalformedPlan;
pub use code::Code;
use code::value;
pub use demand::Demand;
pub use lower::GroupProduct;
pub use model::{
    Function, FunctionId, Home, Object, Plan, Segment, SegmentId, Site, SiteInfo, Slot, SlotInfo, Stop, StopId,
};
pub use needs::{Feature, Need};
pub use note::{Event, NO_SIGNAL, Note, Queue};
pub use optimise::{Counter, Counters, FRAME, Position, Probes, Routine, Runnable, Task, Work};
pub use prove::Proofs;
pub use step::{
    Access, AccessKind, Action, BARRIERS, Bounds, Call, Callee, Float, Label, PEER_SHIFT, Part, Passed, Probe, REFUSED,
    Step, Sync, SyncKind, Team,
};
