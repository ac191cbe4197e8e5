//! Lowers the instructions that only compute. None may be undefined in C for any operand: a broken kernel is
//! ordinary input, and a CPU's division by zero would end the process.

use lanewise_ptx::{Instruction, Operand, Space, Type};

use super::function::Writer;
use super::operand::{from_bits, parts_of, register_type, to_bits};

fn float_value(instruction: &Instruction, values: &[String]) -> Option<String> {
    if ["rz", "rm", "rp", "sat", "NaN", "relu"].iter().any(|modifier| instruction.has(modifier)) {
        return None;
    }
    Some(match (instruction.opcode.as_str(), values) {
        ("add", [a, b]) => format!("{a} + {b}"),
        ("sub", [a, b]) => format!("{a} - {b}"),
        ("mul", [a, b]) => format!("{a} * {b}"),
        ("div", [a, b]) => format!("{a} / {b}"),
        ("rcp", [a]) => format!("1 / {a}"),
        ("neg", [a]) => format!("-{a}"),
        ("fma" | "mad", [a, b, c]) => format!("fma({a}, {b}, {c})"),
        ("copysign", [sign, magnitude]) => format!("copysign({magnitude}, {sign})"),
        (name @ ("abs" | "min" | "max"), _) => format!("f{name}({})", values.join(", ")),
        (name @ ("sqrt" | "rsqrt" | "sin" | "cos" | "tanh"), [a]) => format!("{name}({a})"),
        ("ex2", [a]) => format!("exp2({a})"),
        ("lg2", [a]) => format!("log2({a})"),
        _ => return None,
    })
}

/// `bits` are the operands as they are in their registers. Sums and products are unsigned, so that they wrap.
fn integer_value(instruction: &Instruction, ty: Type, bits: &[String]) -> Option<String> {
    let read = |ty| bits.iter().map(|bits| from_bits(bits, ty)).collect::<Option<Vec<_>>>();
    let (typed, plain, width) = (read(ty)?, read(ty.untyped())?, ty.bits());
    let byte = |index: usize| Some(format!("((uint){} & 0xff)", bits.get(index)?));
    let shift = || from_bits(bits.last()?, Type::U32);
    if instruction.has("sat") || instruction.has("cc") {
        return None;
    }
    Some(match (instruction.opcode.as_str(), &typed[..], &plain[..]) {
        ("add", _, [a, b]) => format!("{a} + {b}"),
        ("sub", _, [a, b]) => format!("{a} - {b}"),
        ("and", _, [a, b]) => format!("{a} & {b}"),
        ("or", _, [a, b]) => format!("{a} | {b}"),
        ("xor", _, [a, b]) => format!("{a} ^ {b}"),
        ("not", _, [a]) => format!("~{a}"),
        ("neg", _, [a]) => format!("0 - {a}"),
        ("abs", [signed], [a]) => format!("{signed} < 0 ? 0 - {a} : {a}"),
        (name @ ("min" | "max"), [a, b], _) if !instruction.has("relu") => format!("{name}({a}, {b})"),
        ("mul" | "mad", [a, b, ..], [plain_a, plain_b, ..]) => {
            let product = match () {
                _ if instruction.has("wide") => format!("(ulong){a} * (ulong){b}"),
                _ if instruction.has("hi") && width == 64 => format!("(ulong)mul_hi({a}, {b})"),
                _ if instruction.has("hi") => format!("((ulong){a} * (ulong){b} >> {width})"),
                _ => format!("{plain_a} * {plain_b}"),
            };
            bits.get(2).map_or(product.clone(), |more| format!("{product} + {more}"))
        }
        ("div", [a, b], [plain, _]) if ty.is_signed() => format!("{b} == 0 ? -1 : {b} == -1 ? 0 - {plain} : {a} / {b}"),
        ("rem", [a, b], _) if ty.is_signed() => format!("{b} == 0 ? -1 : {b} == -1 ? 0 : {a} % {b}"),
        ("div", [a, b], _) => format!("{b} == 0 ? -1 : {a} / {b}"),
        ("rem", [a, b], _) => format!("{b} == 0 ? -1 : {a} % {b}"),
        ("shr", [a, _], _) if ty.is_signed() => format!("{a} >> min({}, {}u)", shift()?, width - 1),
        ("shr", [a, _], _) => format!("{by} < {width} ? {a} >> {by} : 0", by = shift()?),
        ("shl", _, [a, _]) => format!("{by} < {width} ? {a} << {by} : 0", by = shift()?),
        ("shf", _, [low, high, by]) => {
            let by = if instruction.has("clamp") { format!("min({by}, 32u)") } else { format!("({by} & 31)") };
            let joined = format!("((ulong){high} << 32 | {low})");
            if instruction.has("l") { format!("{joined} << {by} >> 32") } else { format!("{joined} >> {by}") }
        }
        ("popc", _, [a]) => format!("popcount({a})"),
        ("clz", _, [a]) => format!("clz({a})"),
        ("brev", _, [a]) => format!("reverse_bits({a}) >> {}", 64 - width),
        ("bfe", _, [a, ..]) => format!("extract_bits({a}, {}, {}, {width}, {})", byte(1)?, byte(2)?, ty.is_signed()),
        ("bfi", _, [field, into, ..]) => format!("insert_bits({field}, {into}, {}, {})", byte(2)?, byte(3)?),
        ("szext", _, [a, count]) if instruction.has("clamp") => {
            format!("extract_bits({a}, 0, min({count}, 32u), 32, {})", ty.is_signed())
        }
        ("szext", _, [a, count]) => format!("extract_bits({a}, 0, {count} & 31, 32, {})", ty.is_signed()),
        ("prmt", _, [low, high, selectors]) if instruction.modifiers.len() == 1 => {
            format!("permute({low}, {high}, {selectors})")
        }
        _ => return None,
    })
}

