//! Which bytes a step touched. A copy's are known. A launch is run again, with a test beside each of its accesses.

use std::convert::Infallible;
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, ensure};
use lanewise_launch::{Allocation, BufferUse, Launch, RacePlace};
use lanewise_plan::{AccessKind, Action, Code, Plan};
use lanewise_ptx::op::Order;
use lanewise_ptx::{Base, Register, Space, Type};
use lanewise_trace::{FaultKind, Job, Request};

use super::Rows;
use crate::Host;
use crate::copy::kernel::Kernel;
use crate::ledger::chronicle::uses_of;

/// Where a search puts its marks. No allocation is near.
const MARKS: u64 = 0x4c00_0000_0000;
/// A search tells of an access by a store this far past it, whose fault has the address, the thread and the line.
const TELLTALE: u64 = 1 << 56;
/// The last access may be wider than what is left of its allocation.
const SPARE_MARKS: usize = 128;

/// Some bytes of one allocation: those whose mark is not zero.
pub struct Marked {
    pub address: u64,
    marks: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Read,
    Write,
    Free,
}

impl Verb {
    pub fn word(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Free => "free",
        }
    }
}

/// One side of a copy, a memset or a free, in the allocation at `extent`.
pub struct Side {
    pub extent: Range<u64>,
    pub rows: Rows,
    pub verb: Verb,
}

pub enum Footprint {
    Known(Vec<Side>),
    Launch {
        kernel: Arc<Kernel>,
        launch: Box<Launch>,
        /// The address of each allocation that it changed, and the bytes after.
        changed: Vec<(u64, Vec<u8>)>,
        /// Whether nothing else can have changed them meanwhile.
        ran_alone: bool,
    },
}

pub struct Touch {
    pub address: u64,
    pub verb: Verb,
    pub place: Option<RacePlace>,
}

impl Side {
    pub fn as_use(&self) -> BufferUse {
        let Rows { address, pitch, width, count } = self.rows;
        let stretch = Some([address, self.rows.end()]);
        let whole = BufferUse::of(self.extent.start, self.extent.end - self.extent.start);
        let whole = BufferUse { has_gaps: count > 1 && pitch > width, ..whole };
        if self.verb == Verb::Read {
            BufferUse { read: stretch, ..whole }
        } else {
            BufferUse { written: stretch, ..whole }
        }
    }

    fn clash_with(&self, other: &Self) -> Option<[Touch; 2]> {
        let address = self.rows.first_in_common(other.rows)?;
        Some([self.verb, other.verb].map(|verb| Touch { address, verb, place: None }))
    }

    fn stretches(&self) -> impl Iterator<Item = Range<usize>> {
        let offsets = self.rows.starts().map(|start| (start - self.extent.start) as usize);
        offsets.map(|offset| offset..offset + self.rows.width as usize)
    }
}

impl Marked {
    fn alone(&self, address: u64) -> Self {
        let mut marks = vec![0; self.marks.len()];
        marks[(address - self.address) as usize] = 1;
        Self { address: self.address, marks }
    }

    fn first_in(&self, offsets: Range<usize>) -> Option<u64> {
        let found =
            self.marks.get(offsets.start..offsets.end.min(self.marks.len()))?.iter().position(|&mark| mark != 0)?;
        Some(self.address + (offsets.start + found) as u64)
    }
}

fn tell_if_marked(code: &mut Code, address: Register, bytes: u32, marked: &Marked) {
    let offset = code.compute(Type::B64, "sub.s64", [address.into(), (marked.address as i64).into()]);
    let is_inside = code.compute(Type::Pred, "setp.lt.u64", [offset.into(), (marked.marks.len() as i64).into()]);
    code.only_if(is_inside, |code| {
        for start in (0..bytes).step_by(8) {
            let at = code.compute(Type::B64, "add.s64", [offset.into(), (MARKS as i64 + i64::from(start)).into()]);
            let (marks, _) = code.peek(at, bytes.min(8));
            let comparison = if bytes >= 8 { "setp.ne.u64" } else { "setp.ne.u32" };
            let is_marked = code.compute(Type::Pred, comparison, [marks.into(), 0.into()]);
            code.only_if(is_marked, |code| {
                let telltale = code.compute(Type::B64, "add.s64", [address.into(), (TELLTALE as i64).into()]);
                let nothing = code.compute(Type::B32, "mov.b32", [0.into()]);
                code.store(telltale, 1, nothing);
            });
        }
    });
}

