//! Prints one copy of one function: its registers, its control flow, and the rare paths that follow its last step.

use std::mem;

use lanewise_plan::{Action, Bounds, FunctionId, Label, Position, Probe, Proofs, Routine, Runnable, Task, Work};
use lanewise_ptx::{Operand, Register, Type};
use lanewise_trace::EngineError;

use super::offsets::{Offsets, offset_of};
use super::probe::is_tested_later;
use super::{Build, Care};
use crate::records::{CUT, END_FAULTED, END_FINISHED, HEADER_DOUBT, KIND_TRAP, NO_SITE, RUN_HEADER};

/// Scratch registers live within one step. The rest are a thread's probe state, which calls hand on:
/// `%stack` and `%top` bound its live frames, and `%at` counts its stream's words to the end of the current segment.
/// `%entries` counts down to its window's opening.
pub const STATE_REGISTERS: &str = "\
.reg .pred %p, %q, %on, %doubt;
.reg .b16 %h;
.reg .b32 %w, %x, %mask, %narrow<4>, %caller, %top, %base, %fuel, %at, %tries, %syncs, %doings;
.reg .b32 %entries, %time;
.reg .b64 %a, %t, %u, %real, %wide<4>, %stack, %frame, %stream, %cursor, %hits;
";

pub struct Printer<'a> {
    pub build: &'a Build<'a>,
    pub id: FunctionId,
    pub is_traced: bool,
    pub text: String,
    pub routine: &'a Routine,
    /// Of the task being printed.
    pub position: Position,
    /// How many words of the current segment the steps so far leave to be appended.
    pub unwritten: u32,
    pub offsets: Offsets,
    rare_text: String,
    n_labels: u32,
}

impl<'a> Printer<'a> {
    pub fn new(build: &'a Build<'a>, id: FunctionId, is_traced: bool) -> Self {
        let (text, rare_text) = Default::default();
        let routine = build.copies.get(is_traced).routine(id);
        let offsets = Offsets::find(routine, build.placement);
        let position = Position::default();
        Self { build, id, is_traced, text, routine, position, unwritten: 0, offsets, rare_text, n_labels: 0 }
    }

