//! Works out what each address derives from, so that an access is guarded against that one buffer or array
//! and an overrun into a neighbour is caught. Ignores the order of instructions, and follows values across calls.

use lanewise_ptx::{Base, Operand, Register, Space, Type, Variable};
use lanewise_symbols::{Kernel, Symbols};
use rustc_hash::FxHashMap;

use crate::draft::{Draft, Kind};
use crate::lend::{self, Loans, Pointer};
use crate::origin::Origin;
use crate::{Access, AccessKind, Action, Bounds, Call, Callee};

/// A function, one of its parameters or else its result, and a byte offset.
type Passing = (usize, Option<usize>, i64);

enum Candidate {
    /// The same for every function.
    Fixed(Bounds),
    /// In the frame of the function whose registers name it.
    Local(Bounds),
    /// Whichever local of a caller came with this pointer of the function whose registers name it.
    Lent(Pointer),
}

struct Analysis<'a> {
    candidates: Vec<Candidate>,
    /// The candidate of each pointer that a local is passed in.
    lent: FxHashMap<(usize, Pointer), usize>,
    is_address_taken: Vec<bool>,
    /// What a parameter or result is taken for while nothing has been seen to pass it.
    unseen: Origin,
    variables: FxHashMap<&'a str, (&'a Variable, usize)>,
    registers: Vec<Vec<Origin>>,
    passed: FxHashMap<Passing, Origin>,
    has_changed: bool,
}

pub fn assign(drafts: &mut [Draft], variables: &[Variable], symbols: &Symbols, kernel: Option<&Kernel>) {
    let mut analysis = Analysis {
        candidates: Vec::new(),
        lent: FxHashMap::default(),
        is_address_taken: drafts.iter().map(|draft| draft.function.is_address_taken).collect(),
        unseen: Origin::Unset,
        variables: FxHashMap::default(),
        registers: drafts.iter().map(|draft| vec![Origin::Unset; draft.function.registers.len()]).collect(),
        passed: FxHashMap::default(),
        has_changed: false,
    };
    analysis.seed(drafts, variables, symbols, kernel);
    // A caller may pass in one piece what its callee reads in two, so some parts are never seen.
    for unseen in [Origin::Unset, Origin::Plain] {
        (analysis.unseen, analysis.has_changed) = (unseen, true);
        while std::mem::take(&mut analysis.has_changed) {
            for (function, draft) in drafts.iter().enumerate() {
                draft.actions().for_each(|action| analysis.follow(function, draft, action));
            }
        }
    }
    let loans = analysis.loans(drafts);
    for (function, draft) in drafts.iter_mut().enumerate() {
        analysis.apply(function, draft, &loans);
    }
}

impl<'a> Analysis<'a> {
    fn candidate(&mut self, candidate: Candidate) -> usize {
        self.candidates.push(candidate);
        self.candidates.len() - 1
    }

    fn seed(&mut self, drafts: &[Draft], variables: &'a [Variable], symbols: &Symbols, kernel: Option<&Kernel>) {
        for variable in variables {
            let candidate = self.candidate(Candidate::Fixed(Bounds::whole(variable)));
            self.variables.insert(&variable.name, (variable, candidate));
        }
        for (index, parameter) in kernel.iter().flat_map(|kernel| &kernel.parameters).enumerate() {
            for (offset, ..) in symbols.pointers_in(&parameter.ty) {
                let bounds = Bounds::Argument { index: index as u32, offset: offset as u32 };
                let candidate = self.candidate(Candidate::Fixed(bounds));
                self.passed.insert((0, Some(index), offset as i64), Origin::Known(candidate));
            }
        }
        for (function, draft) in drafts.iter().enumerate() {
            let mut by_object = FxHashMap::default();
            for (register, object @ (name, bytes)) in &draft.frame_objects {
                let candidate = *by_object.entry(object).or_insert_with(|| {
                    let start = bytes.start.max(0) as u64;
                    let bytes = Some((bytes.end - bytes.start).max(0) as u64);
                    self.candidate(Candidate::Local(Bounds::Variable { name: name.clone(), start, bytes }))
                });
                self.registers[function][register.index()] = Origin::Known(candidate);
            }
        }
    }

    fn origin(&self, function: usize, operand: &Operand) -> Origin {
        match operand {
            Operand::Register(register) => self.registers[function][register.index()],
            Operand::Symbol(name, _) => {
                self.variables.get(name.as_str()).map_or(Origin::Mixed, |found| Origin::Known(found.1))
            }
            _ => Origin::Plain,
        }
    }

    fn raise(&mut self, function: usize, register: Register, origin: Origin) {
        self.has_changed |= self.registers[function][register.index()].raise(origin);
    }

    fn known(&self, origin: Origin) -> Option<&Candidate> {
        if let Origin::Known(candidate) = origin { Some(&self.candidates[candidate]) } else { None }
    }

    fn pass(&mut self, passing @ (function, index, offset): Passing, origin: Origin) {
        let origin = match (self.known(origin), index) {
            (None | Some(Candidate::Fixed(_)), _) | (Some(Candidate::Lent(_)), None) => origin,
            (_, Some(index)) if !self.is_address_taken[function] => {
                let candidates = &mut self.candidates;
                Origin::Known(*self.lent.entry((function, (index, offset))).or_insert_with(|| {
                    candidates.push(Candidate::Lent((index, offset)));
                    candidates.len() - 1
                }))
            }
            // Another function's guards cannot name this one's frame.
            _ => Origin::Mixed,
        };
        self.has_changed |= self.passed.entry(passing).or_insert(Origin::Unset).raise(origin);
    }

