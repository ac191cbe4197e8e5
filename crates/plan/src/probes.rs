//! The last pass: cuts a draft into segments, and adds the probes that write a trace.

use lanewise_ptx::op::{GroupMatrix, Matrix, MbarrierOp, Op};
use lanewise_ptx::{Operand, Pc, Register, Type};
use lanewise_symbols::{Line, ScopeId, Symbols};

use crate::draft::{Draft, Kind};
use crate::{
    Access, AccessKind, Action, Code, Function, FunctionId, Home, Note, Plan, Probe, Segment, SegmentId, Site,
    SiteInfo, Slot, SlotInfo, Step, Stop, StopId, Sync, SyncKind, atomic, instruction,
};

struct Writer<'a> {
    plan: &'a mut Plan,
    symbols: &'a Symbols,
    function: Function,
    is_logged: Vec<bool>,
    /// Whether the plan's last segment takes more steps.
    is_open: bool,
    pc: Pc,
}

pub fn append(plan: &mut Plan, symbols: &Symbols, draft: Draft) {
    let mut is_logged = vec![false; draft.function.registers.len()];
    for home in &draft.function.homes {
        let (Home::Register { register, .. }
        | Home::Memory { address: register, .. }
        | Home::Promoted { register, .. }) = home;
        is_logged[register.index()] = true;
    }
    let pc = draft.items.first().map(|item| item.pc).unwrap_or_default();
    let mut writer = Writer { plan, symbols, function: draft.function, is_logged, is_open: false, pc };
    // Every call begins with this segment, and no loop comes back to it.
    writer.open();
    for item in draft.items {
        writer.pc = item.pc;
        match item.kind {
            Kind::Action(action) => writer.action(action),
            Kind::Arrival { line, frame } => writer.arrive(line, frame),
            Kind::Mark => {}
        }
    }
    let function = writer.function;
    plan.functions.push(function);
}

