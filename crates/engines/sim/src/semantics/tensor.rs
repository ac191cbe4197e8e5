//! Matrix products across a warp, rounded as the tensor cores of sm_90 round them.

use lanewise_checks::WARP;
use lanewise_ptx::op::{self, Element, Finish, FloatOp, Fragment, Role, Rounding, Shape};
use lanewise_ptx::{Instruction, Type};

use super::Layout;
use super::softfloat::Format;
use super::{Collective, Formula, extend, float, ones};
use crate::rows::{Row, join, split};

/// A sum keeps this many bits below the leading one of its largest term, and drops the rest of each term.
const KEPT_BITS: i32 = 25;
const FLOAT8_KEPT_BITS: i32 = 13;
const LEAST_EXPONENT: i32 = -133;
/// What stand for the exponents of zero, and of infinity and NaN.
const NO_EXPONENT: i32 = -1000;
const NOT_FINITE: i32 = 10_000;
const WHOLE: f64 = (3u64 << 51) as f64;

/// Where each lane's elements lie in a matrix whose lines run along `k`, or along the rows of an accumulator.
pub struct Places {
    pub element: Element,
    /// For each element of a fragment, and each lane.
    pub indices: Vec<[u16; WARP]>,
}

impl Places {
    pub fn new(layout: Layout) -> Self {
        let fragment = layout.0;
        let (rows, columns) = fragment.size();
        let index = |lane: usize, index: u32| match layout.position(lane as u32, index) {
            (row, column) if fragment.role == Role::B => (column * rows + row) as u16,
            (row, column) => (row * columns + column) as u16,
        };
        Self {
            element: fragment.element,
            indices: (0..layout.len()).map(|at| std::array::from_fn(|lane| index(lane, at))).collect(),
        }
    }

    pub fn rows(&self) -> usize {
        (self.indices.len() * self.element.bits() as usize).div_ceil(32)
    }

    fn gather(&self, rows: &[Row]) -> Vec<u64> {
        let bits = self.element.bits();
        let mut matrix = vec![0; self.indices.len() * WARP];
        for (start, indices) in (0..).step_by(bits as usize).zip(&self.indices) {
            let low = &rows[start / 32];
            let high = if bits == 64 { &rows[start / 32 + 1] } else { &Row::ZERO };
            (0..WARP).for_each(|lane| {
                matrix[usize::from(indices[lane])] = join(low[lane], high[lane]) >> (start % 32) & ones(bits)
            });
        }
        matrix
    }

    fn scatter(&self, matrix: &[u64], rows: &mut [Row]) {
        rows.fill(Row::ZERO);
        for (start, indices) in (0..).step_by(self.element.bits() as usize).zip(&self.indices) {
            for (lane, &index) in indices.iter().enumerate() {
                let words = split(matrix[usize::from(index)] << (start % 32));
                rows[start / 32..].iter_mut().zip(words).for_each(|(row, word)| row[lane] |= word);
            }
        }
    }
}

/// `None` for the elements whose sums are exact.
fn format_of(element: Element) -> Option<Format> {
    match element {
        Element::F32 | Element::Tf32 => Some(Format::F32),
        Element::F16 => Some(Format::F16),
        Element::Bf16 => Some(Format::BF16),
        Element::Float8(kind) => Some(Format::of_float8(kind)),
        Element::F64 | Element::Integer { .. } => None,
    }
}

/// An element of a factor, as [`term`] gives it.
fn factor(element: Element, bits: u64) -> (f64, i32) {
    let format = format_of(element).unwrap_or(Format::F32);
    match element {
        // The hardware widens 8-bit floats to halves.
        Element::Float8(_) => term(Format::F16, Format::F16.pack(format.unpack(bits), Rounding::Nearest)),
        Element::Tf32 => term(format, bits >> 13 << 13),
        _ => term(format, bits),
    }
}

/// A float's value, and the exponent by which the hardware aligns it.
fn term(format: Format, bits: u64) -> (f64, i32) {
    let value = format.to_f64(bits);
    let field = ((bits & !format.sign()) >> format.fraction_bits).max(1);
    let exponent = if value.is_finite() { field as i32 - format.bias() } else { NOT_FINITE };
    (value, if value == 0.0 { NO_EXPONENT } else { exponent })
}

/// A matrix's values and their exponents, line after line.
type Terms = (Vec<f64>, Vec<i32>);

