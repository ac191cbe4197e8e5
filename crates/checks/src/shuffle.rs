//! Which lane a `shfl` reads from.

use lanewise_ptx::Instruction;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

impl Shuffle {
    pub fn of(instruction: &Instruction) -> Option<Self> {
        let modes = [("up", Self::Up), ("down", Self::Down), ("bfly", Self::Butterfly), ("idx", Self::Index)];
        modes.into_iter().find(|(name, _)| instruction.opcode == "shfl" && instruction.has(name)).map(|(_, mode)| mode)
    }

    /// From the instruction's operands `b` and `c`. `None` when that is out of range, and the lane keeps its own value.
    #[inline]
    pub fn source(self, lane: usize, b: u32, c: u32) -> Option<usize> {
        let (lane, b, segment_mask) = (lane as i32, b as i32 & 31, c as i32 >> 8 & 31);
        let limit = lane & segment_mask | c as i32 & 31 & !segment_mask;
        let source = match self {
            Self::Up => lane - b,
            Self::Down => lane + b,
            Self::Butterfly => lane ^ b,
            Self::Index => lane & segment_mask | b & !segment_mask,
        };
        (if self == Self::Up { source >= limit } else { source <= limit }).then_some(source as usize & 31)
    }
}