/// Atomics and volatile accesses are how kernels that run together talk, so only a store's own line is asked of those.
fn searching(plan: &Plan, marked: &Marked, wants_store: bool) -> Plan {
    // An access may overwrite its own address, so it is tested after the step before it.
    let searching = plan.with_condition(|function, step, code| {
        let next = function.steps.get(plan[step.site].step as usize + 1);
        if let Some(Action::Access(access)) = next.map(|next| &next.action)
            && let (&Base::Register(base), Space::Generic | Space::Global) = (&access.base, access.space)
            && if wants_store { access.kind != AccessKind::Load } else { access.order().0 == Order::Weak }
        {
            code.belong_to(next.map_or(step.site, |next| next.site));
            let address = code.compute(Type::B64, "add.s64", [base.into(), access.offset.into()]);
            tell_if_marked(code, address, access.bytes, marked);
        }
        Ok::<(), Infallible>(())
    });
    let Ok(plan) = searching;
    plan
}

fn search(
    kernel: &Kernel,
    launch: &Launch,
    marked: &Marked,
    wants_store: bool,
    host: &dyn Host,
) -> Result<Option<Touch>> {
    let mut launch = launch.clone();
    let bytes = [&marked.marks[..], &[0; SPARE_MARKS]].concat();
    let marks =
        Allocation { name: "marks".into(), address: MARKS, bytes, is_written: true, element: None, shape: Vec::new() };
    launch.allocations.push(marks);
    launch.allocations.sort_by_key(|allocation| allocation.address);
    let plan = searching(&kernel.plan, marked, wants_store);
    let request = Request::default();
    let run = host.run(&kernel.compiled.program, Job { plan: &plan, ..kernel.job(&launch, &request) })?;
    Ok(run.faults.iter().find_map(|fault| {
        let FaultKind::OutOfBounds { address } = fault.kind else { return None };
        let Action::Access(access) = &kernel.plan.step(fault.witness.site).action else { return None };
        let offset = usize::try_from(address.checked_sub(TELLTALE + marked.address)?).ok()?;
        let mut sites = [Some(fault.witness.site), fault.witness.caller].into_iter().flatten();
        let place = sites.find_map(|site| kernel.plan[site].user_line).map(|line| RacePlace {
            file: kernel.compiled.program.files[line.file.0 as usize].name.clone(),
            line: line.number,
            block: launch.grid.coordinates(fault.witness.block),
            thread: fault.witness.thread,
        });
        let verb = if access.kind == AccessKind::Load { Verb::Read } else { Verb::Write };
        Some(Touch { address: marked.first_in(offset..offset.saturating_add(access.bytes as usize))?, verb, place })
    }))
}

impl Footprint {
    pub fn held_bytes(&self) -> usize {
        let Self::Launch { launch, changed, .. } = self else { return 0 };
        let before = launch.allocations.iter().map(|allocation| allocation.bytes.len());
        before.chain(changed.iter().map(|(_, after)| after.len())).sum()
    }

    pub fn launch_uses(&self) -> Option<Vec<BufferUse>> {
        let Self::Launch { launch, changed, .. } = self else { return None };
        let after = |address| changed.iter().find(|(start, _)| *start == address).map(|(_, after)| &after[..]);
        Some(uses_of(launch, after))
    }

