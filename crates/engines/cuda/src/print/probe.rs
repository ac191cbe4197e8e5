//! Probes: the trace, hit counts, fuel, NaN and conditions. Each costs a few instructions until it has news.

use lanewise_plan::{Action, Counter, Float, Probe, SegmentId, Slot, Task};
use lanewise_ptx::op::{FloatOp, Op};
use lanewise_ptx::{Register, Type};

use super::function::Printer;
use crate::records::{CUT, END_STOPPED, HitTable, KIND_INFINITY, KIND_NAN, KIND_UNMET, ROW_BYTES, RUN_STREAM_WORDS};

/// A thread looks for another's hang once in this many units of fuel.
const POLL_INTERVAL: u32 = 1024;

/// Whether the next task hands a NaN or an infinity on to its own result, which is tested in turn.
pub fn is_tested_later(result: &Float, next: &[Task]) -> bool {
    let mut actions = next.iter().filter_map(Task::action);
    let (Some(Action::Compute(instruction)), Some(Action::Probe(Probe::Nan { .. }))) = (actions.next(), actions.next())
    else {
        return false;
    };
    let keeps_it = match instruction.op() {
        Op::Float(FloatOp::Add | FloatOp::Sub | FloatOp::Mul | FloatOp::Fma, Type::F32 | Type::F64, finish) => {
            !finish.saturates && !finish.rectifies && !finish.stays_finite
        }
        _ => false,
    };
    keeps_it && matches!(result.ty, Type::F32 | Type::F64) && instruction.sources().contains(&result.operand)
}