    fn argument(&self, function: usize, call: &Call, (index, offset): Pointer) -> Origin {
        let mut parts = call.arguments.get(index).into_iter().flat_map(|argument| &argument.parts);
        let part = parts.find(|part| i64::from(part.offset) == offset);
        part.map_or(Origin::Mixed, |part| self.origin(function, &part.operand))
    }

    /// A callee that gives back what it was lent, as `operator[]` does, gives each caller its own.
    fn result(&self, function: usize, call: &Call, callee: usize, offset: i64) -> Origin {
        let returned = self.passed.get(&(callee, None, offset)).copied().unwrap_or(self.unseen);
        match self.known(returned) {
            Some(&Candidate::Lent(pointer)) => self.argument(function, call, pointer),
            _ => returned,
        }
    }

    fn follow(&mut self, function: usize, draft: &Draft, action: &Action) {
        match action {
            Action::Call(call @ Call { callee: Callee::Function(callee), .. }) => {
                for (index, argument) in call.arguments.iter().enumerate() {
                    for part in &argument.parts {
                        self.pass(
                            (callee.index(), Some(index), part.offset.into()),
                            self.origin(function, &part.operand),
                        );
                    }
                }
                for part in call.result_parts() {
                    let returned = self.result(function, call, callee.index(), part.offset.into());
                    part.operand.registers().into_iter().for_each(|to| self.raise(function, to, returned));
                }
            }
            Action::Compute(instruction) if let Some((name, parts)) = instruction.parameter_parts() => {
                let index = draft.function.parameters.iter().position(|parameter| parameter.name == name);
                for (offset, _, data) in parts {
                    let passing = (function, index, offset.into());
                    match data.register() {
                        _ if instruction.op().is_store() => self.pass(passing, self.origin(function, data)),
                        Some(register) => self.receive(passing, register),
                        None => {}
                    }
                }
            }
            Action::Compute(instruction) => {
                let origin = Origin::of_result(instruction, |operand| self.origin(function, operand));
                for register in
                    instruction.writes().into_iter().filter(|written| !draft.frame_objects.contains_key(written))
                {
                    self.raise(function, register, origin);
                }
            }
            other => other.writes().into_iter().for_each(|register| self.raise(function, register, Origin::Plain)),
        }
    }

    fn receive(&mut self, passing @ (function, ..): Passing, register: Register) {
        let unseen = if function == 0 { Origin::Plain } else { self.unseen };
        let passed = self.passed.get(&passing).copied().unwrap_or(unseen);
        self.raise(function, register, if self.is_address_taken[function] { Origin::Mixed } else { passed });
    }

    /// For each function.
    fn loans(&self, drafts: &mut [Draft]) -> Vec<Loans> {
        let mut all = vec![Loans::new(); drafts.len()];
        for (&(function, pointer @ (index, offset)), &candidate) in &self.lent {
            if self.passed[&(function, Some(index), offset)] == Origin::Known(candidate) {
                all[function].insert(pointer, [Type::B64, Type::B32].map(|ty| drafts[function].register(ty)).into());
            }
        }
        all
    }

    fn apply(&self, function: usize, draft: &mut Draft, loans: &[Loans]) {
        for mut item in std::mem::take(&mut draft.items) {
            match &mut item.kind {
                Kind::Action(Action::Access(access @ Access { bounds: Bounds::Anywhere, .. })) => {
                    access.bounds = self.bounds(function, access, &loans[function]);
                }
                Kind::Action(Action::Call(call)) if let Callee::Function(callee) = call.callee => {
                    for (number, &pointer) in loans[callee.index()].keys().enumerate() {
                        let bounds = self.bounds_of(self.argument(function, call, pointer), &loans[function]);
                        call.arguments.push(lend::give(draft, item.pc, number, &bounds));
                    }
                }
                _ => {}
            }
            draft.items.push(item);
        }
        lend::receive(draft, &loans[function]);
    }

    fn bounds_of(&self, origin: Origin, loans: &Loans) -> Bounds {
        match self.known(origin) {
            Some(Candidate::Fixed(bounds) | Candidate::Local(bounds)) => bounds.clone(),
            Some(Candidate::Lent(pointer)) => {
                loans.get(pointer).map_or(Bounds::Anywhere, |&(start, bytes)| Bounds::Lent { start, bytes })
            }
            None => Bounds::Anywhere,
        }
    }

    fn bounds(&self, function: usize, access: &Access, loans: &Loans) -> Bounds {
        let origin = match &access.base {
            Base::Register(register) => self.registers[function][register.index()],
            Base::Symbol(name) => {
                let Some(&(variable, candidate)) = self.variables.get(name.as_str()) else { return Bounds::Anywhere };
                let offset = access.offset as u64;
                let bytes = u64::from(access.bytes);
                let is_aligned = offset.is_multiple_of(bytes) && u64::from(variable.align) % bytes == 0;
                if is_aligned && offset.saturating_add(bytes) <= variable.bytes() && access.space == variable.space {
                    return Bounds::Proven;
                }
                Origin::Known(candidate)
            }
            Base::Absolute => Origin::Plain,
        };
        let is_plain = access.space == Space::Generic && matches!(access.kind, AccessKind::Load | AccessKind::Store);
        match self.bounds_of(origin, loans) {
            Bounds::Lent { .. } if !is_plain => Bounds::Anywhere,
            bounds => bounds,
        }
    }
}