impl Writer<'_> {
    fn segment(&mut self) -> &mut Segment {
        self.plan.segments.last_mut().expect("a function opens with a segment")
    }

    fn segment_id(&self) -> SegmentId {
        SegmentId(self.plan.segments.len() as u32 - 1)
    }

    fn next_site(&self) -> Site {
        Site(self.plan.sites.len() as u32)
    }

    fn push(&mut self, action: Action) -> Site {
        let site = self.next_site();
        let step = self.function.steps.len() as u32;
        let function = FunctionId(self.plan.functions.len() as u32);
        let user_line = self.symbols.user_line_at(self.pc);
        self.plan.sites.push(SiteInfo { function, step, segment: self.segment_id(), pc: self.pc, user_line });
        self.function.steps.push(Step { site, action });
        if self.is_open {
            self.segment().steps.end = step + 1;
        }
        site
    }

    fn open(&mut self) {
        if !std::mem::replace(&mut self.is_open, true) {
            let step = self.function.steps.len() as u32;
            let slot = self.plan.slots.len() as u32;
            let function = FunctionId(self.plan.functions.len() as u32);
            self.plan.segments.push(Segment { function, steps: step..step, slots: slot..slot, words: 1, stop: None });
            self.push(Action::Probe(Probe::Enter(self.segment_id())));
        }
    }

    fn arrive(&mut self, line: Line, frame: ScopeId) {
        self.is_open = false;
        self.open();
        let stop = StopId(self.plan.stops.len() as u32);
        self.plan.stops.push(Stop { line, segment: self.segment_id(), pc: self.pc, frame });
        self.segment().stop = Some(stop);
        self.push(Action::Probe(Probe::Arrive(stop)));
    }

    fn slot(&mut self, site: Site, words: u8) -> Slot {
        self.open();
        self.plan.slots.push(SlotInfo { segment: self.segment_id(), site, words });
        let segment = self.segment();
        segment.words += u32::from(words);
        segment.slots.end += 1;
        Slot(segment.slots.end - 1)
    }

    fn log(&mut self, site: Site, value: Register) -> Option<Slot> {
        let words = Some(self.function.registers[value.index()].bits().div_ceil(32)).filter(|&words| words <= 2)?;
        let slot = self.slot(site, words as u8);
        self.push(Action::Probe(Probe::Log { slot, value }));
        Some(slot)
    }

    fn action(&mut self, action: Action) {
        if let Action::Label(_) = action {
            self.is_open = false;
            self.push(action);
            return;
        }
        self.open();
        let written = action.writes();
        let is_product = action.instruction().is_some_and(|instruction| is_product(instruction.op()));
        let site = match action {
            Action::Access(access) => self.access(access),
            Action::Sync(sync) => self.sync(sync),
            Action::Probe(Probe::Note(Note { value: Some(value), .. }) | Probe::Require { holds: value, .. }) => {
                let site = self.push(action);
                self.log(site, value);
                site
            }
            Action::Compute(_) | Action::Probe(_) => self.push(action),
            control => self.push_last(control),
        };
        for register in written {
            if is_product || self.is_logged.get(register.index()) == Some(&true) {
                self.log(site, register);
            }
        }
    }

    fn push_last(&mut self, action: Action) -> Site {
        let site = self.push(action);
        self.is_open = false;
        site
    }

    fn sync(&mut self, mut sync: Sync) -> Site {
        let mut deciding = match &sync.kind {
            SyncKind::Barrier { id, threads, .. } => threads.iter().chain([id]).filter_map(Operand::register).collect(),
            SyncKind::Warp { mask } => mask.registers(),
            SyncKind::Fence | SyncKind::Team(_) | SyncKind::Cluster { .. } => Vec::new(),
        };
        if sync.shuffle().is_some() {
            deciding.extend(sync.instruction.sources().iter().skip(1).take(2).filter_map(Operand::register));
        }
        if is_product(sync.instruction.op()) {
            deciding
                .extend(sync.instruction.sources().iter().flat_map(Operand::elements).filter_map(Operand::register));
        }
        let site = Site(self.next_site().0 + deciding.len() as u32);
        sync.logged = deciding.into_iter().filter_map(|register| Some((register, self.log(site, register)?))).collect();
        self.push_last(Action::Sync(sync))
    }

    fn write_code<T>(&mut self, write: impl FnOnce(&mut Code) -> T) -> T {
        let mut code = Code::new(&mut self.function);
        let result = write(&mut code);
        for action in code.actions {
            self.push(action);
        }
        result
    }

    fn log_elements(&mut self, site: Site, ty: Type, data: Option<&Operand>) -> Vec<Slot> {
        let log = |element: &Operand| {
            let register = match element {
                Operand::Register(register) => *register,
                Operand::Sink => return None,
                Operand::F32(_) | Operand::F64(_) => self
                    .write_code(|code| code.compute(ty.untyped(), &format!("mov.f{}", ty.bits()), [element.clone()])),
                literal => {
                    let wide = if ty.bits() == 64 { Type::B64 } else { Type::B32 };
                    self.write_code(|code| code.compute(wide, &format!("mov.{wide}"), [literal.clone()]))
                }
            };
            self.log(site, register)
        };
        data.into_iter().flat_map(Operand::elements).map(log).collect::<Option<_>>().unwrap_or_default()
    }

    fn access(&mut self, mut access: Access) -> Site {
        let ty = access.element_type();
        if access.kind == AccessKind::Atomic {
            // The operands are needed again afterwards, so the result must not overwrite them.
            let (result, sources) = access.instruction.operands.split_at_mut(1);
            for source in sources.iter_mut().filter(|source| **source == result[0] && source.register().is_some()) {
                let untyped = ty.untyped();
                *source = self.write_code(|code| {
                    let copy = code.register(untyped);
                    code.push(instruction!("mov.{untyped}", copy, source));
                    copy.into()
                });
            }
        }
        let site = self.next_site();
        let step = self.function.steps.len();
        access.address = self.slot(site, 2);
        self.push(Action::Trap);
        let operands = &access.instruction.operands;
        match access.kind {
            AccessKind::Load => access.read = self.log_elements(site, ty, operands.first()),
            AccessKind::Store => access.written = self.log_elements(site, ty, operands.get(1)),
            AccessKind::Atomic => {
                access.read = self.log_elements(site, ty, operands.first());
                let result = self.write_code(|code| atomic::result(&access, code));
                access.written = self.log_elements(site, ty, result.as_ref());
            }
            // From these a replay can tell its phases.
            AccessKind::Barrier => {
                let waits = matches!(access.mbarrier_op(), Some(MbarrierOp::Wait { .. }));
                let outcome = operands.first().filter(|_| waits);
                for register in access.mbarrier_operand().into_iter().chain(outcome).filter_map(Operand::register) {
                    self.log(site, register);
                }
            }
        }
        // Its place was held until its slots were known.
        self.function.steps[step].action = Action::Access(access);
        site
    }
}

/// A trace has the matrices that a product takes and gives, so that they can be shown.
fn is_product(op: Op) -> bool {
    matches!(op, Op::Matrix(Matrix::Product(_)) | Op::GroupMatrix(GroupMatrix::Product(_)))
}
