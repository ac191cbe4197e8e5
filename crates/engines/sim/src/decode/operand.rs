//! Reads operands into words, and writes words to registers, widening and narrowing as PTX does.

use lanewise_ptx::op::{self, LaneMask};
use lanewise_ptx::{Operand, Register, Type};
use smallvec::smallvec;

use super::{Lowered, Lowering, ZERO, rows_of};
use crate::code::{Kind, Special, Word, Words};
use crate::rows::split;
use crate::semantics::{Formula, Kernel, ones, simd};

pub fn constant(value: u64) -> Words {
    split(value).into_iter().map(Word::Constant).collect()
}

/// The bits of a float literal, in the instruction's own width.
pub fn literal(operand: &Operand, ty: Type) -> Option<u64> {
    Some(match (operand, ty) {
        (&Operand::Int(value), Type::Pred) => (value != 0).into(),
        (&Operand::Int(value), _) => value as u64,
        (&Operand::F32(bits), Type::F64) => f64::from(f32::from_bits(bits)).to_bits(),
        (&Operand::F32(bits), _) => bits.into(),
        (&Operand::F64(bits), Type::F32 | Type::B32) => (f64::from_bits(bits) as f32).to_bits().into(),
        (&Operand::F64(bits), _) => bits,
        _ => return None,
    })
}

