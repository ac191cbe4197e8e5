//! Accesses that a whole warp makes together.

use lanewise_ptx::op::Fragment;
use lanewise_ptx::{Instruction, Operand, Register, Space, Type};

use super::{address_value, at, generic, offset_by, only_if, suffix, words};
use crate::{Action, Code, Demand, Sync, instruction, value};

const WHOLE_WARP: i64 = u32::MAX as i64;

/// `register * times + plus`
fn affine(code: &mut Code, register: Register, times: i64, plus: i64) -> Register {
    code.compute(Type::B32, "mad.lo.s32", [register.into(), times.into(), plus.into()])
}

/// `ldmatrix` and `stmatrix`. Lane `8j + r` holds the address of row `r` of matrix `j`, and lane `4r + c` holds that
/// row's elements `2c` and `2c + 1`; transposed, it holds element `r` of rows `2c` and `2c + 1`.
pub fn rows(
    instruction: &Instruction,
    (is_store, is_transposed): (bool, bool),
    space: Space,
    code: &mut Code,
) -> Option<()> {
    let is_load = !is_store;
    let data = instruction.operands.get(usize::from(!is_load))?;
    let address = instruction.operands.get(usize::from(is_load))?;
    let address = address_value(address, code)?;
    require_aligned_rows(address, space, 8 * data.elements().len() as i64, code);
    let space = suffix(space);
    code.push(instruction!("bar.warp.sync", WHOLE_WARP));
    let halves = [code.register(Type::B32), code.register(Type::B32)];
    code.push(instruction!("mov.b64", words(&halves).1, address));
    let lane = code.special("%laneid");
    let group = code.compute(Type::B32, "shr.u32", [lane.into(), 2.into()]);
    let member = code.compute(Type::B32, "and.b32", [lane.into(), 3.into()]);
    let element = |code: &mut Code, row: Register, bytes: Register| {
        let shuffle = |half: Register| [half.into(), row.into(), 31.into(), WHOLE_WARP.into()];
        let theirs = halves.map(|half| code.compute(Type::B32, "shfl.sync.idx.b32", shuffle(half)));
        let start = code.compute(Type::B64, "mov.b64", [words(&theirs).1]);
        at(offset_by(code, start, bytes), 0)
    };
    let mut transfer = Vec::new();
    for (first_row, register) in (0..).step_by(8).zip(data.elements()) {
        if !is_transposed {
            let row = affine(code, group, 1, first_row);
            let bytes = affine(code, member, 4, 0);
            transfer.push((32, register.clone(), element(code, row, bytes)));
            continue;
        }
        let pair = [code.register(Type::B16), code.register(Type::B16)];
        if !is_load {
            code.push(instruction!("mov.b32", words(&pair).1, register));
        }
        for (half, next) in pair.into_iter().zip(0..) {
            let row = affine(code, member, 2, first_row + next);
            let bytes = affine(code, group, 2, 0);
            transfer.push((16, half.into(), element(code, row, bytes)));
        }
    }
    for (bits, data, address) in &transfer {
        code.push(if is_load {
            instruction!("ld{space}.b{bits}", data, address)
        } else {
            instruction!("st{space}.b{bits}", address, data)
        });
    }
    if is_load && is_transposed {
        for (register, pair) in data.elements().iter().zip(transfer.chunks(2)) {
            code.push(instruction!(
                "mov.b32",
                register,
                Operand::Vector(pair.iter().map(|half| half.1.clone()).collect())
            ));
        }
    }
    code.push(instruction!("bar.warp.sync", WHOLE_WARP));
    Some(())
}

/// Only the first `n_rows` lanes hold an address.
fn require_aligned_rows(address: Register, space: Space, n_rows: i64, code: &mut Code) {
    let lane = code.special("%laneid");
    let is_idle = value!(code, Pred, "setp.ge.u32", lane, n_rows);
    let excess = value!(code, B64, "and.b64", address, 15);
    let holds = value!(code, Pred, "setp.eq.or.s64", excess, 0, is_idle);
    let shown = generic(address, space, code);
    code.require(holds, Demand::AlignedRow, shown);
}

/// How a `wmma` matrix lies in memory: so many lines of so many elements of so many bits.
pub fn footprint(fragment: Fragment, is_row_major: bool) -> (i64, i64, i64) {
    let (rows, columns) = fragment.size();
    let (lines, elements) = if is_row_major { (rows, columns) } else { (columns, rows) };
    (lines.into(), elements.into(), fragment.element.bits().into())
}

