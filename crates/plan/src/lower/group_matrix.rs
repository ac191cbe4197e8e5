//! `wgmma`. Each warp first loads, as ordinary accesses, all that the tensor cores will read for it.

use lanewise_ptx::op::{Fragment, Layout, Product, Role, Shape};
use lanewise_ptx::{Instruction, Operand, Register, Type};

use super::{at, swizzled, words};
use crate::{Action, Code, Queue, Sync, instruction, value};

/// Whatever the type, a row of either factor has this many chunks of 16 bytes along `k`.
const CHUNKS_ALONG_K: i64 = 2;
const WARP_ROWS: i64 = 16;
const WHOLE_WARP: i64 = u32::MAX as i64;

/// The operands of a planned product. Those after `own` are the plan's, and a GPU is not given them.
pub struct GroupProduct<'a> {
    pub own: &'a [Operand],
    /// The warp's 16 rows: in chunks, or else as `mma` has them in registers.
    pub a: &'a Operand,
    pub is_a_in_chunks: bool,
    pub b: &'a Operand,
    pub c: &'a Operand,
    /// A predicate or a literal, which says whether `c` is added.
    pub accumulates: &'a Operand,
    /// For `a` and for `b`.
    pub is_negated: [bool; 2],
    pub is_transposed: [bool; 2],
}

impl<'a> GroupProduct<'a> {
    pub fn of(planned: &'a Instruction) -> Option<Self> {
        let (own, [a, b, c]) = planned.operands.split_last_chunk()?;
        Some(Self { a, b, c, ..Self::as_written(own)? })
    }

    /// Of one warp's A, B, C and D.
    pub fn layouts(&self, Product { shape, a, b, c, d, .. }: Product) -> Option<[Layout; 4]> {
        let shape = Shape { m: WARP_ROWS as u32, ..shape };
        let fragment = |role, element| Fragment { role, shape, element };
        let of_a = match self.is_a_in_chunks {
            true => Layout::in_chunks(fragment(Role::A, a), self.is_transposed[0]),
            false => Layout::of(Fragment { shape: Shape { n: 8, ..shape }, ..fragment(Role::A, a) }),
        };
        let of_b = Layout::in_chunks(fragment(Role::B, b), self.is_transposed[1]);
        let [of_c, of_d] = [c, d].map(|element| Layout::in_band(fragment(Role::Accumulator, element)));
        Some([of_a?, of_b?, of_c?, of_d?])
    }

    fn as_written(own: &'a [Operand]) -> Option<Self> {
        let [c, a, b, accumulates, literals @ ..] = own else { return None };
        let is_a_in_chunks = !matches!(a, Operand::Vector(_));
        let is = |index: usize, literal: i64| literals.get(index) == Some(&Operand::Int(literal));
        // Only a factor in memory can be transposed, so one in registers has no literal for that.
        let is_transposed = if is_a_in_chunks { [is(2, 1), is(3, 1)] } else { [false, is(2, 1)] };
        Some(Self { own, a, is_a_in_chunks, b, c, accumulates, is_negated: [is(0, -1), is(1, -1)], is_transposed })
    }
}

/// Where a factor lies in shared memory.
struct Descriptor {
    start: Register,
    leading_bytes: Register,
    stride_bytes: Register,
    first_line: Register,
    is_swizzled: Register,
    /// The chunks in a line of the swizzle, as a logarithm and less one.
    doublings: Register,
    swizzle_mask: Register,
}

impl Descriptor {
    fn read(operand: &Operand, code: &mut Code) -> Self {
        let [low, high] = [Type::B32; 2].map(|ty| code.register(ty));
        let whole = value!(code, B64, "mov.b64", operand);
        code.push(instruction!("mov.b64", words(&[low, high]).1, whole));
        let [start, leading_bytes, stride_bytes] =
            [(low, 0), (low, 16), (high, 0)].map(|(word, shift): (Register, i64)| {
                let chunks = value!(code, B32, "bfe.u32", word, shift, 14);
                value!(code, B32, "shl.b32", chunks, 4)
            });
        // Modes 1, 2 and 3 are lines of 128, 64 and 32 bytes.
        let mode = value!(code, B32, "shr.u32", high, 30);
        let negated = value!(code, B32, "neg.s32", mode);
        let doublings = value!(code, B32, "and.b32", negated, 3);
        let line_chunks = value!(code, B32, "shl.b32", 1, doublings);
        Self {
            start,
            leading_bytes,
            stride_bytes,
            first_line: value!(code, B32, "bfe.u32", high, 17, 3),
            is_swizzled: value!(code, Pred, "setp.ne.u32", mode, 0),
            doublings,
            swizzle_mask: value!(code, B32, "sub.u32", line_chunks, 1),
        }
    }

