//! Tensor copies, as loops that read the tensor map just as the copy engine does. A map is ordinary memory, so it is
//! guarded and traced like the rest.

use lanewise_ptx::op::{AtomicOp, BulkCopy};
use lanewise_ptx::tensor_map::{self as layout, ELEMENTS, Element, Field};
use lanewise_ptx::{Operand, Register, Space, Type};

use super::bulk::{CHUNK_BYTES, reduce};
use super::{at, offset_by, only_if, swizzled, words};
use crate::{Code, Demand, instruction, value};

/// The fields that a copy needs all lie in these first words.
const MAP_WORDS: usize = 16;
/// What stands for an element outside the tensor, where that is not zero. It is a NaN in every float type.
const NAN_FILL: i64 = 0x7ff7_7ff7;

pub struct Copy {
    map: Vec<Register>,
    /// Signed, and innermost first.
    coordinates: Vec<Operand>,
    is_valid: Register,
}

/// What is the same for each row of the box.
#[derive(Clone, Copy)]
struct Rows {
    format: Register,
    bytes: Register,
    /// How far into a row of the tensor the box begins, which may be before its start, and how long that row is.
    start: Register,
    tensor_bytes: Register,
    swizzle_mask: Register,
    fill: Register,
    rounds: Register,
}

impl Copy {
    /// `operand` is `[map, {x, y}]`.
    pub fn read(operand: &Operand, rank: u8, code: &mut Code) -> Option<Self> {
        let Operand::Bracketed(items) = operand else { return None };
        let [address, coordinates] = &items[..] else { return None };
        let coordinates = Some(coordinates.elements().to_vec()).filter(|all| all.len() == usize::from(rank))?;
        let address = value!(code, B64, "mov.u64", address);
        let map: Vec<Register> = (0..MAP_WORDS).map(|_| code.register(Type::B32)).collect();
        for (offset, four) in (0..).step_by(CHUNK_BYTES as usize).zip(map.chunks(4)) {
            code.push(instruction!("ld.v4.b32", words(four).1, at(address, offset)));
        }
        let mut copy = Self { map, coordinates, is_valid: value!(code, Pred, "mov.pred", 1) };
        for (field, wanted) in [(layout::IS_IM2COL, 0), (layout::INTERLEAVE, 0), (layout::LAST_DIMENSION, rank - 1)] {
            let found = copy.field(field, code);
            copy.is_valid = value!(code, Pred, "setp.eq.and.u32", found, i64::from(wanted), copy.is_valid);
        }
        code.require(copy.is_valid, Demand::TensorMap, address);
        Some(copy)
    }

    fn field(&self, Field { word, shift, width }: Field, code: &mut Code) -> Register {
        match width {
            32 => self.map[word],
            _ => value!(code, B32, "bfe.u32", self.map[word], i64::from(shift), i64::from(width)),
        }
    }

    /// For a field that holds one less than its number.
    fn count(&self, field: Field, code: &mut Code) -> Register {
        let less_one = self.field(field, code);
        value!(code, B32, "add.u32", less_one, 1)
    }

    fn rows(&self, code: &mut Code) -> Rows {
        let format = self.field(layout::FORMAT, code);
        // Two bits for each format hold the logarithm of its size.
        let sizes =
            ELEMENTS.iter().fold(0, |sizes, element| sizes | i64::from(element.bytes.ilog2()) << (2 * element.format));
        let place = value!(code, B32, "shl.b32", format, 1);
        let doublings = value!(code, B32, "bfe.u32", sizes, place, 2);
        let element_bytes = value!(code, B32, "shl.b32", 1, doublings);
        let n_elements = self.count(layout::last_box_index(0), code);
        let wide_bytes = value!(code, B64, "cvt.u64.u32", element_bytes);
        let last_index = self.field(layout::last_index(0), code);
        let swizzle = self.field(layout::SWIZZLE, code);
        let swizzle_chunks = value!(code, B32, "shl.b32", 1, swizzle);
        let fills_with_nan = self.field(layout::FILLS_WITH_NAN, code);
        let rounds = self.field(layout::ROUNDS_TO_TF32, code);
        Rows {
            format,
            bytes: value!(code, B32, "shl.b32", n_elements, doublings),
            start: value!(code, B64, "mul.wide.s32", self.coordinates[0], element_bytes),
            tensor_bytes: value!(code, B64, "mad.wide.u32", last_index, element_bytes, wide_bytes),
            swizzle_mask: value!(code, B32, "sub.u32", swizzle_chunks, 1),
            fill: value!(code, B32, "mul.lo.u32", fills_with_nan, NAN_FILL),
            rounds: value!(code, Pred, "setp.ne.u32", rounds, 0),
        }
    }