fn comparison(name: &str, ty: Type, a: &str, b: &str) -> Option<String> {
    Some(match name {
        "eq" => format!("{a} == {b}"),
        "ne" if ty.is_float() => format!("({a} < {b} || {a} > {b})"),
        "ne" | "neu" => format!("{a} != {b}"),
        "lt" | "lo" => format!("{a} < {b}"),
        "le" | "ls" => format!("{a} <= {b}"),
        "gt" | "hi" => format!("{a} > {b}"),
        "ge" | "hs" => format!("{a} >= {b}"),
        "equ" => format!("!({a} < {b} || {a} > {b})"),
        "ltu" => format!("!({a} >= {b})"),
        "leu" => format!("!({a} > {b})"),
        "gtu" => format!("!({a} <= {b})"),
        "geu" => format!("!({a} < {b})"),
        "nan" => format!("({a} != {a} || {b} != {b})"),
        "num" => format!("({a} == {a} && {b} == {b})"),
        _ => return None,
    })
}

/// The element type and count, the integer pairs that PTX spells only in modifiers included.
fn shape(instruction: &Instruction) -> Option<(Type, u32)> {
    let pair = [("s16x2", Type::S16), ("u16x2", Type::U16)].into_iter().find(|(name, _)| instruction.has(name));
    pair.map(|(_, ty)| (ty, 2)).or(instruction.ty().map(parts_of))
}

fn result_type(instruction: &Instruction, ty: Type) -> Type {
    match ty {
        Type::S16 | Type::U16 if instruction.has("wide") => Type::U32,
        _ if instruction.has("wide") => Type::U64,
        _ => ty,
    }
}

impl Writer<'_> {
    pub fn compute(&mut self, instruction: &Instruction) -> Option<()> {
        let (destination, sources) = (instruction.operands.first()?, instruction.sources());
        let layout = &self.context.memory.layout;
        let window = layout.generic(instruction.space(), 0);
        match (instruction.opcode.as_str(), sources) {
            ("ld" | "st", _) => self.parameter(instruction),
            ("cvt", _) => self.convert(instruction),
            ("setp", _) => self.set_predicate(instruction),
            ("mov", [source]) => self.copy(destination, source, instruction.ty()?),
            ("selp", [then, otherwise, predicate]) => {
                let ty = instruction.ty()?;
                let (then, otherwise, holds) =
                    (self.bits(then, ty)?, self.bits(otherwise, ty)?, self.read(predicate, Type::Pred)?);
                self.write(destination, ty.untyped(), &format!("{holds} ? {then} : {otherwise}"))
            }
            ("cvta", [address]) => {
                let (address, sign) = (self.read(address, Type::U64)?, if instruction.has("to") { '-' } else { '+' });
                self.write(destination, Type::U64, &format!("{address} {sign} {window:#x}ul"))
            }
            ("isspacep", [address]) => {
                let range = match instruction.space() {
                    Space::Shared => layout.shared_window.clone(),
                    Space::Local => layout.local_window.clone(),
                    _ => 0..layout.shared_window.start,
                };
                let address = self.read(address, Type::U64)?;
                self.write(
                    destination,
                    Type::Pred,
                    &format!("{address} - {}ul < {}ul", range.start, range.end - range.start),
                )
            }
            ("testp", [value]) => {
                let tests =
                    [("finite", "isfinite"), ("infinite", "isinf"), ("number", "!isnan"), ("notanumber", "isnan")];
                let (_, test) = tests.into_iter().find(|(name, _)| instruction.has(name))?;
                let value = self.read(value, instruction.ty()?)?;
                self.write(destination, Type::Pred, &format!("{test}({value}) != 0"))
            }
            _ => self.arithmetic(instruction),
        }
    }

    /// The bits of one element of each operand.
    fn elements(&mut self, operands: &[Operand], ty: Type, at: u32) -> Option<Vec<String>> {
        let element =
            |operand| self.bits(operand, ty).map(|bits| if at == 0 { bits } else { format!("({bits} >> 16)") });
        operands.iter().map(element).collect()
    }

    fn arithmetic(&mut self, instruction: &Instruction) -> Option<()> {
        let (ty, count) = shape(instruction)?;
        let element = |at| {
            let bits = self.elements(instruction.sources(), ty, at)?;
            let value = match ty.is_float() {
                true => {
                    float_value(instruction, &bits.iter().map(|bits| from_bits(bits, ty)).collect::<Option<Vec<_>>>()?)?
                }
                false => integer_value(instruction, ty, &bits)?,
            };
            to_bits(&value, result_type(instruction, ty))
        };
        let bits = match &(0..count).map(element).collect::<Option<Vec<_>>>()?[..] {
            [low, high] => format!("(ushort){low} | (uint){high} << 16"),
            all => all.concat(),
        };
        self.write_bits(&instruction.operands[0], &bits)
    }

    fn set_predicate(&mut self, instruction: &Instruction) -> Option<()> {
        let ((ty, count), sources) = (shape(instruction)?, instruction.sources());
        let joiner = [("and", '&'), ("or", '|'), ("xor", '^')].into_iter().find(|(name, _)| instruction.has(name));
        let joined = match joiner {
            Some((_, operator)) => format!(" {operator} {}", self.read(sources.get(2)?, Type::Pred)?),
            None => String::new(),
        };
        let mut test = |at| {
            let bits = self.elements(sources.get(..2)?, ty, at)?;
            comparison(instruction.modifiers.first()?, ty, &from_bits(&bits[0], ty)?, &from_bits(&bits[1], ty)?)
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
                let (part, whole) = (part(parts)?, self.bits(source, ty)?);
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
