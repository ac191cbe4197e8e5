//! Reads and writes operands. A register is an unsigned variable that holds bits; a value is read from it as `int`,
//! `uint`, `long`, `ulong`, `float` or `double`, so that C's promotions change nothing. A half is read as a float.

use lanewise_plan::FRAME;
use lanewise_ptx::op::Special;
use lanewise_ptx::{Operand, Type};
use lanewise_trace::Owner;

use super::function::Writer;

pub fn register_type(ty: Type) -> &'static str {
    match ty.bits() {
        1 | 32 => "uint",
        8 => "uchar",
        16 => "ushort",
        _ => "ulong",
    }
}

/// The C type with exactly these values.
pub fn exact_type(ty: Type) -> &'static str {
    match ty {
        Type::F16 | Type::F32 => "float",
        Type::F64 => "double",
        _ if ty.is_signed() => &register_type(ty)[1..],
        _ => register_type(ty),
    }
}

/// The type of a packed value's elements, and their number.
pub fn parts_of(ty: Type) -> (Type, u32) {
    if ty == Type::F16x2 { (Type::F16, 2) } else { (ty, 1) }
}

/// `bits` may have more above the type's own.
pub fn from_bits(bits: &str, ty: Type) -> Option<String> {
    Some(match ty {
        Type::Pred => format!("({bits} != 0)"),
        Type::F16 => format!("from_half({bits})"),
        Type::F32 => format!("as_float((uint){bits})"),
        Type::F64 => format!("as_double((ulong){bits})"),
        Type::B128 | Type::F16x2 | Type::Bf16 | Type::Bf16x2 | Type::Tf32 => return None,
        _ if ty.bits() < 32 => format!("({})({}){bits}", if ty.is_signed() { "int" } else { "uint" }, exact_type(ty)),
        _ => format!("({}){bits}", exact_type(ty)),
    })
}

/// A signed value keeps its sign, for a register that is wider than the type.
pub fn to_bits(value: &str, ty: Type) -> Option<String> {
    Some(match ty {
        Type::Pred => format!("(({value}) & 1)"),
        Type::F16 => format!("TO_HALF(_rte, {value})"),
        Type::F32 => format!("as_uint((float)({value}))"),
        Type::F64 => format!("as_ulong((double)({value}))"),
        Type::B128 | Type::F16x2 | Type::Bf16 | Type::Bf16x2 | Type::Tf32 => return None,
        _ => format!("({})({value})", exact_type(ty)),
    })
}

impl Writer<'_> {
    /// The address of a byte of a variable, in the variable's own space, or else generic.
    pub fn address_of(&self, name: &str, offset: i64, generic: bool) -> Option<String> {
        let memory = self.context.memory;
        if name == FRAME {
            let window = if generic { memory.layout.local_window.start } else { 0 };
            return Some(format!("(base + {:#x}ul)", window.wrapping_add_signed(offset)));
        }
        let start = memory.address_of(&Owner::Variable(name.into()), generic)?;
        Some(format!("{:#x}ul", start.wrapping_add_signed(offset)))
    }

    fn special(&self, register: Special) -> Option<String> {
        let launch = self.context.job.launch;
        Some(match register {
            Special::Thread(axis) => format!("s->tid[{axis}]"),
            Special::Block(axis) => format!("s->ctaid[{axis}]"),
            Special::BlockSize(axis) => format!("{}u", launch.block.0[axis]),
            Special::GridSize(axis) => format!("{}u", launch.grid.0[axis]),
            Special::LocalSize(axis) => format!("LOCAL_SIZE(s, {axis})"),
            Special::GlobalSize(axis) => format!("{}ul", launch.global_size(axis)),
            Special::GlobalOffset(axis) => format!("{}ul", launch.global_offset[axis]),
            Special::WorkDimensions => format!("{}u", launch.dimensions),
            Special::SubGroupSize => format!("{}u", launch.sub_group),
            Special::Lane => "(s->thread % GROUP_SIZE % 32)".into(),
            _ => return None,
        })
    }

    /// `ty` says only how to take a decimal literal.
    pub fn bits(&mut self, operand: &Operand, ty: Type) -> Option<String> {
        let literal = match operand {
            Operand::Register(register) => return Some(self.note(*register, false)),
            Operand::Not(register) => return Some(format!("(!{})", self.note(*register, false))),
            Operand::Special(_) => return self.special(operand.special()?),
            Operand::Int(value) => *value as u64,
            Operand::F32(bits) if ty == Type::F64 => f64::from(f32::from_bits(*bits)).to_bits(),
            Operand::F32(bits) => (*bits).into(),
            Operand::F64(bits) if ty.bits() == 32 => (f64::from_bits(*bits) as f32).to_bits().into(),
            Operand::F64(bits) => *bits,
            Operand::Symbol(name, offset) => return self.address_of(name, *offset, false),
            _ => return None,
        };
        Some(format!("{literal:#x}ul"))
    }

    pub fn read(&mut self, operand: &Operand, ty: Type) -> Option<String> {
        from_bits(&self.bits(operand, ty)?, ty)
    }

    pub fn write_bits(&mut self, destination: &Operand, bits: &str) -> Option<()> {
        if *destination != Operand::Sink {
            let register = self.note(destination.register()?, true);
            self.line(format!("{register} = {bits};"));
        }
        Some(())
    }

    pub fn write(&mut self, destination: &Operand, ty: Type, value: &str) -> Option<()> {
        self.write_bits(destination, &to_bits(value, ty)?)
    }

    /// Takes what a load of type `ty` found, which is extended by its sign if the type has one.
    pub fn write_loaded(&mut self, destination: &Operand, ty: Type, bits: &str) -> Option<()> {
        self.write(destination, if ty.is_signed() { ty } else { ty.untyped() }, bits)
    }
}