    /// What a launch calls the allocation at an address.
    pub fn name_of(&self, address: u64) -> Option<&str> {
        let Self::Launch { launch, .. } = self else { return None };
        launch.allocations.iter().find(|allocation| allocation.address == address).map(|allocation| &*allocation.name)
    }

    /// Whether it has an allocation among these addresses.
    pub fn overlaps(&self, addresses: &Range<u64>) -> bool {
        let overlaps = |extent: &Range<u64>| extent.start < addresses.end && addresses.start < extent.end;
        match self {
            Self::Known(sides) => sides.iter().any(|side| overlaps(&side.extent)),
            Self::Launch { launch, .. } => launch.allocations.iter().any(|known| overlaps(&known.addresses())),
        }
    }

    fn reaches(&self, address: u64) -> bool {
        match self {
            Self::Known(sides) => sides.iter().any(|side| side.extent.start == address),
            Self::Launch { .. } => self.name_of(address).is_some(),
        }
    }

    /// The allocations that it wrote and that the other can reach.
    pub fn written_within_reach_of(&self, other: &Self) -> Vec<u64> {
        let written: Vec<u64> = match self {
            Self::Known(sides) => {
                sides.iter().filter(|side| side.verb != Verb::Read).map(|side| side.extent.start).collect()
            }
            Self::Launch { changed, .. } => changed.iter().map(|(address, _)| *address).collect(),
        };
        written.into_iter().filter(|&address| other.reaches(address)).collect()
    }

    /// Of a launch, only the bytes that it changed are known to be written.
    fn written_in(&self, address: u64) -> Option<Marked> {
        let marks = match self {
            Self::Known(sides) => {
                let side = sides.iter().find(|side| side.verb != Verb::Read && side.extent.start == address)?;
                let mut marks = vec![0; (side.extent.end - address) as usize];
                side.stretches().for_each(|stretch| marks[stretch].fill(1));
                marks
            }
            Self::Launch { launch, changed, .. } => {
                let before = &launch.allocations[launch.allocation_at(address)?].bytes;
                let (_, after) = changed.iter().find(|(start, _)| *start == address)?;
                before.iter().zip(after).map(|(before, after)| before ^ after).collect()
            }
        };
        Some(Marked { address, marks })
    }

    fn first_touch(&self, marked: &Marked, wants_store: bool, host: &dyn Host) -> Result<Option<Touch>> {
        match self {
            Self::Launch { kernel, launch, .. } => search(kernel, launch, marked, wants_store, host),
            Self::Known(sides) => {
                let is_meant =
                    |side: &&Side| side.extent.start == marked.address && !(wants_store && side.verb == Verb::Read);
                Ok(sides.iter().filter(is_meant).find_map(|side| {
                    let address = side.stretches().find_map(|stretch| marked.first_in(stretch))?;
                    Some(Touch { address, verb: side.verb, place: None })
                }))
            }
        }
    }

    /// Its write of a byte of the allocation at `address`, and the other's touch of the same byte.
    pub fn clash_with(&self, other: &Self, address: u64, host: &dyn Host) -> Result<Option<[Touch; 2]>> {
        if let (Self::Known(ours), Self::Known(theirs)) = (self, other) {
            let mut writes = ours.iter().filter(|side| side.verb != Verb::Read);
            return Ok(writes.find_map(|write| theirs.iter().find_map(|side| write.clash_with(side))));
        }
        let Some(written) = self.written_in(address) else { return Ok(None) };
        let Some(theirs) = other.first_touch(&written, false, host)? else { return Ok(None) };
        let ours = self.first_touch(&written.alone(theirs.address), true, host)?;
        let may_be_anothers = matches!(self, Self::Launch { ran_alone: false, .. });
        ensure!(ours.is_some() || !may_be_anothers, "other work changed the buffer during the launch");
        Ok(Some([ours.unwrap_or(Touch { address: theirs.address, verb: Verb::Write, place: None }), theirs]))
    }
}
