//! Which lane holds which element of a matrix. PTX specifies this for `mma`; for `wmma` it is what sm_80 and sm_90 do.
//!
//! Fragments are made of tiles of eight lines. Each group of four lanes holds one line, a few elements in each lane.

use lanewise_ptx::Instruction;

use super::choose;
use super::softfloat::Format;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    Float(Format),
    /// A single whose lowest 13 bits are ignored.
    Tf32,
    Integer {
        bits: u32,
        is_signed: bool,
    },
}

impl Element {
    /// Those that an instruction names, in order.
    pub fn all_of(instruction: &Instruction) -> Vec<Self> {
        let integer = |bits, is_signed| Self::Integer { bits, is_signed };
        let element = |name: &String| {
            Some(match name.as_str() {
                "f64" => Self::Float(Format::F64),
                "f32" => Self::Float(Format::F32),
                "f16" => Self::Float(Format::F16),
                "bf16" => Self::Float(Format::BF16),
                "e4m3" => Self::Float(Format::E4M3),
                "e5m2" => Self::Float(Format::E5M2),
                "tf32" => Self::Tf32,
                "b1" => integer(1, false),
                "s4" | "u4" | "s8" | "u8" | "s32" => integer(name[1..].parse().ok()?, name.starts_with('s')),
                _ => return None,
            })
        };
        instruction.modifiers.iter().filter_map(element).collect()
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::Float(format) => format.bits(),
            Self::Tf32 => 32,
            Self::Integer { bits, .. } => bits,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    A,
    B,
    Accumulator,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dimensions {
    pub m: u32,
    pub n: u32,
    pub k: u32,
}

impl Dimensions {
    pub fn of(instruction: &Instruction) -> Option<Self> {
        instruction.modifiers.iter().find_map(|modifier| {
            let size =
                |text: &str| text.parse().ok().filter(|size: &u32| size.is_power_of_two() && (4..=256).contains(size));
            let (m, rest) = modifier.strip_prefix('m')?.split_once('n')?;
            let (n, k) = rest.split_once('k')?;
            Some(Self { m: size(m)?, n: size(n)?, k: size(k)? })
                .filter(|own| [own.m, own.n].iter().all(|size| (8..=32).contains(size)))
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Fragment {
    pub role: Role,
    pub dimensions: Dimensions,
    pub element: Element,
}

impl Fragment {
    /// Of a `wmma.load` or `wmma.store`.
    pub fn of(instruction: &Instruction) -> Option<Self> {
        let role =
            choose(instruction, &[("a", Role::A), ("b", Role::B), ("c", Role::Accumulator), ("d", Role::Accumulator)])?;
        Self::new(role, Dimensions::of(instruction)?, *Element::all_of(instruction).first()?)
    }

    pub fn new(role: Role, dimensions: Dimensions, element: Element) -> Option<Self> {
        Some(Self { role, dimensions, element })
            .filter(|own| role == Role::Accumulator || dimensions.k >= 4 * own.run())
    }

    /// Rows and columns.
    pub fn size(self) -> (u32, u32) {
        let Dimensions { m, n, k } = self.dimensions;
        match self.role {
            Role::A => (m, k),
            Role::B => (k, n),
            Role::Accumulator => (m, n),
        }
    }

    /// How many elements each lane holds. A `wmma` fragment of halves repeats them until it has 16.
    pub fn len(self) -> u32 {
        self.size().0 * self.size().1 / 32
    }

    /// How many neighbouring elements a lane holds of one tile.
    fn run(self) -> u32 {
        if self.role == Role::Accumulator { 2 } else { (32 / self.element.bits()).max(1) }
    }

    /// The row and column of a lane's element.
    pub fn position(self, lane: u32, index: u32) -> (u32, u32) {
        let (Dimensions { m, n, k }, run, index) = (self.dimensions, self.run(), index % self.len());
        // The hardware multiplies 16 lines by 8, so it takes a product of 8 by 32 transposed.
        let is_transposed = m < n;
        let (lines, length) = match self.role {
            Role::A => (m, k),
            Role::B => (n, k),
            Role::Accumulator => (m.max(n), m.min(n)),
        };
        let is_tall = self.role == Role::Accumulator || (self.role == Role::A) != is_transposed;
        let (tile, stacked, across) = (index / run, if is_tall { (lines / 8).min(2) } else { 1 }, length / (4 * run));
        let line = lane / 4 + 8 * (tile % stacked + tile / (stacked * across) * stacked);
        let along = index % run + run * (lane % 4 + 4 * (tile / stacked % across));
        if self.role == Role::B || self.role == Role::Accumulator && is_transposed {
            (along, line)
        } else {
            (line, along)
        }
    }
}
