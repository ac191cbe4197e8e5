//! Lowers one function. It returns true when its work-item has left off: to wait, or for good.
//! A function that waits saves its place and its registers first, and goes on from there when it is called again.

use lanewise_plan::{Action, Bounds, Float, FunctionId, Position, Probe, Routine, Sync, SyncKind, Team, Work};
use lanewise_ptx::op::{Op, Shuffle, WarpOp};
use lanewise_ptx::{Operand, Register, Type};
use lanewise_trace::EngineError;

use super::operand::{parts_of, register_type};
use super::stream::MAX_HELD_WORDS;
use super::{Context, PlanCopy, pack, unsupported};

pub struct LoweredFunction {
    /// Its member of `Frames`, if it waits.
    pub frame: String,
    /// At most.
    pub frame_bytes: u64,
    pub definition: String,
}

/// How a register is used among the stretches of code, which labels and waits divide.
#[derive(Clone, Copy, PartialEq)]
enum Lifetime {
    Unused,
    /// Written and then read, in this stretch alone.
    Within(u32),
    /// May hold a value across a wait.
    Long,
}

pub struct Writer<'a> {
    pub(super) context: &'a Context<'a>,
    pub(super) copy: &'a PlanCopy<'a>,
    pub id: FunctionId,
    pub routine: &'a Routine,
    /// Of the task being lowered.
    pub position: Position,
    /// How many words of the trace wait to be written.
    pub n_held: usize,
    body: String,
    lifetimes: Vec<Lifetime>,
    stretch: u32,
    n_waits: u32,
}

pub(super) fn lower(context: &Context, copy: &PlanCopy, id: FunctionId) -> Result<LoweredFunction, EngineError> {
    let routine = copy.code.routine(id);
    let lifetimes = vec![Lifetime::Unused; routine.function.registers.len()];
    let mut writer = Writer {
        context,
        copy,
        id,
        routine,
        position: Position::default(),
        n_held: 0,
        body: String::new(),
        lifetimes,
        stretch: 0,
        n_waits: 0,
    };
    for (index, task) in routine.tasks.iter().enumerate() {
        writer.position = task.position;
        let action = match &task.work {
            Work::Action(action) => action,
            Work::Count(counter) => {
                writer.line(format!("arrive(s->control, s->block, {});", counter.0));
                continue;
            }
            Work::Renew(_) => continue,
        };
        let is_proven = id == FunctionId(0) && copy.proofs.guards.contains(&index);
        writer.write_held_before(action);
        writer
            .action(action, task.likely.as_ref(), is_proven)
            .ok_or_else(|| unsupported(describe(action), task.position.site))?;
    }
    Ok(writer.finish())
}

fn describe(action: &Action) -> String {
    match action {
        Action::Call(call) => super::call::describe(call),
        _ => action
            .instruction()
            .map_or("this step".into(), |instruction| format!("this form of `{}`", instruction.spelling())),
    }
}

