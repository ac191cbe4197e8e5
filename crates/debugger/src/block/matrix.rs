//! Which lane held which element, in the instructions that a warp runs on whole matrices.
//!
//! A trace has no record of the bytes that `wmma.load` and `wmma.store` move. The plan puts plain accesses beside
//! them, echoes, in which the lanes take the matrix's chunks in turn, whichever lanes hold their elements.

use lanewise_plan::{Action, Probe, Site};
use lanewise_ptx::op::{Layout, Matrix, Op, WarpOp};
use lanewise_ptx::{Operand, Register};
use lanewise_trace::{Position, ThreadId};

use crate::block::{Block, Point};
use crate::subject::product::Held;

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

    /// Where another lane takes part in the warp's instruction at a point. A window cannot tell.
    pub fn partner(&self, thread: ThreadId, point: Point, other: ThreadId) -> Option<Point> {
        let position =
            (self.has(other) && !self.is_window()).then(|| self.order().partner(thread, point.position, other))??;
        Some(Point { position, site: self.subject.last_site(self.path(other).at(position)) })
    }

    fn steps_in(
        &self,
        thread: ThreadId,
        positions: std::ops::Range<Position>,
    ) -> impl DoubleEndedIterator<Item = Point> + '_ {
        let path = self.path(thread);
        positions.start.until(positions.end.min(path.end())).flat_map(move |position| {
            self.subject.plan.steps_of(path.at(position)).iter().map(move |step| Point { position, site: step.site })
        })
    }

    /// A lane's echoes of the transfer at a point, in order. They lie between two of the warp's syncs.
    fn echoes(&self, thread: ThreadId, point: Point, is_store: bool) -> Vec<Point> {
        let is_before_sync = |point: &Point| self.op_at(*point) != Some(Op::Warp(WarpOp::Sync));
        let is_access = |point: &Point| self.subject.access(point.site).is_some();
        if is_store {
            let later = self.steps_in(thread, point.position.next()..point.position.ahead(ECHO_REACH));
            return later.skip_while(is_before_sync).skip(1).take_while(is_before_sync).filter(is_access).collect();
        }
        let earlier = self.steps_in(thread, point.position.back(ECHO_REACH)..point.position).rev();
        let mut echoes: Vec<Point> = earlier.take_while(is_before_sync).filter(is_access).collect();
        echoes.reverse();
        echoes
    }

    /// For a store that echoes a `wmma.store`: who held the element at an offset in it, and that element's size.
    pub fn stored_from(&self, thread: ThreadId, point: Point, offset: u64) -> Option<(Holder, u64)> {
        let subject = &self.subject;
        let plan = &self.subject.plan;
        let data = subject.access(point.site)?.instruction.data()?.elements().first()?.register()?;
        let writers = subject.writers(plan[point.site].function, data);
        writers.iter().find(|&&site| matches!(plan.step(site).action, Action::Probe(Probe::Peek { .. })))?;
        let mut earlier = self.steps_in(thread, point.position.back(ECHO_REACH)..point.position).rev();
        let (store, transfer) = earlier.find_map(|point| Some((point, self.transfer_at(point)?)))?;
        let round = self.echoes(thread, store, transfer.is_store).iter().position(|&echo| echo == point)? as u32;
        let rank = (32 * round + thread.lane()) * transfer.chunk_length() + offset as u32 * 8 / transfer.bits();
        let holders = self.holders(
            thread,
            store,
            Held { operand: self.operand_at(store, 1)?, layout: transfer.layout },
            |position| transfer.rank(position) == rank,
        );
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
        Held { operand: self.operand_at(point, 0)?, layout: transfer.layout }.elements_in(register)?.map(echo).collect()
    }

    /// Each lane's register that holds an element at a position for which `is_wanted` holds.
    fn holders(
        &self,
        thread: ThreadId,
        point: Point,
        held: Held,
        is_wanted: impl Fn((u32, u32)) -> bool,
    ) -> Vec<Holder> {
        let holder = |lane: u32, index: u32| {
            let other = thread.at_lane(lane);
            let theirs = self.partner(thread, point, other).filter(|theirs| theirs.site == point.site)?;
            Some(Holder { thread: other, point: theirs, register: held.part_with(index)?.0.register()? })
        };
        let wanted = held.layout.places().filter(|place| is_wanted(place.position));
        wanted.filter_map(|place| holder(place.lane, place.index)).collect()
    }

    /// For some of a lane's elements of a product's result: the row of A, the column of B, and what they were added to.
    pub fn factors_of(&self, thread: ThreadId, point: Point, elements: std::ops::Range<u32>) -> Option<Vec<Holder>> {
        let product = self.subject.product_at(point.site)?;
        let made: Vec<(u32, u32)> = elements.map(|index| product.d.layout.position(thread.lane(), index)).collect();
        let row = self.holders(thread, point, product.a, |(row, _)| made.iter().any(|at| at.0 == row));
        let column = self.holders(thread, point, product.b, |(_, column)| made.iter().any(|at| at.1 == column));
        let is_added = self.accumulates(thread, point);
        let addend = self.holders(thread, point, product.c, |position| is_added && made.contains(&position));
        Some([row, column, addend].concat())
    }

    /// Every product in a thread's trace, in order.
    pub fn products(&self, thread: ThreadId) -> Vec<Point> {
        let passes = |&site: &Site| {
            let positions = self.path(thread).positions(self.subject.plan[site].segment);
            positions.iter().map(move |&position| Point { position, site })
        };
        let mut products: Vec<Point> = self.subject.products.iter().flat_map(passes).collect();
        products.sort();
        products
    }

    /// One of a lane's elements of what a product was given, in the lowest bits.
    pub fn element_given(&self, thread: ThreadId, point: Point, held: Held, index: u32) -> Option<u64> {
        let (part, shift) = held.part_with(index)?;
        let bits = match *part {
            Operand::F32(bits) => bits.into(),
            Operand::F64(bits) if held.layout.element().bits() == 64 => bits,
            Operand::F64(bits) => (f64::from_bits(bits) as f32).to_bits().into(),
            _ => self.given(thread, point, part)?,
        };
        Some(bits >> shift)
    }

    /// An integer literal, or a register that is logged before a product.
    fn given(&self, thread: ThreadId, point: Point, operand: &Operand) -> Option<u64> {
        let Action::Sync(sync) = &self.subject.plan.step(point.site).action else { return None };
        if let Operand::Int(bits) = *operand {
            return Some(bits as u64);
        }
        let &(_, slot) = sync.logged.iter().find(|(register, _)| Some(*register) == operand.register())?;
        self.logged(thread, point.position, slot)
    }

    /// False for a `wgmma` that was told to leave its addend out.
    pub fn accumulates(&self, thread: ThreadId, point: Point) -> bool {
        let asked = self.subject.product_at(point.site).and_then(|product| product.accumulates);
        asked.is_none_or(|asked| self.given(thread, point, asked) != Some(0))
    }

    /// The same of its result, which is logged in the next segment.
    pub fn element_made(&self, thread: ThreadId, point: Point, held: Held, index: u32) -> Option<u64> {
        let plan = &self.subject.plan;
        let (part, shift) = held.part_with(index)?;
        let logs = self.subject.logs(plan[point.site].function, part.register()?);
        let &(_, slot) = logs.iter().find(|&&(_, slot)| plan[slot].site == point.site)?;
        let after = Some(point.position.next()).filter(|&after| after < self.path(thread).end())?;
        Some(self.logged(thread, after, slot)? >> shift)
    }
}