    pub fn code(&self) -> &'a Runnable {
        self.build.copies.get(self.is_traced)
    }

    pub fn is_entry(&self) -> bool {
        self.id == FunctionId(0)
    }

    pub fn is_hopeful(&self) -> bool {
        self.build.care == Care::Hopeful && !self.is_traced
    }

    pub fn is_watchful(&self) -> bool {
        self.build.care == Care::Watchful
    }

    /// Tells the host of the function's doubt so far. Due wherever the thread may never come back to the function.
    pub fn confess(&mut self) {
        if self.is_hopeful() {
            emit!(
                self,
                "ld.const.u64 %wide3, [lw_run+{RUN_HEADER}];\n@%doubt st.global.u32 [%wide3+{HEADER_DOUBT}], 1;"
            );
        }
    }

    pub fn type_of(&self, register: Register) -> Type {
        self.routine.function.registers[register.index()].untyped()
    }

    pub fn declare_registers(&mut self) {
        for register in (0..self.routine.function.registers.len() as u32).map(Register) {
            emit!(self, ".reg .{} {register};", self.type_of(register));
            if self.offsets.space(register).is_some() {
                emit!(self, ".reg .b64 {};", offset_of(register));
            }
        }
    }

    pub fn function(mut self) -> Result<String, EngineError> {
        emit!(self, "{}\n{{", self.signature());
        self.text += STATE_REGISTERS;
        self.declare_registers();
        self.receive_state();
        Ok(self.body()? + "}\n")
    }

    pub fn body(mut self) -> Result<String, EngineError> {
        emit!(self, "mov.pred %doubt, 0;\ncvt.u64.u32 %frame, %top;\nadd.u64 %frame, %frame, %stack;");
        emit!(self, "mov.u32 %base, %top;\nadd.u32 %top, %top, {};", self.routine.frame_bytes);
        let rotations = self.rotations();
        for index in 0..self.routine.tasks.len() {
            match rotations.get(&index) {
                Some(rotation) => self.rotated(index, rotation)?,
                None => self.task(index)?,
            }
        }
        Ok(self.text + &self.rare_text)
    }

    pub fn proofs(&self) -> Option<&'a Proofs> {
        self.is_entry().then(|| self.build.copies.proofs(self.is_traced))
    }

    pub fn task(&mut self, index: usize) -> Result<(), EngineError> {
        let Task { work, position, likely } = &self.routine.tasks[index];
        self.position = *position;
        let is_proven = self.proofs().is_some_and(|proofs| proofs.guards.contains(&index));
        match work {
            Work::Action(Action::Probe(Probe::Require { .. })) if is_proven => {}
            Work::Action(Action::Probe(Probe::Fuel))
                if self.unwatched_loops().is_some_and(|loops| loops.contains_key(&index)) => {}
            Work::Action(Action::Probe(Probe::Nan { result, .. }))
                if self.is_hopeful() && is_tested_later(result, &self.routine.tasks[index + 1..]) => {}
            Work::Action(action) => self.action(action, likely.as_ref(), is_proven)?,
            &Work::Count(counter) => self.count(counter),
            Work::Renew(_) => {}
        }
        Ok(())
    }

    /// Due before whatever looks at the live frames, since those of inlined calls come and go.
    pub fn update_top(&mut self) {
        if !self.routine.has_growing_frame {
            emit!(self, "add.u32 %top, %base, {};", self.position.live_bytes);
        }
    }

    fn action(&mut self, action: &Action, likely: Option<&Bounds>, is_proven: bool) -> Result<(), EngineError> {
        match action {
            Action::Label(label) => emit!(self, "{}:", self.label(*label)),
            Action::Jump { guard: Some(guard), target } => emit!(self, "{guard} bra {};", self.label(*target)),
            Action::Jump { guard: None, target } => emit!(self, "bra {};", self.label(*target)),
            Action::Switch { index, targets } => self.switch(index, targets),
            Action::Call(call) => self.call(call)?,
            Action::Return => self.leave(),
            Action::Exit => self.end_thread(END_FINISHED),
            Action::Trap => self.fail(KIND_TRAP, "0"),
            Action::Compute(instruction) => self.compute(instruction),
            Action::Access(access) => self.access(access, likely, is_proven),
            Action::Sync(sync) => self.sync(sync),
            Action::Probe(probe) => self.probe(probe),
        }
        Ok(())
    }

    fn leave(&mut self) {
        if self.is_entry() { self.end_thread(END_FINISHED) } else { self.return_state() }
    }

    fn switch(&mut self, index: &Operand, targets: &[Label]) {
        emit!(self, "mov.b32 %w, {index};\nsetp.ge.u32 %p, %w, {};", targets.len());
        self.fail_if("%p", KIND_TRAP);
        let table = self.new_label();
        let targets = targets.iter().map(|&label| self.label(label)).collect::<Vec<_>>();
        emit!(self, "{table}: .branchtargets {};\nbrx.idx %w, {table};", targets.join(", "));
    }

    /// Both copies of the entry are in one body, so labels name their copy.
    pub fn label(&self, label: Label) -> String {
        format!("$L{}_{}", u8::from(self.is_traced), label.0)
    }

    pub fn new_label(&mut self) -> String {
        self.n_labels += 1;
        format!("$P{}_{}", u8::from(self.is_traced), self.n_labels)
    }

    /// Goes out of line to `rare` where the predicate holds, and gives the label at which the thread comes back.
    #[must_use]
    pub fn branch_out(&mut self, predicate: &str, rare: impl FnOnce(&mut Self)) -> String {
        let out = self.new_label();
        let back = self.new_label();
        emit!(self, "@{predicate} bra {out};");
        let usual = mem::replace(&mut self.text, format!("{out}:\n"));
        rare(self);
        emit!(self, "bra {back};");
        self.rare_text += &mem::replace(&mut self.text, usual);
        back
    }

    /// Runs `rare` out of line where the predicate holds, and goes on here.
    pub fn rarely(&mut self, predicate: &str, rare: impl FnOnce(&mut Self)) {
        let back = self.branch_out(predicate, rare);
        emit!(self, "{back}:");
    }

    pub fn is_users_line(&self) -> bool {
        self.build.plan[self.position.site].user_line.is_some()
    }

    /// The innermost call in progress on a line of the user's, for a step that is on none.
    pub fn outer_caller(&self) -> String {
        self.position.caller.map_or("%caller".into(), |site| site.0.to_string())
    }

    /// The site, caller and stream position, as the runtime's functions take them.
    pub fn place(&self) -> String {
        let caller = if self.is_users_line() { NO_SITE.to_string() } else { self.outer_caller() };
        format!("{}, {caller}, {}", self.position.site.0, if self.is_traced { "%at".into() } else { CUT.to_string() })
    }

    /// `payload` is an operand of 64 bits.
    pub fn report(&mut self, kind: u64, payload: &str) {
        emit!(self, "mov.b64 %t, {payload};\ncall lw_report, ({kind}, {}, %t);", self.place());
    }

    pub fn fail(&mut self, kind: u64, payload: &str) {
        self.report(kind, payload);
        self.end_thread(END_FAULTED);
    }

    pub fn fail_if(&mut self, predicate: &str, kind: u64) {
        self.rarely(predicate, |printer| printer.fail(kind, "0"));
    }

    /// The hardware counts a thread that has exited as arrived at every barrier of its block.
    pub fn end_thread(&mut self, ending: u64) {
        if self.is_traced {
            emit!(self, "setp.ge.s32 %p, %at, 0;\n@%p sub.u32 %at, %at, {};", self.unwritten);
            emit!(self, "call lw_end, (%at, {ending});");
        }
        if self.build.signs() {
            emit!(self, "call lw_sign, (%syncs, %doings);");
        }
        self.tell_of_match();
        self.confess();
        emit!(self, "exit;");
    }

    pub fn unsupported(&self, what: impl Into<String>) -> EngineError {
        EngineError::Unsupported { what: what.into(), site: self.position.site }
    }
}