/// One step of a tensor core: exact products, aligned to the largest and cut short, summed, and rounded once.
#[multiversion::multiversion(targets("x86_64+avx2+fma+bmi1+bmi2+lzcnt+popcnt"))]
fn fused_sum(a: (&[f64], &[i32]), b: (&[f64], &[i32]), c: (f64, i32), format: Format, kept_bits: i32) -> u64 {
    let largest = a.1.iter().zip(b.1).fold(c.1.max(LEAST_EXPONENT), |largest, (a, b)| a.wrapping_add(*b).max(largest));
    let products = || a.0.iter().zip(b.0).map(|(a, b)| a * b);
    let sum = if largest > NOT_FINITE + NO_EXPONENT - 200 {
        products().sum::<f64>() + c.0
    } else {
        let scale = f64::from_bits(((1023 + kept_bits - largest) as u64) << 52);
        // Past 1.5 * 2^52 a double's bits count whole numbers, and integers add in vectors.
        let whole = |term: f64| ((term * scale).trunc() + WHOLE).to_bits().wrapping_sub(WHOLE.to_bits());
        products().map(whole).fold(whole(c.0), u64::wrapping_add) as i64 as f64 / scale
    };
    let bits = if format == Format::F16 || sum.is_nan() || sum.abs() >= 2f64.powi(128) {
        format.pack(Format::F64.unpack(sum.to_bits()), Rounding::Nearest)
    } else {
        let towards_zero = (sum as f32).to_bits() - u32::from(f64::from(sum as f32).abs() > sum.abs());
        let n_dropped = (23 - kept_bits).max(0);
        (towards_zero >> n_dropped << n_dropped).into()
    };
    if bits == format.sign() { 0 } else { bits }
}

pub struct Product {
    shape: Shape,
    /// A, B, C and D.
    places: [Places; 4],
    /// Where the rows of A, B and C begin among the operands.
    starts: [usize; 3],
    saturates: bool,
    is_xor: bool,
    /// How many products are summed before each rounding.
    step: usize,
    /// Of doubles.
    fma: Formula,
    /// `wgmma` gives 8-bit floats to the cores as they are, where `mma` widens them first.
    is_native_float8: bool,
}

impl Product {
    /// `counts` are the rows that A and B take among the operands.
    pub fn new(product: op::Product, places: [Places; 4], counts: [usize; 2]) -> Self {
        let op::Product { shape, a, is_wmma, saturates, is_xor, rounding, .. } = product;
        let is_native_float8 = shape.m == 64 && matches!(a, Element::Float8(_));
        let step = match a {
            Element::Tf32 if is_wmma => 4,
            Element::Tf32 => 8,
            _ if is_native_float8 => 32,
            _ => 16,
        };
        let fma = float::formula(FloatOp::Fma, Type::F64, Finish { rounding, ..Finish::PLAIN });
        Self {
            shape,
            places,
            starts: [0, counts[0], counts[0] + counts[1]],
            saturates,
            is_xor,
            step,
            fma,
            is_native_float8,
        }
    }

    /// A, B and C.
    pub fn gather(&self, ins: &[Row]) -> [Vec<u64>; 3] {
        [0, 1, 2].map(|index| self.places[index].gather(&ins[self.starts[index]..]))
    }

    pub fn multiply(&self, [a, b, mut sums]: [Vec<u64>; 3], outs: &mut [Row]) {
        let n = self.shape.n as usize;
        let k = self.shape.k as usize;
        let lines = |index: usize| (index / n * k..index / n * k + k, index % n * k..index % n * k + k);
        if let [Some(from), Some(to)] = [2, 3].map(|at| format_of(self.places[at].element)) {
            let [a, b] = [(a, 0), (b, 1)].map(|(matrix, at)| self.terms(&matrix, self.places[at].element));
            for (index, sum) in sums.iter_mut().enumerate() {
                let (row, column) = lines(index);
                *sum = self.rounded_sum((&a, row.start), (&b, column.start), *sum, from, to);
            }
        } else {
            for (index, sum) in sums.iter_mut().enumerate() {
                let (row, column) = lines(index);
                *sum = self.exact_sum(a[row].iter().copied().zip(b[column].iter().copied()), *sum);
            }
        }
        self.places[3].scatter(&sums, outs);
    }

