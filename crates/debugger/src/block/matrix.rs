//! Which lane held which element, in the instructions that a warp runs on whole matrices.
//!
//! A trace has no record of the bytes that `wmma.load` and `wmma.store` move. The plan puts plain accesses beside
//! them, echoes, in which the lanes take the matrix's chunks in turn, whichever lanes hold their elements.

use lanewise_plan::{Action, Probe};
use lanewise_ptx::op::{Fragment, Layout, Matrix, Op, Product, Role, WarpOp};
use lanewise_ptx::{Operand, Register};

use crate::block::{Block, Point};
use crate::thread_id::ThreadId;

/// An echo is never further than this many segments from its instruction.
const ECHO_REACH: u32 = 64;

/// A register as one lane gives it to a warp's instruction.
#[derive(Clone, Copy)]
pub struct Holder {
    pub thread: ThreadId,
    pub point: Point,
    pub register: Register,
}

/// One element's bytes in an echo.
pub struct Echo {
    pub thread: ThreadId,
    pub point: Point,
    pub offset: u64,
    pub bytes: u64,
}

/// A `wmma.load` or a `wmma.store`.
struct Transfer {
    layout: Layout,
    is_store: bool,
    is_row_major: bool,
}

impl Transfer {
    fn bits(&self) -> u32 {
        self.layout.0.element.bits()
    }

    fn line_length(&self) -> u32 {
        let (rows, columns) = self.layout.0.size();
        if self.is_row_major { columns } else { rows }
    }

    /// How many elements one echo moves.
    fn chunk_length(&self) -> u32 {
        self.line_length().min(128 / self.bits())
    }

    /// An element's place among them all, in the order of memory.
    fn rank(&self, (row, column): (u32, u32)) -> u32 {
        if self.is_row_major { row * self.line_length() + column } else { column * self.line_length() + row }
    }
}

/// The elements of a lane's fragment that its register with this index holds.
fn elements_in(fragment: Fragment, register: usize) -> std::ops::Range<u32> {
    let n_packed = (32 / fragment.element.bits()).max(1);
    register as u32 * n_packed..(register as u32 + 1) * n_packed
}

fn index_of(operand: &Operand, register: Register) -> Option<usize> {
    operand.elements().iter().position(|element| element.register() == Some(register))
}

impl Block {
    fn op_at(&self, point: Point) -> Option<Op> {
        Some(self.subject.plan.step(point.site).action.instruction()?.op())
    }

    fn operand_at(&self, point: Point, index: usize) -> Option<&Operand> {
        self.subject.plan.step(point.site).action.instruction()?.operands.get(index)
    }

    fn transfer_at(&self, point: Point) -> Option<Transfer> {
        let Op::Matrix(Matrix::Transfer { is_store, fragment, is_row_major, .. }) = self.op_at(point)? else {
            return None;
        };
        Some(Transfer { layout: Layout::of(fragment)?, is_store, is_row_major })
    }

    /// Where another lane takes part in the warp's instruction at a point. Lanes that have met know of one another
    /// up to that very step.
    pub fn partner(&self, thread: ThreadId, point: Point, other: ThreadId) -> Option<Point> {
        let after = Point::start_of(point.position + 1);
        let theirs = self.has(other).then(|| self.unordered(thread, after, other).start)?;
        let has_met = theirs != Point::END && self.unordered(other, theirs, thread).start == after;
        let position = theirs.position.checked_sub(1).filter(|_| has_met)?;
        Some(Point { position, site: self.subject.last_site(self.path(other).at(position)) })
    }