    /// Gives the bytes of the box, with any that lie outside the tensor.
    pub fn write(&self, copy: BulkCopy, shared: Register, code: &mut Code) -> Register {
        let total = value!(code, B32, "mov.b32", 0);
        code.only_if(self.is_valid, |code| {
            let rows = self.rows(code);
            let tensor = value!(code, B64, "mov.b64", words(&self.map[..2]).1);
            let is_inside = value!(code, Pred, "mov.pred", 1);
            // A row that is narrower than the swizzle still takes the swizzle's whole width.
            let swizzle_bytes = value!(code, B32, "mad.lo.u32", rows.swizzle_mask, CHUNK_BYTES, CHUNK_BYTES);
            let pitch = value!(code, B32, "max.u32", rows.bytes, swizzle_bytes);
            let laid = value!(code, B32, "mov.b32", 0);
            self.each_row(self.coordinates.len() - 1, tensor, is_inside, code, &|code, row, is_inside| {
                let n_chunks = value!(code, B32, "shr.u32", rows.bytes, 4);
                code.count_to(n_chunks, |code, chunk| {
                    Chunk::new(rows, (shared, laid), (row, is_inside), chunk, code).transfer(copy, code)
                });
                code.push(instruction!("add.u32", laid, laid, pitch));
                code.push(instruction!("add.u32", total, total, rows.bytes));
            });
        });
        total
    }

    /// Loops over one dimension and those within it. `visit` gets each row's address, and whether the tensor has it.
    fn each_row(
        &self,
        dimension: usize,
        start: Register,
        is_inside: Register,
        code: &mut Code,
        visit: &dyn Fn(&mut Code, Register, Register),
    ) {
        if dimension == 0 {
            return visit(code, start, is_inside);
        }
        let step = self.count(layout::element_stride_less_one(dimension), code);
        let last = self.field(layout::last_box_index(dimension), code);
        let rounded_up = value!(code, B32, "add.u32", last, step);
        let count = value!(code, B32, "div.u32", rounded_up, step);
        let halves = layout::stride(dimension).map(|field| self.field(field, code));
        let units = value!(code, B64, "mov.b64", words(&halves).1);
        let stride = value!(code, B64, "mul.lo.u64", units, layout::STRIDE_UNIT as i64);
        let last_index = self.field(layout::last_index(dimension), code);
        code.count_to(count, |code, index| {
            let coordinate = value!(code, B32, "mad.lo.s32", index, step, self.coordinates[dimension]);
            let is_past_start = value!(code, Pred, "setp.ge.and.s32", coordinate, 0, is_inside);
            let is_inside = value!(code, Pred, "setp.le.and.u32", coordinate, last_index, is_past_start);
            let wide = value!(code, B64, "cvt.s64.s32", coordinate);
            let start = value!(code, B64, "mad.lo.s64", wide, stride, start);
            self.each_row(dimension - 1, start, is_inside, code, visit);
        });
    }
}

/// Sixteen bytes of one row of the box.
struct Chunk {
    rows: Rows,
    shared: Register,
    global: Register,
    /// How many bytes of the tensor's row lie from here on. Zero where the chunk begins outside the tensor.
    room: Register,
}

impl Chunk {
    fn new(
        rows: Rows,
        (box_start, laid): (Register, Register),
        (row, is_inside): (Register, Register),
        chunk: Register,
        code: &mut Code,
    ) -> Self {
        let within = value!(code, B32, "mad.lo.u32", chunk, CHUNK_BYTES, laid);
        let start = value!(code, B32, "cvt.u32.u64", box_start);
        let unswizzled = value!(code, B32, "add.u32", start, within);
        let moved = swizzled(code, unswizzled, rows.swizzle_mask, 0.into());
        let distance = value!(code, B32, "sub.u32", moved, start);
        let along = value!(code, B64, "mad.wide.s32", chunk, CHUNK_BYTES, rows.start);
        let begins_inside = value!(code, Pred, "setp.lt.and.u64", along, rows.tensor_bytes, is_inside);
        let rest = value!(code, B64, "sub.s64", rows.tensor_bytes, along);
        Self {
            rows,
            shared: offset_by(code, box_start, distance),
            global: value!(code, B64, "add.s64", row, along),
            room: value!(code, B64, "selp.b64", rest, 0, begins_inside),
        }
    }

    fn transfer(&self, copy: BulkCopy, code: &mut Code) {
        match copy.reduction {
            Some((op, _)) => self.whole(code).reduce(op, code),
            None if copy.to == Space::Global => self.store(code),
            None => self.load(code),
        }
    }

    /// Runs `write` for each element of a size that the tensor has here, with its distance from the chunk's start.
    fn each_element(&self, bytes: i64, code: &mut Code, write: impl FnOnce(&mut Code, Register)) {
        let has_any = value!(code, Pred, "setp.ge.u64", self.room, bytes);
        code.only_if(has_any, |code| {
            let there = value!(code, B64, "min.u64", self.room, CHUNK_BYTES);
            let narrow = value!(code, B32, "cvt.u32.u64", there);
            let count = value!(code, B32, "div.u32", narrow, bytes);
            code.count_to(count, |code, index| {
                let distance = value!(code, B32, "mul.lo.u32", index, bytes);
                write(code, distance);
            });
        });
    }