impl Lowering<'_> {
    pub(super) fn type_of(&self, register: Register) -> Type {
        self.scope.function.registers[register.index()]
    }

    pub(super) fn register(&self, register: Register) -> Words {
        let first = self.scope.registers[register.index()];
        (first..).take(rows_of(self.type_of(register))).map(Word::Virtual).collect()
    }

    /// Gives as many words as the type has, zero-extended.
    pub(super) fn read(&mut self, operand: &Operand, ty: Type) -> Lowered<Words> {
        let (mut words, bits) = match operand {
            Operand::Register(register) => (self.register(*register), self.type_of(*register).bits()),
            Operand::Not(register) => (smallvec![self.apply(simd::not(), &self.register(*register)[..1])], 1),
            Operand::Special(name) => {
                (self.special(operand.special().ok_or_else(|| format!("the register `{name}`"))?), 64)
            }
            Operand::Symbol(name, offset) => (self.address_of(name, *offset)?, 64),
            Operand::Vector(elements) if !elements.is_empty() => (self.packed(elements, ty)?, ty.bits()),
            _ => (constant(literal(operand, ty).ok_or("this form of operand")? & ones(ty.bits().min(64))), 0),
        };
        words.resize(rows_of(ty), ZERO);
        if ty.bits() < bits.min(32) {
            words[0] = self.apply(simd::extract(0, ty.bits(), false, 32), &words);
        }
        Ok(words)
    }

    fn packed(&mut self, elements: &[Operand], ty: Type) -> Lowered<Words> {
        let element = element_type(ty, elements.len())?;
        let mut words = smallvec![ZERO; rows_of(ty)];
        for (index, operand) in (0..).zip(elements) {
            let value = self.read(operand, element)?;
            self.deposit(&mut words, index * element.bytes(), element, &value)?;
        }
        Ok(words)
    }

    /// Puts a value at a byte of a run of words.
    pub(super) fn deposit(&mut self, words: &mut [Word], offset: u32, ty: Type, value: &[Word]) -> Lowered {
        let written = words.get_mut(offset as usize / 4..).and_then(|rest| rest.get_mut(..value.len()));
        let written =
            written.filter(|_| offset.is_multiple_of(ty.bytes().min(4))).ok_or("a write outside a parameter")?;
        match ty.bytes() {
            bytes @ ..4 => written[0] = self.apply(simd::insert(offset % 4 * 8, bytes * 8), &[written[0], value[0]]),
            _ => written.copy_from_slice(value),
        }
        Ok(())
    }

    /// The value at a byte of a run of words, which is zero past their end.
    pub(super) fn withdraw(&mut self, words: &[Word], offset: u32, ty: Type) -> Lowered<Words> {
        if !offset.is_multiple_of(ty.bytes().min(4)) {
            return Err("a misaligned read of a parameter".into());
        }
        let word = |index: usize| words.get(offset as usize / 4 + index).copied().unwrap_or(ZERO);
        Ok(match ty.bytes() {
            bytes @ ..4 => smallvec![self.apply(simd::extract(offset % 4 * 8, bytes * 8, false, 32), &[word(0)])],
            _ => (0..rows_of(ty)).map(word).collect(),
        })
    }

    /// Extends a value as its type says, or cuts it short.
    pub(super) fn resize(&mut self, value: &[Word], ty: Type, bits: u32) -> Words {
        let mut words: Words = value.into();
        if ty.bits().min(32) > bits || ty.is_signed() && ty.bits() < bits.min(32) {
            words[0] = self.apply(simd::extract(0, ty.bits().min(bits), ty.is_signed(), bits.min(32)), &words[..1]);
        }
        let count = bits.div_ceil(32) as usize;
        let is_extended = ty.is_signed() && words.len() < count;
        let fill = if is_extended { self.apply(simd::sign_of(), &words[words.len() - 1..]) } else { ZERO };
        words.resize(count, fill);
        words
    }

    pub(super) fn copy(&mut self, to: &[Word], from: &[Word]) {
        to.iter().zip(from).for_each(|(&to, &from)| self.push(Kind::Move, &[to], &[from]));
    }

    pub(super) fn write(&mut self, operand: &Operand, ty: Type, value: &[Word]) -> Lowered {
        match operand {
            Operand::Register(register) => {
                let value = self.resize(value, ty, self.type_of(*register).bits());
                self.copy(&self.register(*register), &value);
            }
            Operand::Vector(elements) if !elements.is_empty() => {
                let element = element_type(ty, elements.len())?;
                for (index, operand) in (0..).zip(elements) {
                    let part = self.withdraw(value, index * element.bytes(), element)?;
                    self.write(operand, element, &part)?;
                }
            }
            Operand::Sink => {}
            _ => return Err("this form of destination".into()),
        }
        Ok(())
    }

    pub(super) fn add_constant(&mut self, value: &[Word], addend: u64) -> Words {
        let addend = constant(addend);
        match *value {
            [low, high] => self.produce(Kind::Compute(simd::add64()), 2, &[low, high, addend[0], addend[1]]),
            _ => smallvec![self.apply(simd::add32(), &[value[0], addend[0]])],
        }
    }

    /// The local address of a byte of the routine's frame.
    pub(super) fn frame_address(&mut self, offset: i64) -> Words {
        let start = if self.is_entry { ZERO } else { self.produce(Kind::FrameStart, 1, &[])[0] };
        self.add_constant(&[start, ZERO], u64::from(crate::memory::FIRST_LOCAL).wrapping_add_signed(offset))
    }

    /// In the symbol's own space.
    pub(super) fn address_of(&mut self, name: &str, offset: i64) -> Lowered<Words> {
        if name == lanewise_plan::FRAME {
            return Ok(self.frame_address(offset));
        }
        let address = self.map.address_of(name).ok_or_else(|| format!("the undefined symbol `{name}`"))?;
        Ok(constant(address.wrapping_add_signed(offset)))
    }

    /// A number that the block's coordinates decide.
    fn of_block(&mut self, work_out: impl Fn([u64; 3]) -> u64 + Send + Sync + 'static) -> Words {
        let formula = Formula::new(Type::U32, &[Type::U32; 3], move |[x, y, z, _]| work_out([x, y, z]));
        smallvec![self.apply(formula.into_kernel(), &[0, 1, 2].map(|axis| Word::Special(Special::Block(axis))))]
    }

    fn special(&mut self, register: op::Special) -> Words {
        use op::Special::*;
        let cluster = self.launch.cluster.0.map(u64::from);
        let varying = |special| smallvec![Word::Special(special)];
        constant(match register {
            Thread(axis) => return varying(Special::Thread(axis as u8)),
            Block(axis) => return varying(Special::Block(axis as u8)),
            Cluster(axis) => return self.of_block(move |block| block[axis] / cluster[axis]),
            BlockInCluster(axis) => return self.of_block(move |block| block[axis] % cluster[axis]),
            RankInCluster => {
                return self.of_block(move |block| {
                    (0..3).rfold(0, |rank, axis| rank * cluster[axis] + block[axis] % cluster[axis])
                });
            }
            Lane => return varying(Special::Lane),
            Warp => return varying(Special::Warp),
            LaneMask(lanes) => return smallvec![self.apply(lane_mask(lanes), &[Word::Special(Special::Lane)])],
            Clock => return self.produce(Kind::Clock, 2, &[]),
            ClockHigh => return smallvec![self.produce(Kind::Clock, 2, &[])[1]],
            LocalSize(axis) if self.launch.shortfall[axis] > 0 => {
                let size = u64::from(self.launch.block.0[axis]);
                let range = self.launch.global_size(axis);
                return self.of_block(move |block| size.min(range - block[axis] * size));
            }
            GlobalSize(axis) => self.launch.global_size(axis),
            BlockSize(axis) | LocalSize(axis) => self.launch.block.0[axis].into(),
            GridSize(axis) => self.launch.grid.0[axis].into(),
            Clusters(axis) => self.launch.clusters().0[axis].into(),
            ClusterSize(axis) => cluster[axis],
            BlocksInCluster => self.launch.cluster.count(),
            IsExplicitCluster => (self.launch.cluster.count() > 1).into(),
            SubGroupSize => self.launch.sub_group.into(),
            StackLimit => self.launch.stack_limit().into(),
            GlobalOffset(axis) => self.launch.global_offset[axis],
            WorkDimensions => self.launch.dimensions.into(),
            DynamicSharedBytes => self.launch.dynamic_shared_bytes.into(),
            TotalSharedBytes => self.map.shared_in_use(),
            WarpSize => 32,
            MaxWarps => 64,
            ReservedShared => crate::memory::RESERVED_SHARED.start.into(),
            // The simulator is one multiprocessor.
            Multiprocessors | GridId => 1,
            Multiprocessor => 0,
            GridWorkspaceHigh | GridWorkspaceLow if !self.launch.cooperative => 0,
            GridWorkspaceHigh => crate::memory::GRID_WORKSPACE >> 32,
            GridWorkspaceLow => (crate::memory::GRID_WORKSPACE as u32).into(),
        })
    }
}

fn lane_mask(lanes: LaneMask) -> Kernel {
    match lanes {
        LaneMask::Equal => simd::lane_mask(1, 0),
        LaneMask::Below => simd::lane_mask(1, u32::MAX),
        LaneMask::BelowOrEqual => simd::lane_mask(2, u32::MAX),
        LaneMask::AboveOrEqual => simd::lane_mask(u32::MAX, 0),
        LaneMask::Above => simd::lane_mask(u32::MAX << 1, 0),
    }
}

fn element_type(whole: Type, count: usize) -> Lowered<Type> {
    let types = [Type::B8, Type::B16, Type::B32, Type::B64, Type::B128];
    let element = types.into_iter().find(|ty| ty.bits() * count as u32 == whole.bits());
    element.ok_or_else(|| format!("a vector of {count} elements in {} bits", whole.bits()))
}