impl Writer<'_> {
    pub fn line(&mut self, text: impl AsRef<str>) {
        self.body.extend(["  ", text.as_ref(), "\n"]);
    }

    /// The register's name. A statement's reads must be noted before its writes.
    pub fn note(&mut self, register: Register, is_write: bool) -> String {
        let lifetime = &mut self.lifetimes[register.index()];
        let here = Lifetime::Within(self.stretch);
        *lifetime =
            if *lifetime == here || (*lifetime == Lifetime::Unused && is_write) { here } else { Lifetime::Long };
        format!("r{}", register.0)
    }

    /// The key of the innermost call in progress on a line of the user's.
    pub fn caller_key(&self) -> String {
        let inlined = self.position.caller.and_then(|call| self.context.keys.of_caller(call));
        inlined.map_or("caller".into(), |key| format!("{key}u"))
    }

    /// The key of this site and its caller, with no event.
    pub fn key(&self) -> String {
        format!("{} + {}u", self.caller_key(), self.context.keys.of_site(self.position.site))
    }

    /// How much of the stack is in use. A callee's frame begins there.
    pub fn live_bytes(&self) -> String {
        format!("base + {}u", self.position.live_bytes)
    }

    /// The statement that leaves off to wait, and the label that the function then goes on from.
    pub fn wait(&mut self) -> (String, String) {
        self.n_waits += 1;
        self.stretch += 1;
        (
            format!("{{ frames->{}.resume = {}; goto wait; }}", self.copy.name_of(self.id), self.n_waits),
            format!("resume{}:;", self.n_waits),
        )
    }

    fn end_with(&mut self, event: &str) {
        self.line(format!("s->state = {} + {event}; return true;", self.key()));
    }

    fn trap(&mut self) {
        self.line(format!("fault(s, {} + Trap, 0);", self.key()));
        self.end_with("Trap");
    }

    /// `None` for a step that has no lowering.
    fn action(&mut self, action: &Action, likely: Option<&Bounds>, is_proven: bool) -> Option<()> {
        match action {
            Action::Label(label) => {
                self.stretch += 1;
                self.line(format!("label{}:;", label.0));
            }
            Action::Jump { guard: None, target } => self.line(format!("goto label{};", target.0)),
            Action::Jump { guard: Some(guard), target } => {
                let predicate = self.note(guard.predicate, false);
                self.line(format!("if ({}{predicate}) goto label{};", if guard.negated { "!" } else { "" }, target.0));
            }
            Action::Switch { index, targets } => {
                let index = self.read(index, Type::U32)?;
                for (number, target) in targets.iter().enumerate() {
                    self.line(format!("if ({index} == {number}) goto label{};", target.0));
                }
                self.trap();
            }
            Action::Return if self.id.0 > 0 => {
                // A work-item that finishes without reaching a barrier is shown where it left the user's code.
                self.line(format!("s->state = {} + Finished; return false;", self.key()));
            }
            Action::Return if self.has_stub_entry() => self.line("return true;"),
            Action::Return | Action::Exit => self.end_with("Finished"),
            Action::Trap => self.trap(),
            Action::Call(call) => self.call(call)?,
            Action::Compute(instruction) => self.compute(instruction)?,
            Action::Access(access) => self.access(access, likely, is_proven)?,
            Action::Sync(sync) => self.sync(sync)?,
            Action::Probe(Probe::Require { .. }) if is_proven => {}
            Action::Probe(probe) => self.probe(probe)?,
        }
        Some(())
    }

    /// Whether the entry only calls the kernel's body, whose return has then set the work-item's state.
    fn has_stub_entry(&self) -> bool {
        let is_control = |action: &&Action| matches!(action, Action::Call(_) | Action::Jump { .. } | Action::Sync(_));
        let control: Vec<_> = self.routine.actions().filter(is_control).collect();
        matches!(control[..], [Action::Call(lanewise_plan::Call { callee: lanewise_plan::Callee::Function(_), .. })])
    }

    fn sync(&mut self, Sync { instruction, kind, .. }: &Sync) -> Option<()> {
        let is_shuffle = instruction.op() == Op::Warp(WarpOp::Shuffle(Shuffle::Index));
        let event = match kind {
            SyncKind::Fence => {
                self.line("mem_fence(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);");
                return Some(());
            }
            SyncKind::Barrier { threads: None, waits: true, .. } if !instruction.has_destination() => "AtBarrier",
            SyncKind::Warp { .. } if is_shuffle || instruction.op() == Op::Warp(WarpOp::Sync) => "AtSubGroup",
            SyncKind::Team(Team::SubGroup) => "AtSubGroup",
            SyncKind::Barrier { .. } | SyncKind::Warp { .. } | SyncKind::Team(_) | SyncKind::Cluster { .. } => {
                return None;
            }
        };
        if let (true, [word, lane, ..]) = (is_shuffle, instruction.sources()) {
            let word = self.read(word, Type::B32)?;
            let lane = self.read(lane, Type::B32)?;
            self.line(format!("s->word = {word}; s->lane = {lane};"));
        }
        self.survey_sync(is_shuffle);
        let (leave, resume) = self.wait();
        self.line(format!("s->state = {} + {event}; {leave} {resume}", self.key()));
        if is_shuffle { self.write(instruction.operands.first()?, Type::B32, "s->word") } else { Some(()) }
    }

    /// Whether any element's magnitude is in a relation to infinity's. Compares bits, so it needs no arithmetic in the type.
    fn beside_infinity(&mut self, Float { operand, ty }: &Float, relation: &str) -> Option<String> {
        let (element, count) = parts_of(*ty);
        let bits = self.read(operand, ty.untyped())?;
        let width = element.bits();
        let infinity: u64 = match element {
            Type::F16 => 0x7c00,
            Type::F32 => 0x7f80_0000,
            Type::F64 => 0x7ff0 << 48,
            _ => return None,
        };
        let test =
            |at| format!("({bits} >> {} & {:#x}) {relation} {infinity:#x}", at * width, u64::MAX >> (65 - width));
        Some(format!("({})", (0..count).map(test).collect::<Vec<_>>().join(" || ")))
    }

    fn probe(&mut self, probe: &Probe) -> Option<()> {
        match probe {
            Probe::Enter(segment) => self.enter(*segment),
            Probe::Log { value, .. } => {
                let name = self.note(*value, false);
                let bits = self.routine.function.registers[value.index()].bits();
                if bits == 64 { self.append_wide(&name) } else { self.append(&name) }
            }
            Probe::Nan { result, operands } => {
                for (event, made, inherited) in [("Nan", ">", ">"), ("Infinity", "==", ">=")] {
                    let mut test = self.beside_infinity(result, made)?;
                    for operand in operands {
                        test += &format!(" && !{}", self.beside_infinity(operand, inherited)?);
                    }
                    self.line(format!("if ({test}) fault(s, {} + {event}, 0);", self.key()));
                }
            }
            Probe::Require { holds, value, .. } => {
                let [holds, value] = [*holds, *value].map(|register| self.note(register, false));
                self.line(format!("if (!{holds}) fault(s, {} + Unmet, {value});", self.key()));
            }
            // The planner has made counts of the arrivals that are wanted, and notes are read from traces.
            Probe::Arrive(_) | Probe::Note(_) => {}
            Probe::Fuel => self.line(format!("if (burn(s, {})) return true;", self.key())),
            Probe::Peek { value, readable, address, bytes } => self.peek(*value, *readable, *address, *bytes)?,
            Probe::Test { holds } => {
                let holds = self.read(&Operand::Register(*holds), Type::Pred)?;
                self.line(format!("test(s, {holds});"));
            }
        }
        Some(())
    }

    fn finish(self) -> LoweredFunction {
        let name = self.copy.name_of(self.id);
        let waits = self.copy.graph.waits(self.id);
        let (mut declarations, mut fields, mut restores, mut saves) = <(String, String, String, String)>::default();
        for (index, (lifetime, &ty)) in self.lifetimes.iter().zip(&self.routine.function.registers).enumerate() {
            let ty = register_type(ty);
            if *lifetime != Lifetime::Unused {
                declarations += &format!("  {ty} r{index} = 0;\n");
            }
            if *lifetime == Lifetime::Long {
                fields += &format!(" {ty} r{index};");
                restores += &format!("    r{index} = frames->{name}.r{index};\n");
                saves += &format!("  frames->{name}.r{index} = r{index};\n");
            }
        }
        declarations.extend((0..MAX_HELD_WORDS).map(|at| format!("  uint held{at};\n")));
        let heading = format!("bool {name}(Item *s, Frames *frames, uint caller, uint base, uchar *in, uchar *out)");
        let body = &self.body;
        let inlining = self.copy.graph.inlining(self.id);
        if !waits {
            let definition = format!("{inlining} {heading} {{\n{declarations}{body}}}\n\n");
            return LoweredFunction { frame: String::new(), frame_bytes: 0, definition };
        }
        let jumps: String =
            (1..=self.n_waits).map(|wait| format!("    if (resume == {wait}) goto resume{wait};\n")).collect();
        let words = |offsets: Vec<u64>| offsets[offsets.len() - 1] / 8 + 1;
        let n_in = if self.id == FunctionId(0) { 1 } else { words(pack(&self.routine.function.parameters, 0)) };
        let n_out = words(pack(&self.routine.function.result, 0));
        let n_saved = self.lifetimes.iter().filter(|&&lifetime| lifetime == Lifetime::Long).count() as u64;
        LoweredFunction {
            frame_bytes: 8 * (n_in + n_out + 1 + n_saved),
            frame: format!("  struct {{ ulong in[{n_in}], out[{n_out}]; uint resume;{fields} }} {name};\n"),
            definition: format!(
                "{inlining} {heading} {{\n{declarations}  uint resume = frames->{name}.resume;\n  if (resume != 0) {{\n    \
                 frames->{name}.resume = 0;\n{restores}{jumps}  }}\n{body}wait:\n{saves}  return true;\n}}\n\n"
            ),
        }
    }
}