    fn steps_in(
        &self,
        thread: ThreadId,
        positions: std::ops::Range<u32>,
    ) -> impl DoubleEndedIterator<Item = Point> + '_ {
        let path = self.path(thread);
        (positions.start..positions.end.min(path.len())).flat_map(move |position| {
            self.subject.plan.steps_of(path.at(position)).iter().map(move |step| Point { position, site: step.site })
        })
    }

    /// A lane's echoes of the transfer at a point, in order. They lie between two of the warp's syncs.
    fn echoes(&self, thread: ThreadId, point: Point, is_store: bool) -> Vec<Point> {
        let is_before_sync = |point: &Point| self.op_at(*point) != Some(Op::Warp(WarpOp::Sync));
        let is_access = |point: &Point| self.subject.access(point.site).is_some();
        if is_store {
            let later = self.steps_in(thread, point.position + 1..point.position + ECHO_REACH);
            return later.skip_while(is_before_sync).skip(1).take_while(is_before_sync).filter(is_access).collect();
        }
        let earlier = self.steps_in(thread, point.position.saturating_sub(ECHO_REACH)..point.position).rev();
        let mut echoes: Vec<Point> = earlier.take_while(is_before_sync).filter(is_access).collect();
        echoes.reverse();
        echoes
    }

    /// Each lane's register that holds an element for which `is_wanted` holds, in one operand of an instruction.
    fn holders(
        &self,
        thread: ThreadId,
        point: Point,
        operand: usize,
        layout: Layout,
        is_wanted: impl Fn((u32, u32)) -> bool,
    ) -> Vec<Holder> {
        let holder = |lane: u32, index: u32| {
            let other = thread.at_lane(lane);
            let point = self.partner(thread, point, other)?;
            let packed = index as usize / elements_in(layout.0, 0).len();
            Some(Holder {
                thread: other,
                point,
                register: self.operand_at(point, operand)?.elements().get(packed)?.register()?,
            })
        };
        let all = (0..32).flat_map(|lane| (0..layout.len()).map(move |index| (lane, index)));
        all.filter(|&(lane, index)| is_wanted(layout.position(lane, index)))
            .filter_map(|(lane, index)| holder(lane, index))
            .collect()
    }

    /// For a store that echoes a `wmma.store`: who held the element at an offset in it, and that element's size.
    pub fn stored_from(&self, thread: ThreadId, point: Point, offset: u64) -> Option<(Holder, u64)> {
        let subject = &self.subject;
        let plan = &self.subject.plan;
        let data = subject.access(point.site)?.instruction.data()?.elements().first()?.register()?;
        let writers = subject.writers(plan[point.site].function, data);
        writers.iter().find(|&&site| matches!(plan.step(site).action, Action::Probe(Probe::Peek { .. })))?;
        let mut earlier = self.steps_in(thread, point.position.saturating_sub(ECHO_REACH)..point.position).rev();
        let (store, transfer) = earlier.find_map(|point| Some((point, self.transfer_at(point)?)))?;
        let round = self.echoes(thread, store, transfer.is_store).iter().position(|&echo| echo == point)? as u32;
        let rank = (32 * round + thread.lane()) * transfer.chunk_length() + offset as u32 * 8 / transfer.bits();
        let holders = self.holders(thread, store, 1, transfer.layout, |position| transfer.rank(position) == rank);
        Some((*holders.first()?, (transfer.bits() / 8).into()))
    }

    /// For a register that a `wmma.load` fills: the echo of each element in it.
    pub fn loaded_into(&self, Holder { thread, point, register }: Holder) -> Option<Vec<Echo>> {
        let transfer = self.transfer_at(point)?;
        let echo = |index: u32| {
            let rank = transfer.rank(transfer.layout.position(thread.lane(), index));
            let chunk = rank / transfer.chunk_length();
            let other = thread.at_lane(chunk % 32);
            let echoes = self.echoes(other, self.partner(thread, point, other)?, false);
            let offset = (rank % transfer.chunk_length() * transfer.bits() / 8).into();
            Some(Echo {
                thread: other,
                point: *echoes.get(chunk as usize / 32)?,
                offset,
                bytes: transfer.bits().div_ceil(8).into(),
            })
        };
        elements_in(transfer.layout.0, index_of(self.operand_at(point, 0)?, register)?).map(echo).collect()
    }

    /// For a register that a product fills: the row of A, the column of B, and what they were added to.
    pub fn factors_of(&self, Holder { thread, point, register }: Holder) -> Option<Vec<Holder>> {
        let Op::Matrix(Matrix::Product(Product { shape, a, b, c, d, .. })) = self.op_at(point)? else { return None };
        let layout = |role, element| Layout::of(Fragment { role, shape, element });
        let result = layout(Role::Accumulator, d)?;
        let elements = elements_in(result.0, index_of(self.operand_at(point, 0)?, register)?);
        let made: Vec<(u32, u32)> = elements.map(|index| result.position(thread.lane(), index)).collect();
        let row = self.holders(thread, point, 1, layout(Role::A, a)?, |(row, _)| made.iter().any(|at| at.0 == row));
        let column =
            self.holders(thread, point, 2, layout(Role::B, b)?, |(_, column)| made.iter().any(|at| at.1 == column));
        let addend = self.holders(thread, point, 3, layout(Role::Accumulator, c)?, |position| made.contains(&position));
        Some([row, column, addend].concat())
    }
}