impl Printer<'_> {
    pub fn probe(&mut self, probe: &Probe) {
        match probe {
            Probe::Enter(segment) => self.enter(*segment),
            Probe::Log { slot, value } => self.log(*slot, *value),
            // The planner has made counts of the arrivals that are wanted, and notes are read from traces.
            Probe::Arrive(_) | Probe::Note(_) => {}
            Probe::Require { holds, .. } if self.is_hopeful() => {
                emit!(self, "not.pred %p, {holds};\nor.pred %doubt, %doubt, %p;")
            }
            Probe::Require { holds, value, .. } => {
                self.rarely(&format!("!{holds}"), |printer| printer.report(KIND_UNMET, &value.to_string()));
            }
            Probe::Nan { result, operands } => self.check_nan(result, operands),
            Probe::Fuel => self.burn(),
            Probe::Peek { value, readable, address, bytes } => self.peek(*value, *readable, *address, *bytes),
            Probe::Test { holds } => self.test(*holds),
        }
    }

    /// Takes room for the whole segment, so that each later append is one store at a fixed offset.
    fn enter(&mut self, segment: SegmentId) {
        let words = self.build.plan[segment].words;
        let entry = self.build.pass_table.start(segment);
        if entry.is_some() {
            self.count_entry(segment);
        }
        emit!(self, "mad.wide.u32 %cursor, %at, {ROW_BYTES}, %stream;\nadd.u32 %w, %at, {words};");
        emit!(self, "ld.const.u32 %x, [lw_run+{RUN_STREAM_WORDS}];\nsetp.le.u32 %on, %w, %x;");
        emit!(self, "or.b32 %at, %at, {CUT};\nselp.b32 %at, %w, %at, %on;");
        if let Some(start) = entry {
            self.keep_last_pass(start);
        }
        emit!(self, "@%on st.global.u32 [%cursor], {};", segment.0);
        self.unwritten = words - 1;
    }

    /// Appends registers of 32 bits as a slot.
    fn append(&mut self, slot: Slot, registers: &[&str]) {
        let plan = self.build.plan;
        let segment = &plan[plan[slot].segment];
        let first = 1 + (segment.slots.start..slot.0).map(|before| u32::from(plan[Slot(before)].words)).sum::<u32>();
        for (word, register) in (first..first + u32::from(plan[slot].words)).zip(registers) {
            emit!(self, "@%on st.global.b32 [%cursor+{}], {register};", u64::from(word) * ROW_BYTES);
            self.unwritten = segment.words - word - 1;
        }
    }

    pub fn log_wide(&mut self, slot: Slot, register: &str) {
        if self.is_traced {
            emit!(self, "mov.b64 {{%w, %x}}, {register};");
            self.append(slot, &["%w", "%x"]);
        }
    }

    fn log(&mut self, slot: Slot, value: Register) {
        match self.type_of(value) {
            Type::B128 => {
                emit!(self, "mov.b128 {{%t, %u}}, {value};");
                return self.log_wide(slot, "%t");
            }
            Type::B64 => return self.log_wide(slot, &value.to_string()),
            Type::Pred => emit!(self, "selp.b32 %w, 1, 0, {value};"),
            ty => emit!(self, "cvt.u32.u{} %w, {value};", ty.bits()),
        }
        self.append(slot, &["%w", "0"]);
    }

    /// The lowest lane counts for all that came together.
    pub fn count(&mut self, counter: Counter) {
        let before_first = (HitTable::COUNTER_BYTES * u64::from(counter.0)) as i64 - 8;
        emit!(self, "activemask.b32 %w;\nmov.u32 %x, %lanemask_lt;\nand.b32 %x, %x, %w;\nsetp.eq.u32 %p, %x, 0;");
        emit!(self, "popc.b32 %w, %w;\nmad.wide.u32 %t, %w, 8, %hits;\n@%p red.global.add.u64 [%t+{before_first}], 1;");
    }

    fn burn(&mut self) {
        let interval = if self.is_watchful() { 1 } else { POLL_INTERVAL };
        emit!(self, "sub.u32 %fuel, %fuel, 1;\nand.b32 %w, %fuel, {};\nsetp.eq.u32 %p, %w, 0;", interval - 1);
        self.rarely("%p", |printer| printer.poll("%fuel"));
    }

    pub fn poll(&mut self, fuel: &str) {
        let going = self.new_label();
        emit!(self, "call (%w), lw_poll, ({}, {fuel});\nsetp.eq.u32 %p, %w, 0;\n@%p bra {going};", self.place());
        self.end_thread(END_STOPPED);
        emit!(self, "{going}:");
    }

    /// Sets a predicate where any element is a NaN, or else where any is not finite.
    fn test_float(&mut self, predicate: &str, Float { operand, ty }: &Float, wants_nan: bool) {
        let infinity: u32 = match (ty, wants_nan) {
            (Type::F16 | Type::F16x2, _) => 0x7c00,
            (Type::Bf16 | Type::Bf16x2, _) => 0x7f80,
            (Type::F64, true) => return emit!(self, "mov.f64 %t, {operand};\nsetp.nan.f64 {predicate}, %t, %t;"),
            (Type::F64, false) => {
                return emit!(self, "abs.f64 %t, {operand};\nsetp.geu.f64 {predicate}, %t, 0d7FF0000000000000;");
            }
            (_, true) => return emit!(self, "mov.f32 %w, {operand};\nsetp.nan.f32 {predicate}, %w, %w;"),
            (_, false) => return emit!(self, "abs.f32 %w, {operand};\nsetp.geu.f32 {predicate}, %w, 0f7F800000;"),
        };
        match ty.bits() {
            16 => emit!(self, "mov.b16 %h, {operand};\ncvt.u32.u16 %w, %h;"),
            _ => emit!(self, "mov.b32 %w, {operand};"),
        }
        // A magnitude from the least that is wanted up carries into its own sign bit.
        let least = infinity + u32::from(wants_nan);
        emit!(self, "and.b32 %w, %w, 0x7fff7fff;\nadd.u32 %w, %w, {};", (0x8000 - least) * 0x10001);
        emit!(self, "and.b32 %w, %w, 0x80008000;\nsetp.ne.u32 {predicate}, %w, 0;");
    }

    fn check_nan(&mut self, result: &Float, operands: &[Float]) {
        self.test_float("%p", result, false);
        if self.is_hopeful() {
            return emit!(self, "or.pred %doubt, %doubt, %p;");
        }
        self.rarely("%p", |printer| {
            let [infinite, done] = [(); 2].map(|()| printer.new_label());
            printer.test_float("%q", result, true);
            emit!(printer, "@!%q bra {infinite};");
            printer.report_unless_inherited(KIND_NAN, operands, &done);
            emit!(printer, "bra {done};\n{infinite}:");
            printer.report_unless_inherited(KIND_INFINITY, operands, &done);
            emit!(printer, "{done}:");
        });
    }

    fn report_unless_inherited(&mut self, kind: u64, operands: &[Float], inherited: &str) {
        for operand in operands {
            self.test_float("%q", operand, kind == KIND_NAN);
            emit!(self, "@%q bra {inherited};");
        }
        self.report(kind, "0");
    }

    /// The count of tries turns negative at the thread's first match.
    fn test(&mut self, holds: Register) {
        if self.is_hopeful() {
            emit!(self, "setp.ge.s32 %p, %tries, 0;\n@%p add.u32 %tries, %tries, 1;");
            return emit!(self, "@{holds} or.b32 %tries, %tries, {};", i32::MIN);
        }
        emit!(self, "add.u32 %tries, %tries, 1;\nsetp.gt.and.s32 %p, %tries, 0, {holds};");
        self.rarely("%p", |printer| emit!(printer, "call lw_match, (%tries);\nmov.u32 %tries, {};", i32::MIN));
    }

    /// Hopeful code keeps its match to the thread's end, since a call would stop a loop from being unrolled.
    pub fn tell_of_match(&mut self) {
        if self.is_hopeful() && self.build.placement.uses.condition {
            emit!(
                self,
                "setp.lt.s32 %p, %tries, 0;
and.b32 %w, %tries, {};
@%p call lw_match, (%w);",
                i32::MAX
            );
        }
    }
}
