//! Lowers calls and parameters. Arguments travel as packed bytes, as in PTX; a pure builtin is the vendor's own.

use lanewise_builtins::{Builtin, Signature};
use lanewise_plan::{Call, Callee, FunctionId, Passed};
use lanewise_ptx::{Base, Instruction, Operand, Type};

use super::function::Writer;
use super::pack;

pub const PRINTF: &str = "vprintf";

pub fn describe(call: &Call) -> String {
    match &call.callee {
        Callee::External(name) => {
            format!(
                "the function `{}`, which has no body,",
                Signature::demangle(name).map_or(name.clone(), |signature| signature.name)
            )
        }
        Callee::Function(_) | Callee::Pointer(_) => "this call on an OpenCL device".into(),
    }
}

/// The value of type `ty` at a byte offset from a private pointer.
fn at(pointer: &str, offset: u64, ty: Type) -> String {
    format!("*(any{} *)((uchar *){pointer} + {offset})", ty.bits().max(8))
}

impl Writer<'_> {
    /// `ld.param` or `st.param`, on one of the function's own.
    pub fn parameter(&mut self, instruction: &Instruction) -> Option<()> {
        let ty = instruction.op().source_type().filter(|ty| ty.bits() <= 64)?;
        let offsets = |first: u64| (first..).step_by(ty.bytes() as usize);
        match &instruction.operands[..] {
            [Operand::Address(_, offset), data] => {
                offsets(*offset as u64).zip(data.elements()).try_for_each(|(offset, from)| {
                    let bits = self.bits(from, ty)?;
                    self.line(format!("{} = {bits};", at("out", offset, ty)));
                    Some(())
                })
            }
            [data, Operand::Address(Base::Symbol(name), offset)] => {
                let index = self.routine.function.parameters.iter().position(|parameter| parameter.name == *name)?;
                let first = pack(&self.routine.function.parameters, 0)[index] + *offset as u64;
                offsets(first).zip(data.elements()).try_for_each(|(offset, into)| {
                    let bits = match self.id.0 {
                        0 => format!(
                            "*(global any{} *)((global uchar *)(s->control + ARGUMENTS_AT) + {offset})",
                            ty.bits()
                        ),
                        _ => at("in", offset, ty),
                    };
                    self.write_loaded(into, ty, &bits)
                })
            }
            _ => None,
        }
    }

    fn fill(&mut self, pointer: &str, start: u64, passed: &Passed) -> Option<()> {
        passed.parts.iter().try_for_each(|part| {
            let bits = self.bits(&part.operand, part.ty)?;
            self.line(format!("{} = {bits};", at(pointer, start + u64::from(part.offset), part.ty)));
            Some(())
        })
    }

    fn take_result(&mut self, pointer: &str, call: &Call) -> Option<()> {
        call.result_parts()
            .iter()
            .try_for_each(|part| self.write_loaded(&part.operand, part.ty, &at(pointer, part.offset.into(), part.ty)))
    }

    pub fn call(&mut self, call: &Call) -> Option<()> {
        self.line("{");
        match &call.callee {
            Callee::Function(callee) => self.call_function(*callee, call)?,
            Callee::External(name) if name == PRINTF => self.print(call)?,
            Callee::External(name) => self.call_builtin(&lanewise_builtins::find(name)?, call)?,
            Callee::Pointer(_) => return None,
        }
        self.line("}");
        Some(())
    }

    fn call_function(&mut self, id: FunctionId, call: &Call) -> Option<()> {
        let callee = &self.context.job.plan[id];
        let waits = self.copy.graph.waits(id);
        let name = self.copy.name_of(id);
        let offsets = pack(&callee.parameters, 0);
        let [arguments, result] = match waits {
            true => ["in", "out"].map(|field| format!("frames->{name}.{field}")),
            false => {
                let [n_in, n_out] =
                    [&offsets, &pack(&callee.result, 0)].map(|offsets| offsets[offsets.len() - 1] / 8 + 1);
                self.line(format!("ulong arguments[{n_in}] = {{0}}, result[{n_out}] = {{0}};"));
                ["arguments".into(), "result".into()]
            }
        };
        call.arguments.iter().zip(offsets).try_for_each(|(passed, start)| self.fill(&arguments, start, passed))?;
        let caller =
            self.context.keys.of_caller(self.position.site).map_or_else(|| self.caller_key(), |key| format!("{key}u"));
        let (leave, resume) = if waits { self.wait() } else { ("return true;".into(), String::new()) };
        self.line(format!(
            "{resume} if ({name}(s, frames, {caller}, {}, (uchar *){arguments}, (uchar *){result})) {leave}",
            self.live_bytes()
        ));
        self.take_result(&result, call)
    }

    fn print(&mut self, call: &Call) -> Option<()> {
        let pointer = |passed: &Passed| self.read(&passed.parts.first()?.operand, Type::U64);
        let pointers = call.arguments.iter().map(pointer).collect::<Option<Vec<_>>>()?.join(", ");
        let live_bytes = self.live_bytes();
        self.line(format!(
            "print(s->control, {}, s->thread, {pointers}, s->stack, {live_bytes}); ulong result = 0;",
            self.key()
        ));
        self.take_result("&result", call)
    }

    fn call_builtin(&mut self, builtin: &Builtin, call: &Call) -> Option<()> {
        let cell = |ty: &dyn std::fmt::Display, bytes: usize| {
            format!("union {{ ulong words[{}]; {ty} value; }}", bytes.div_ceil(8))
        };
        for (index, (parameter, passed)) in builtin.parameters.iter().zip(&call.arguments).enumerate() {
            self.line(format!("{} a{index} = {{{{0}}}};", cell(parameter, parameter.bytes())));
            self.fill(&format!("&a{index}"), 0, passed)?;
        }
        let result = builtin.result;
        // PTX widens a narrow integer result to 32 bits.
        let is_widened = result.width == 1 && !result.scalar.is_float() && result.bytes() < 4;
        let ty = if is_widened { "int".into() } else { result.to_string() };
        let arguments: Vec<String> = (0..builtin.parameters.len()).map(|index| format!("a{index}.value")).collect();
        self.line(format!(
            "{} result = {{{{0}}}}; result.value = {}({});",
            cell(&ty, result.bytes()),
            builtin.name,
            arguments.join(", ")
        ));
        self.take_result("&result", call)
    }
}