/// `wmma.load` and `wmma.store`. Which lane holds which element is not specified, so the instruction stays, and runs
/// only if the whole matrix is there. Beside it each lane makes plain accesses to a share of the same bytes.
pub fn fragment(
    instruction: &Instruction,
    is_store: bool,
    (lines, line_elements, bits): (i64, i64, i64),
    matrix_space: Space,
    code: &mut Code,
) -> Option<()> {
    let is_load = !is_store;
    let line_bytes = line_elements * bits / 8;
    let chunk_bytes = Some(line_bytes.min(16)).filter(|bytes| matches!(bytes, 8 | 16))?;
    let per_line = line_bytes / chunk_bytes;
    let space = suffix(matrix_space);
    let start = address_value(instruction.operands.get(usize::from(is_load))?, code)?;
    let stride = instruction.operands.get(2).cloned().unwrap_or(line_elements.into());
    let stride_bits = code.compute(Type::B32, "mul.lo.s32", [stride, bits.into()]);
    let stride_bytes = code.compute(Type::B32, "shr.u32", [stride_bits.into(), 3.into()]);
    let lane = code.special("%laneid");

    code.push(instruction!("bar.warp.sync", WHOLE_WARP));
    let mut is_there = code.compute(Type::Pred, "mov.pred", [1.into()]);
    let mut chunks = Vec::new();
    for first in (0..lines * per_line).step_by(32) {
        let index = affine(code, lane, 1, first);
        let is_own = code.compute(Type::Pred, "setp.lt.u32", [index.into(), (lines * per_line).into()]);
        let index = code.compute(Type::B32, "selp.b32", [index.into(), 0.into(), is_own.into()]);
        let [line, within] =
            ["div.u32", "rem.u32"].map(|op| code.compute(Type::B32, op, [index.into(), per_line.into()]));
        let within = affine(code, within, chunk_bytes, 0);
        let bytes = code.compute(Type::B32, "mad.lo.s32", [line.into(), stride_bytes.into(), within.into()]);
        let address = offset_by(code, start, bytes);
        let excess = code.compute(Type::B64, "and.b64", [address.into(), (chunk_bytes - 1).into()]);
        let is_aligned = code.compute(Type::Pred, "setp.eq.s64", [excess.into(), 0.into()]);
        let peeked = peek_words(code, matrix_space, address, chunk_bytes);
        for also in peeked.iter().map(|&(_, readable)| readable).chain([is_aligned]) {
            is_there = code.compute(Type::Pred, "and.pred", [is_there.into(), also.into()]);
        }
        if is_load {
            let (vector, data) = words(&peeked.iter().map(|_| code.register(Type::B32)).collect::<Vec<_>>());
            code.push(only_if(is_own, instruction!("ld{space}{vector}.b32", data, at(address, 0))));
        }
        chunks.push((is_own, address));
    }
    let is_whole = code.compute(Type::Pred, "vote.sync.all.pred", [is_there.into(), WHOLE_WARP.into()]);
    for register in instruction.writes() {
        let ty = code.type_of(register).untyped();
        code.push(instruction!("mov.{ty}", register, 0));
    }
    let original = Action::Sync(Sync::of(instruction)?);
    code.only_if(is_whole, |code| code.actions.push(original));
    if !is_load {
        code.push(instruction!("bar.warp.sync", WHOLE_WARP));
        for (is_own, address) in chunks {
            let peeked = peek_words(code, matrix_space, address, chunk_bytes);
            let (vector, data) = words(&peeked.iter().map(|&(value, _)| value).collect::<Vec<_>>());
            code.push(only_if(is_own, instruction!("st{space}{vector}.b32", at(address, 0), data)));
        }
        code.push(instruction!("bar.warp.sync", WHOLE_WARP));
    }
    Some(())
}

fn peek_words(code: &mut Code, space: Space, address: Register, bytes: i64) -> Vec<(Register, Register)> {
    let generic = generic(address, space, code);
    let peek = |offset: i64| {
        let word = code.compute(Type::B64, "add.s64", [generic.into(), offset.into()]);
        code.peek(word, 4)
    };
    (0..bytes).step_by(4).map(peek).collect()
}