    fn load(&self, code: &mut Code) {
        let registers = [(); 4].map(|()| value!(code, B32, "mov.b32", self.rows.fill));
        let (_, data) = words(&registers);
        let is_whole = value!(code, Pred, "setp.ge.u64", self.room, CHUNK_BYTES);
        code.only_if(is_whole, |code| {
            code.push(instruction!("ld.global.v4.b32", data, at(self.global, 0)));
            code.only_if(self.rows.rounds, |code| registers.into_iter().for_each(|word| round_to_tf32(word, code)));
        });
        code.push(instruction!("st.shared::cluster.v4.b32", at(self.shared, 0), data));
        let is_partial = value!(code, Pred, "not.pred", is_whole);
        code.only_if(is_partial, |code| self.load_end_of_row(code));
    }

    fn load_end_of_row(&self, code: &mut Code) {
        let ends =
            |code: &mut Code, distance| [self.shared, self.global].map(|start| at(offset_by(code, start, distance), 0));
        let is_exact = value!(code, Pred, "not.pred", self.rows.rounds);
        code.only_if(is_exact, |code| {
            self.each_element(1, code, |code, distance| {
                let [to, from] = ends(code, distance);
                let byte = value!(code, B16, "ld.global.u8", from);
                code.push(instruction!("st.shared::cluster.u8", to, byte));
            })
        });
        code.only_if(self.rows.rounds, |code| {
            self.each_element(4, code, |code, distance| {
                let [to, from] = ends(code, distance);
                let word = value!(code, B32, "ld.global.b32", from);
                round_to_tf32(word, code);
                code.push(instruction!("st.shared::cluster.b32", to, word));
            })
        });
    }

    /// The copy engine writes whole chunks, even the one in which a row of the tensor ends.
    fn whole(&self, code: &mut Code) -> Self {
        let begins_inside = value!(code, Pred, "setp.ne.u64", self.room, 0);
        Self { room: value!(code, B64, "selp.b64", CHUNK_BYTES, 0, begins_inside), ..*self }
    }

    fn store(&self, code: &mut Code) {
        let (_, data) = words(&[Type::B32; 4].map(|ty| code.register(ty)));
        let is_inside = value!(code, Pred, "setp.ne.u64", self.room, 0);
        code.push(only_if(is_inside, instruction!("ld.shared.v4.b32", data, at(self.shared, 0))));
        code.push(only_if(is_inside, instruction!("st.global.v4.b32", at(self.global, 0), data)));
    }

    fn reduce(&self, op: AtomicOp, code: &mut Code) {
        for (element, ty) in ELEMENTS.iter().filter_map(|element| Some((element, reduced_type(op, element)?))) {
            let has_format = value!(code, Pred, "setp.eq.u32", self.rows.format, i64::from(element.format));
            code.only_if(has_format, |code| {
                self.each_element(element.bytes.into(), code, |code, distance| {
                    let [to, from] = [self.global, self.shared].map(|start| at(offset_by(code, start, distance), 0));
                    let operand = code.compute(ty.untyped(), &format!("ld.shared.{}", ty.untyped()), [from]);
                    match element.name {
                        "float32" => add_keeping_subnormals(to, operand, code),
                        _ => reduce(code, op, ty, Space::Global, to, operand.into()),
                    }
                })
            });
        }
    }
}

/// An atomic addition in global memory would flush them.
fn add_keeping_subnormals(address: Operand, addend: Register, code: &mut Code) {
    let expected = value!(code, B32, "mov.b32", 0);
    code.repeat(|code| {
        let sum = value!(code, B32, "add.rn.f32", expected, addend);
        let found = value!(code, B32, "atom.relaxed.gpu.global.cas.b32", address, expected, sum);
        let has_failed = value!(code, Pred, "setp.ne.b32", found, expected);
        code.push(instruction!("mov.b32", expected, found));
        has_failed
    });
}

/// To the nearest, and to even at a tie.
fn round_to_tf32(word: Register, code: &mut Code) {
    let odd = value!(code, B32, "bfe.u32", word, 13, 1);
    let nudged = value!(code, B32, "add.u32", word, odd);
    let raised = value!(code, B32, "add.u32", nudged, 0xfff);
    let rounded = value!(code, B32, "and.b32", raised, 0xffff_e000);
    let is_nan = value!(code, Pred, "setp.nan.f32", word, word);
    code.push(instruction!("selp.b32", word, 0x7fff_e000, rounded, is_nan));
}

/// The type of the atomic that a tensor of such elements is reduced with, where there is one.
fn reduced_type(op: AtomicOp, element: &Element) -> Option<Type> {
    use AtomicOp::*;
    let ty = element.atomic_type?;
    match (op, ty) {
        (And | Or | Xor, _) if !ty.is_float() => Some(ty.untyped()),
        (Add, Type::S64) => Some(Type::U64),
        (Add, _) | (Increment | Decrement, Type::U32) => Some(ty),
        (Min | Max, _) if !ty.is_float() => Some(ty),
        _ => None,
    }
}