    /// The shared address of a chunk. Eight lines of the swizzle make one core of the matrix.
    fn address(&self, chunk: Register, is_transposed: bool, code: &mut Code) -> Register {
        let field = |code: &mut Code, shift: i64, width: i64| value!(code, B32, "bfe.u32", chunk, shift, width);
        let choose = |code: &mut Code, swizzled: Operand, plain: Register| {
            value!(code, B32, "selp.b32", swizzled, plain, self.is_swizzled)
        };
        let line_bytes = value!(code, B32, "shl.b32", 16, self.doublings);
        let across = field(code, 4, 16);
        let terms = if is_transposed {
            let within_line = value!(code, B32, "and.b32", across, self.swizzle_mask);
            let lines_across = value!(code, B32, "shr.u32", across, self.doublings);
            vec![
                (field(code, 0, 3), line_bytes),
                (field(code, 3, 1), choose(code, self.stride_bytes.into(), self.leading_bytes)),
                (lines_across, choose(code, self.leading_bytes.into(), self.stride_bytes)),
                (within_line, value!(code, B32, "mov.b32", 16)),
            ]
        } else {
            vec![
                (field(code, 0, 1), choose(code, 16.into(), self.leading_bytes)),
                (field(code, 1, 3), line_bytes),
                (across, self.stride_bytes),
            ]
        };
        let sum = terms
            .into_iter()
            .fold(self.start, |sum, (count, bytes)| value!(code, B32, "mad.lo.u32", count, bytes, sum));
        swizzled(code, sum, self.swizzle_mask, self.first_line.into())
    }

    /// Loads some chunks for each lane. Also gives the highest address among them.
    fn load(&self, chunks: &[Register], is_transposed: bool, code: &mut Code) -> (Operand, Register) {
        let mut loaded = Vec::new();
        let mut highest = self.start;
        for &chunk in chunks {
            let address = self.address(chunk, is_transposed, code);
            let registers = [Type::B32; 4].map(|ty| code.register(ty));
            code.push(instruction!("ld.shared.v4.b32", words(&registers).1, at(address, 0)));
            loaded.extend(registers);
            highest = value!(code, B32, "max.u32", highest, address);
        }
        (words(&loaded).1, highest)
    }
}

/// The linear index of a thread in its block.
fn thread(code: &mut Code) -> Register {
    let [x, y, z, width, height] = ["%tid.x", "%tid.y", "%tid.z", "%ntid.x", "%ntid.y"].map(|name| code.special(name));
    let row = value!(code, B32, "mad.lo.u32", z, height, y);
    value!(code, B32, "mad.lo.u32", row, width, x)
}

pub fn product(instruction: &Instruction, product: Product, code: &mut Code) -> Option<()> {
    let written = GroupProduct::as_written(&instruction.operands)?;
    let lane = code.special("%laneid");
    let n_chunks = CHUNKS_ALONG_K * i64::from(product.shape.n);
    let chunk_of_b = |first: i64| {
        let chunk = value!(code, B32, "add.u32", lane, first);
        value!(code, B32, "min.u32", chunk, n_chunks - 1)
    };
    let chunks_of_b: Vec<Register> = (0..n_chunks).step_by(32).map(chunk_of_b).collect();
    code.push(instruction!("bar.warp.sync", WHOLE_WARP));
    let (a, b, highest) = code.in_flight(Queue::Products, |code| {
        let (b, highest) = Descriptor::read(written.b, code).load(&chunks_of_b, written.is_transposed[1], code);
        if !written.is_a_in_chunks {
            return (written.a.clone(), b, highest);
        }
        let thread = thread(code);
        let chunk = value!(code, B32, "and.b32", thread, 4 * WARP_ROWS * CHUNKS_ALONG_K - 1);
        let (a, highest_of_a) = Descriptor::read(written.a, code).load(&[chunk], written.is_transposed[0], code);
        (a, b, value!(code, B32, "max.u32", highest, highest_of_a))
    });

    // Reading past the block's shared memory would end the whole launch on a GPU.
    let wide = value!(code, B64, "cvt.u64.u32", highest);
    let generic = value!(code, B64, "cvta.shared.u64", wide);
    let (_, is_there) = code.peek(generic, 4);
    let is_whole = value!(code, Pred, "vote.sync.all.pred", is_there, WHOLE_WARP);
    let mut planned = instruction.clone();
    planned.operands.extend([a, b, written.c.clone()]);
    let sync = Action::Sync(Sync::of(&planned)?);
    code.only_if(is_whole, |code| code.actions.push(sync));
    Some(())
}

/// One thread commonly tells a producer, for all four warps, that their buffer is free.
pub fn wait(instruction: &Instruction, code: &mut Code) -> Option<()> {
    super::wait(instruction, Queue::Products, false, code)?;
    code.actions.push(Action::Sync(Sync::of(instruction)?));
    Some(())
}
