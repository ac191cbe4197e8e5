//! Calls, and the probe state that travels with them. PTX has no registers that outlive a function, so the state goes
//! down as extra parameters and comes back after the result; the driver keeps both in registers.
//! No call is indirect: one through a pointer picks among the functions that fit, and so cannot go astray.

use lanewise_plan::{Call, Callee, FunctionId, Passed};
use lanewise_ptx::{Space, Variable};
use lanewise_trace::EngineError;

use super::function::Printer;
use crate::placement::callees;
use crate::records::{KIND_ASSERT, KIND_STACK_OVERFLOW, KIND_TRAP};

/// How much of the hardware's own stack, for saved registers and return addresses, recursion may use.
pub const RECURSION_STACK_BYTES: u64 = 16 << 10;

impl Printer<'_> {
    /// The state of 32 bits that a callee may change.
    fn returned_state(&self) -> Vec<&'static str> {
        let uses = self.build.placement.uses;
        let signs = self.build.signs();
        let has_window = self.is_traced && self.build.has_window();
        let all = [
            ("fuel", uses.fuel),
            ("at", self.is_traced),
            ("entries", has_window),
            ("time", has_window),
            ("tries", uses.condition),
            ("syncs", signs),
            ("doings", signs),
        ];
        all.into_iter().filter_map(|(name, is_used)| is_used.then_some(name)).collect()
    }

    fn passed_state(&self) -> Vec<(&'static str, &'static str)> {
        let mut state = vec![("caller", "b32"), ("top", "b32"), ("stack", "b64")];
        state.extend(self.is_traced.then_some(("stream", "b64")));
        state.extend(self.build.counts_hits.then_some(("hits", "b64")));
        state.extend(self.returned_state().into_iter().map(|name| (name, "b32")));
        state
    }

    /// A function's result with the state after it, and the offset of that state.
    fn widened_result(&self, id: FunctionId) -> (Variable, u64) {
        let declared = self.build.plan[id].result.as_ref();
        let (name, align) = declared.map_or(("lw_result", 4), |declared| (&declared.name, declared.align.max(4)));
        let offset = declared.map_or(0, Variable::bytes).next_multiple_of(4);
        let bytes = (offset + 4 * self.returned_state().len() as u64).max(4).next_multiple_of(align.into());
        (Variable::bytes_in(Space::Param, name, bytes, align), offset)
    }

    fn name_of(&self, id: FunctionId) -> String {
        format!("lw_{}_{}", if self.is_traced { "traced" } else { "plain" }, id.0)
    }

    pub fn signature(&self) -> String {
        let own = self.build.plan[self.id].parameters.iter().map(ToString::to_string);
        let state = self.passed_state().into_iter().map(|(name, ty)| format!(".param .{ty} lw_{name}_in"));
        let parameters = own.chain(state).collect::<Vec<_>>().join(", ");
        format!(".func ({}) {}({parameters})", self.widened_result(self.id).0, self.name_of(self.id))
    }

    pub fn receive_state(&mut self) {
        if self.build.placement.uses.recursion {
            emit!(self, ".local .align 4 .b8 lw_depth[4];");
        }
        for (name, ty) in self.passed_state() {
            emit!(self, "ld.param.{ty} %{name}, [lw_{name}_in];");
        }
    }

    pub fn return_state(&mut self) {
        let (result, first) = self.widened_result(self.id);
        for (name, offset) in self.returned_state().into_iter().zip((first..).step_by(4)) {
            emit!(self, "st.param.b32 [{}+{offset}], %{name};", result.name);
        }
        self.confess();
        emit!(self, "ret;");
    }

    pub fn call(&mut self, call: &Call) -> Result<(), EngineError> {
        self.update_top();
        match &call.callee {
            Callee::Function(id) => self.call_function(*id, call),
            Callee::Pointer(pointer) => {
                let done = self.new_label();
                for id in callees(self.build.plan, call) {
                    let next = self.new_label();
                    let address = self.build.placement.functions[&self.build.plan[id].name];
                    emit!(self, "setp.ne.u64 %p, {pointer}, {address};\n@%p bra {next};");
                    self.call_function(id, call);
                    emit!(self, "bra {done};\n{next}:");
                }
                self.fail(KIND_TRAP, "0");
                emit!(self, "{done}:");
            }
            Callee::External(name) => return self.call_external(name, call),
        }
        Ok(())
    }

    fn check_stack(&mut self, callee: FunctionId) {
        let placement = self.build.placement;
        emit!(
            self,
            "setp.gt.u32 %p, %top, {};",
            placement.stack_bytes.saturating_sub(self.code().routine(callee).frame_bytes.into())
        );
        if placement.uses.recursion && !self.is_entry() {
            // The hardware's stack grows down from the entry's frame, and only it knows how large a frame is.
            emit!(self, "mov.u64 %t, lw_depth;\nsub.u64 %t, %stack, %t;");
            emit!(self, "setp.gt.or.s64 %p, %t, {RECURSION_STACK_BYTES}, %p;");
        }
        self.fail_if("%p", KIND_STACK_OVERFLOW);
    }

    fn call_function(&mut self, id: FunctionId, call: &Call) {
        if self.build.placement.stack_grows() {
            self.check_stack(id);
        }
        self.confess();
        let mut names = Vec::new();
        emit!(self, "{{");
        for (parameter, argument) in self.build.plan[id].parameters.iter().zip(&call.arguments) {
            let name = format!("lw_argument{}", names.len());
            emit!(self, "{};", Variable { name: name.clone(), ..parameter.clone() });
            for part in &argument.parts {
                let value = self.value(&part.operand, part.ty.bits(), 0);
                emit!(self, "st.param.{} [{name}+{}], {value};", part.ty, part.offset);
            }
            names.push(name);
        }
        for (name, ty) in self.passed_state() {
            let value = match name {
                "caller" if self.is_users_line() => self.position.site.0.to_string(),
                "caller" => self.outer_caller(),
                _ => format!("%{name}"),
            };
            emit!(self, ".param .{ty} lw_{name}_out;\nst.param.{ty} [lw_{name}_out], {value};");
            names.push(format!("lw_{name}_out"));
        }
        let (result, first) = self.widened_result(id);
        emit!(self, "{};", Variable { name: "lw_returned".into(), ..result });
        emit!(self, "call (lw_returned), {}, ({});", self.name_of(id), names.join(", "));
        for part in call.result.iter().flat_map(|result| &result.parts) {
            emit!(self, "ld.param.{} {}, [lw_returned+{}];", part.ty, part.operand, part.offset);
        }
        for (name, offset) in self.returned_state().into_iter().zip((first..).step_by(4)) {
            emit!(self, "ld.param.b32 %{name}, [lw_returned+{offset}];");
        }
        emit!(self, "}}");
    }

    /// Puts a pointer or a size in a register.
    fn load_argument(&mut self, register: &str, argument: Option<&Passed>) {
        match argument.and_then(|argument| argument.parts.first()) {
            Some(part) => {
                let value = self.value(&part.operand, 64, 0);
                emit!(self, "mov.b64 {register}, {value};");
            }
            None => emit!(self, "mov.b64 {register}, 0;"),
        }
    }

    fn call_external(&mut self, name: &str, call: &Call) -> Result<(), EngineError> {
        self.load_argument("%a", call.arguments.first());
        match name {
            "vprintf" => {
                self.load_argument("%t", call.arguments.get(1));
                emit!(self, "call (%w), lw_printf, ({}, %a, %t, %stack, %top);\ncvt.u64.u32 %u, %w;", self.place());
            }
            "malloc" => {
                if let Some(most) = self.build.launch.heap_bytes {
                    emit!(self, "setp.gt.u64 %p, %a, {most};\nselp.b64 %a, -1, %a, %p;");
                }
                emit!(self, "call (%u), lw_malloc, (%a);");
            }
            "free" => emit!(self, "call lw_free, ({}, %a);", self.place()),
            "__assertfail" => self.fail(KIND_ASSERT, "%a"),
            _ => return Err(self.unsupported(format!("calling `{name}`"))),
        }
        for register in call.result.iter().flat_map(|result| &result.parts).filter_map(|part| part.operand.register()) {
            emit!(self, "cvt.u{}.u64 {register}, %u;", self.type_of(register).bits());
        }
        Ok(())
    }
}
