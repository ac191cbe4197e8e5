//! Lowers the instructions that only compute. None may be undefined in C for any operand: a broken kernel is
//! ordinary input, and a CPU's division by zero would end the process.

use lanewise_ptx::op::{AddressOp, Class, Comparison, Finish, FloatOp, IntegerOp, Logic, Op, Part, Relation};
use lanewise_ptx::{Instruction, Operand, Space, Type};

use super::function::Writer;
use super::operand::{from_bits, parts_of, register_type, to_bits};

fn float_value(op: FloatOp, finish: Finish, values: &[String]) -> Option<String> {
    use FloatOp::*;
    if finish != (Finish { flushes: finish.flushes, ..Finish::PLAIN }) {
        return None;
    }
    Some(match (op, values) {
        (Add, [a, b]) => format!("{a} + {b}"),
        (Sub, [a, b]) => format!("{a} - {b}"),
        (Mul, [a, b]) => format!("{a} * {b}"),
        (Div | DivApprox | DivFull, [a, b]) => format!("{a} / {b}"),
        (Rcp | RcpApprox, [a]) => format!("1 / {a}"),
        (Neg, [a]) => format!("-{a}"),
        (Fma, [a, b, c]) => format!("fma({a}, {b}, {c})"),
        (Copysign, [sign, magnitude]) => format!("copysign({magnitude}, {sign})"),
        (Abs, [a]) => format!("fabs({a})"),
        (Min(how), [a, b]) if how == Default::default() => format!("fmin({a}, {b})"),
        (Max(how), [a, b]) if how == Default::default() => format!("fmax({a}, {b})"),
        (Sqrt | SqrtApprox, [a]) => format!("sqrt({a})"),
        (Rsqrt, [a]) => format!("rsqrt({a})"),
        (Sin, [a]) => format!("sin({a})"),
        (Cos, [a]) => format!("cos({a})"),
        (Tanh, [a]) => format!("tanh({a})"),
        (Ex2, [a]) => format!("exp2({a})"),
        (Lg2, [a]) => format!("log2({a})"),
        _ => return None,
    })
}

/// `bits` are the operands as they are in their registers. Sums and products are unsigned, so that they wrap.
fn integer_value(op: IntegerOp, ty: Type, bits: &[String]) -> Option<String> {
    use IntegerOp::*;
    let read = |ty| bits.iter().map(|bits| from_bits(bits, ty)).collect::<Option<Vec<_>>>();
    let typed = read(ty)?;
    let plain = read(ty.untyped())?;
    let width = ty.bits();
    let byte = |index: usize| Some(format!("((uint){} & 0xff)", bits.get(index)?));
    let shift = || from_bits(bits.last()?, Type::U32);
    Some(match (op, &typed[..], &plain[..]) {
        (Add, _, [a, b]) => format!("{a} + {b}"),
        (Sub, _, [a, b]) => format!("{a} - {b}"),
        (And, _, [a, b]) => format!("{a} & {b}"),
        (Or, _, [a, b]) => format!("{a} | {b}"),
        (Xor, _, [a, b]) => format!("{a} ^ {b}"),
        (Not, _, [a]) => format!("~{a}"),
        (Neg, _, [a]) => format!("0 - {a}"),
        (Abs, [signed], [a]) => format!("{signed} < 0 ? 0 - {a} : {a}"),
        (Min, [a, b], _) => format!("min({a}, {b})"),
        (Max, [a, b], _) => format!("max({a}, {b})"),
        (Mul(part) | Mad(part), [a, b, ..], [plain_a, plain_b, ..]) => {
            let product = match part {
                Part::Wide => format!("(ulong){a} * (ulong){b}"),
                Part::High if width == 64 => format!("(ulong)mul_hi({a}, {b})"),
                Part::High => format!("((ulong){a} * (ulong){b} >> {width})"),
                Part::Low => format!("{plain_a} * {plain_b}"),
            };
            bits.get(2).map_or(product.clone(), |more| format!("{product} + {more}"))
        }
        (Div, [a, b], [plain, _]) if ty.is_signed() => format!("{b} == 0 ? -1 : {b} == -1 ? 0 - {plain} : {a} / {b}"),
        (Rem, [a, b], _) if ty.is_signed() => format!("{b} == 0 ? -1 : {b} == -1 ? 0 : {a} % {b}"),
        (Div, [a, b], _) => format!("{b} == 0 ? -1 : {a} / {b}"),
        (Rem, [a, b], _) => format!("{b} == 0 ? -1 : {a} % {b}"),
        (Shr, [a, _], _) if ty.is_signed() => format!("{a} >> min({}, {}u)", shift()?, width - 1),
        (Shr, [a, _], _) => format!("{by} < {width} ? {a} >> {by} : 0", by = shift()?),
        (Shl, _, [a, _]) => format!("{by} < {width} ? {a} << {by} : 0", by = shift()?),
        (Shf { is_left, clamps }, _, [low, high, by]) => {
            let by = if clamps { format!("min({by}, 32u)") } else { format!("({by} & 31)") };
            let joined = format!("((ulong){high} << 32 | {low})");
            if is_left { format!("{joined} << {by} >> 32") } else { format!("{joined} >> {by}") }
        }
        (Popc, _, [a]) => format!("popcount({a})"),
        (Clz, _, [a]) => format!("clz({a})"),
        (Brev, _, [a]) => format!("reverse_bits({a}) >> {}", 64 - width),
        (Bfe, _, [a, ..]) => format!("extract_bits({a}, {}, {}, {width}, {})", byte(1)?, byte(2)?, ty.is_signed()),
        (Bfi, _, [field, into, ..]) => format!("insert_bits({field}, {into}, {}, {})", byte(2)?, byte(3)?),
        (Szext { clamps: true }, _, [a, count]) => {
            format!("extract_bits({a}, 0, min({count}, 32u), 32, {})", ty.is_signed())
        }
        (Szext { clamps: false }, _, [a, count]) => {
            format!("extract_bits({a}, 0, {count} & 31, 32, {})", ty.is_signed())
        }
        (Prmt(None), _, [low, high, selectors]) => {
            format!("permute({low}, {high}, {selectors})")
        }
        _ => return None,
    })
}

