//! Lowers `cvt`. A float becomes an integer with saturation, as PTX has it.

use lanewise_ptx::op::{Finish, Op, Rounding};
use lanewise_ptx::{Instruction, Type};

use super::function::Writer;
use super::operand::{exact_type, to_bits};

fn converted(value: &str, (to, from): (Type, Type), finish: Finish, is_integral: bool) -> Option<String> {
    let (suffix, to_whole) = match finish.rounding {
        Rounding::Nearest => ("_rte", "rint"),
        Rounding::Zero => ("_rtz", "trunc"),
        Rounding::Down => ("_rtn", "floor"),
        Rounding::Up => ("_rtp", "ceil"),
        Rounding::NearestAway => return None,
    };
    let (value, rounding) = if is_integral { (format!("{to_whole}({value})"), "_rte") } else { (value.into(), suffix) };
    let name = exact_type(to);
    let saturates = finish.saturates;
    match (to.is_float(), from.is_float()) {
        _ if finish.rectifies || finish.stays_finite || (to.is_float() && saturates) => None,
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
        let Op::Convert { to, from, finish, is_integral } = instruction.op() else { return None };
        let mut element = |source, to| converted(&self.read(source, from)?, (to, from), finish, is_integral);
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