    /// In the order in which the hardware takes them. Of 8-bit floats it first takes two from every four.
    fn terms(&self, matrix: &[u64], element: Element) -> Terms {
        if self.is_native_float8 {
            return matrix.iter().map(|&bits| term(format_of(element).unwrap_or(Format::F16), bits)).collect();
        }
        let source =
            |at: usize| if element.bits() == 8 { at & !31 | (at & 14) << 1 | at >> 3 & 2 | at & 1 } else { at };
        (0..matrix.len()).map(|at| factor(element, matrix[source(at).min(matrix.len() - 1)])).collect()
    }

    /// Takes each factor with the start of its line.
    fn rounded_sum(&self, a: (&Terms, usize), b: (&Terms, usize), c: u64, from: Format, to: Format) -> u64 {
        let format = if from == to { to } else { Format::F32 };
        let convert = |to: Format, from: Format, bits| {
            if from == to { bits } else { to.pack(from.unpack(bits), Rounding::Nearest) }
        };
        let k = self.shape.k as usize;
        let step = self.step.min(self.shape.k as usize);
        fn part((terms, start): (&Terms, usize), at: usize, step: usize) -> (&[f64], &[i32]) {
            (&terms.0[start + at..][..step], &terms.1[start + at..][..step])
        }
        let steps = (0..k).step_by(step).map(|at| (part(a, at, step), part(b, at, step)));
        let kept_bits = if self.is_native_float8 { FLOAT8_KEPT_BITS } else { KEPT_BITS };
        let sum = |start| steps.fold(start, |sum, (a, b)| fused_sum(a, b, term(format, sum), format, kept_bits));
        // 8-bit floats go through the cores with no addend, which an ordinary addition then brings in.
        if self.places[0].element.bits() == 8 && !self.is_native_float8 {
            return to.pack(format.unpack(sum(0)).plus(from.unpack(c), Rounding::Nearest), Rounding::Nearest);
        }
        convert(to, format, sum(convert(format, from, c)))
    }

    /// Of doubles, integers or bits.
    fn exact_sum(&self, pairs: impl Iterator<Item = (u64, u64)>, c: u64) -> u64 {
        let [Element::Integer { bits, is_signed: a_sign }, Element::Integer { is_signed: b_sign, .. }] =
            [0, 1].map(|at| self.places[at].element)
        else {
            return pairs.fold(c, |sum, (a, b)| self.fma.apply([a, b, sum, 0]));
        };
        let product = |(a, b): (u64, u64)| {
            if self.is_xor { (a ^ b) as i64 } else { extend(a, bits, a_sign) as i64 * extend(b, bits, b_sign) as i64 }
        };
        let sum = i64::from(c as i32) + pairs.map(product).sum::<i64>();
        (if self.saturates { sum.clamp(i32::MIN.into(), i32::MAX.into()) } else { sum } as u32).into()
    }
}

/// `mma` and `wmma.mma`. Sparse products, and the four small ones of `m8n8k4` on halves, are left out.
pub fn product(instruction: &Instruction, product: op::Product) -> Option<Collective> {
    let op::Product { shape, a, b, c, d, .. } = product;
    if instruction.sources().len() != 3 {
        return None;
    }
    let places = |role, element| Layout::of(Fragment { role, shape, element }).map(Places::new);
    let places =
        [places(Role::A, a)?, places(Role::B, b)?, places(Role::Accumulator, c)?, places(Role::Accumulator, d)?];
    let ty = if a.bits() == 64 { Type::B64 } else { Type::B32 };
    let counts = [1, 2, 3, 0].map(|index| instruction.operands[index].elements().len() * ty.bits() as usize / 32);
    if places.iter().zip(counts).any(|(places, count)| count < places.rows()) {
        return None;
    }
    let product = Product::new(product, places, [counts[0], counts[1]]);
    Some(Collective {
        result: ty,
        ..Collective::new(instruction, &[ty; 3], counts[3], move |ins, _, outs| {
            product.multiply(product.gather(ins), outs)
        })
    })
}

/// `movmatrix`, which transposes a tile of 16-bit elements.
pub fn transpose(instruction: &Instruction) -> Collective {
    Collective::new(instruction, &[Type::B32], 1, |ins, _, outs| {
        let element = |row: usize, column: usize| ins[0][4 * row + column / 2] >> (column % 2 * 16) & 0xffff;
        outs[0] = Row::from_fn(|lane| element(lane % 4 * 2, lane / 4) | element(lane % 4 * 2 + 1, lane / 4) << 16);
    })
}