fn comparison(relation: Relation, a: &str, b: &str) -> String {
    // C's comparisons are false for a NaN, so one that holds for a NaN is the opposite of its opposite.
    let outcomes = [relation.less, relation.equal, relation.greater].map(|holds| holds != relation.unordered);
    let ordered = match outcomes {
        [false, false, false] => "false".to_owned(),
        [true, false, false] => format!("{a} < {b}"),
        [false, true, false] => format!("{a} == {b}"),
        [false, false, true] => format!("{a} > {b}"),
        [true, true, false] => format!("{a} <= {b}"),
        [false, true, true] => format!("{a} >= {b}"),
        [true, false, true] => format!("({a} < {b} || {a} > {b})"),
        [true, true, true] => format!("({a} == {a} && {b} == {b})"),
    };
    if relation.unordered { format!("!({ordered})") } else { ordered }
}

fn result_type(op: IntegerOp, ty: Type) -> Type {
    match (op, ty.bits()) {
        (IntegerOp::Mul(Part::Wide) | IntegerOp::Mad(Part::Wide), 16) => Type::U32,
        (IntegerOp::Mul(Part::Wide) | IntegerOp::Mad(Part::Wide), _) => Type::U64,
        _ => ty,
    }
}

impl Writer<'_> {
    pub fn compute(&mut self, instruction: &Instruction) -> Option<()> {
        let destination = instruction.operands.first()?;
        let sources = instruction.sources();
        let integer = |op, ty| move |bits: &[String]| to_bits(&integer_value(op, ty, bits)?, result_type(op, ty));
        match (instruction.op(), sources) {
            (Op::Memory(_), _) => self.parameter(instruction),
            (Op::Convert { .. }, _) => self.convert(instruction),
            (Op::Compare(comparison @ Comparison { result: Type::Pred, .. }), _) => {
                self.set_predicate(instruction, comparison)
            }
            (Op::Move(ty), [source]) => self.copy(destination, source, ty),
            (Op::Select(ty), [then, otherwise, predicate]) => {
                let then = self.bits(then, ty)?;
                let otherwise = self.bits(otherwise, ty)?;
                let holds = self.read(predicate, Type::Pred)?;
                self.write(destination, ty.untyped(), &format!("{holds} ? {then} : {otherwise}"))
            }
            (Op::Address(op), [address]) => self.address_op(op, destination, address),
            (Op::Classify(class, ty), [value]) => {
                let test = match class {
                    Class::Finite => "isfinite",
                    Class::Infinite => "isinf",
                    Class::Number => "!isnan",
                    Class::NotANumber => "isnan",
                    Class::Normal | Class::Subnormal => return None,
                };
                let value = self.read(value, ty)?;
                self.write(destination, Type::Pred, &format!("{test}({value}) != 0"))
            }
            (Op::Integer(op, ty), _) => self.elementwise(instruction, (ty, 1), integer(op, ty)),
            (Op::IntegerPairs(op, half), _) => self.elementwise(instruction, (half, 2), integer(op, half)),
            (Op::Float(op, whole, finish), _) => {
                let (ty, count) = parts_of(whole);
                self.elementwise(instruction, (ty, count), |bits| {
                    let values: Option<Vec<_>> = bits.iter().map(|bits| from_bits(bits, ty)).collect();
                    to_bits(&float_value(op, finish, &values?)?, ty)
                })
            }
            _ => None,
        }
    }

    fn address_op(&mut self, op: AddressOp, destination: &Operand, address: &Operand) -> Option<()> {
        let layout = &self.context.memory.layout;
        let address = self.read(address, Type::U64)?;
        let (ty, value) = match op {
            AddressOp::ToGeneric(space, _) => (Type::U64, format!("{address} + {:#x}ul", layout.generic(space, 0))),
            AddressOp::FromGeneric(space, _) => (Type::U64, format!("{address} - {:#x}ul", layout.generic(space, 0))),
            AddressOp::IsIn(space) => {
                let range = match space {
                    Space::Shared => layout.shared_window.clone(),
                    Space::Local => layout.local_window.clone(),
                    _ => 0..layout.shared_window.start,
                };
                (Type::Pred, format!("{address} - {}ul < {}ul", range.start, range.end - range.start))
            }
            AddressOp::IsInCluster | AddressOp::InBlock(..) | AddressOp::BlockOf(..) => return None,
        };
        self.write(destination, ty, &value)
    }

    /// The bits of one element of each operand.
    fn elements(&mut self, operands: &[Operand], ty: Type, at: u32) -> Option<Vec<String>> {
        let element =
            |operand| self.bits(operand, ty).map(|bits| if at == 0 { bits } else { format!("({bits} >> 16)") });
        operands.iter().map(element).collect()
    }

    /// `combine` gives the bits of one element of the result from those of the operands.
    fn elementwise(
        &mut self,
        instruction: &Instruction,
        (ty, count): (Type, u32),
        combine: impl Fn(&[String]) -> Option<String>,
    ) -> Option<()> {
        let element = |at| combine(&self.elements(instruction.sources(), ty, at)?);
        let bits = match &(0..count).map(element).collect::<Option<Vec<_>>>()?[..] {
            [low, high] => format!("(ushort){low} | (uint){high} << 16"),
            all => all.concat(),
        };
        self.write_bits(&instruction.operands[0], &bits)
    }

    fn set_predicate(&mut self, instruction: &Instruction, how: Comparison) -> Option<()> {
        let ((ty, count), sources) = (parts_of(how.ty), instruction.sources());
        let joined = match how.joined {
            Some(Logic::And) => format!(" & {}", self.read(sources.get(2)?, Type::Pred)?),
            Some(Logic::Or) => format!(" | {}", self.read(sources.get(2)?, Type::Pred)?),
            Some(Logic::Xor) => format!(" ^ {}", self.read(sources.get(2)?, Type::Pred)?),
            None => String::new(),
        };
        let mut test = |at| {
            let bits = self.elements(sources.get(..2)?, ty, at)?;
            Some(comparison(how.relation, &from_bits(&bits[0], ty)?, &from_bits(&bits[1], ty)?))
        };
        let first = test(0)?;
        let Operand::Pair(either, other) = &instruction.operands[0] else {
            return self.write(&instruction.operands[0], Type::Pred, &format!("({first}){joined}"));
        };
        let second = if count == 2 { test(1)? } else { format!("!({first})") };
        self.line(format!("{{ uint first = ({first}){joined}, second = ({second}){joined};"));
        self.write(either, Type::Pred, "first")?;
        self.write(other, Type::Pred, "second")?;
        self.line("}");
        Some(())
    }

    /// A `mov`, which may pack or unpack.
    fn copy(&mut self, destination: &Operand, source: &Operand, ty: Type) -> Option<()> {
        let part = |parts: &[Operand]| Type::from_name(&format!("b{}", ty.bits() / parts.len() as u32));
        match (destination, source) {
            _ if ty == Type::B128 => None,
            (Operand::Vector(parts), _) => {
                let part = part(parts)?;
                let whole = self.bits(source, ty)?;
                (0..)
                    .zip(parts)
                    .try_for_each(|(at, into)| self.write(into, part, &format!("{whole} >> {}", at * part.bits())))
            }
            (_, Operand::Vector(parts)) => {
                let part = part(parts)?;
                let shifted = |(at, from)| {
                    Some(format!("({}){} << {}", register_type(ty), self.read(from, part)?, at * part.bits()))
                };
                let joined = (0u32..).zip(parts).map(shifted).collect::<Option<Vec<_>>>()?.join(" | ");
                self.write(destination, ty.untyped(), &joined)
            }
            _ => {
                let bits = self.bits(source, ty)?;
                self.write(destination, ty.untyped(), &bits)
            }
        }
    }
}
