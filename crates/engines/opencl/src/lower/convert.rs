//! Lowers `cvt`. A float becomes an integer with saturation, as PTX has it.

use lanewise_ptx::{Instruction, Type};

use super::function::Writer;
use super::operand::{exact_type, to_bits};

/// PTX's modifier, OpenCL's suffix, and the function that rounds to a whole number in that way.
const ROUNDINGS: [(&str, &str, &str); 4] =
    [("rn", "_rte", "rint"), ("rz", "_rtz", "trunc"), ("rm", "_rtn", "floor"), ("rp", "_rtp", "ceil")];

fn converted(instruction: &Instruction, value: &str, to: Type, from: Type) -> Option<String> {
    let rounding =
        ROUNDINGS.into_iter().find(|(name, ..)| instruction.has(name)).map_or("_rte", |(_, suffix, _)| suffix);
    let value = match ROUNDINGS.into_iter().find(|(name, ..)| instruction.has(&format!("{name}i"))) {
        Some((.., function)) => format!("{function}({value})"),
        None => value.to_owned(),
    };
    let (name, saturates) = (exact_type(to), instruction.has("sat"));
    match (to.is_float(), from.is_float()) {
        _ if instruction.has("relu") || instruction.has("satfinite") || (to.is_float() && saturates) => None,
        (true, true) if to == Type::F16 => Some(format!("TO_HALF({rounding}, {value})")),
        // An integer that a float cannot hold is past every half as well.
        (true, false) if to == Type::F16 => Some(format!("TO_HALF({rounding}, (float){value})")),
        (true, _) if rounding == "_rte" => to_bits(&value, to),
        (true, _) => to_bits(&format!("convert_{name}{rounding}({value})"), to),
        (false, true) => {
            to_bits(&format!("({{ {} x = {value}; x != x ? 0 : convert_{name}_sat(x); }})", exact_type(from)), to)
        }
        (false, false) if saturates => to_bits(&format!("convert_{name}_sat({value})"), to),
        (false, false) => to_bits(&value, to),
    }
}

impl Writer<'_> {
    pub fn convert(&mut self, instruction: &Instruction) -> Option<()> {
        let [to, from] = instruction.types().collect::<Vec<_>>()[..] else { return None };
        let mut element = |source, to| converted(instruction, &self.read(source, from)?, to, from);
        let bits = match (to, instruction.sources()) {
            (Type::F16x2, [high, low]) => {
                format!("(uint){} << 16 | {}", element(high, Type::F16)?, element(low, Type::F16)?)
            }
            (_, [source]) => element(source, to)?,
            _ => return None,
        };
        self.write_bits(&instruction.operands[0], &bits)
    }
}
