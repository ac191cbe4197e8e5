//! Turns one PTX function into a draft: numbered labels, whole calls, no guards but on jumps,
//! and a local copy of each parameter whose address is needed.

use lanewise_program::Language;
use lanewise_ptx::op::{AddressOp, Control, Memory, Op};
use lanewise_ptx::{self as ptx, Base, Guard, Instruction, Operand, Pc, Space, Statement, Type, Variable};
use lanewise_symbols::Symbols;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::draft::{Described, Draft, Item, Kind};
use crate::reach::Reach;
use crate::{
    Access, Action, Call, Callee, Code, Function, Home, Label, Part, Passed, PlanError, Sync, instruction, lower,
};

/// A kernel's parameter may have 32 KB, and the driver takes minutes over so long a run of probed stores.
const MAX_UNROLLED_BYTES: u64 = 1024;

struct Translator<'a> {
    source: &'a ptx::Function,
    reach: &'a Reach<'a>,
    draft: Draft,
    labels: FxHashMap<&'a str, Label>,
    /// The variables that calls pass, with the parts stored so far.
    passed: FxHashMap<&'a str, Passed>,
    copied: FxHashSet<&'a str>,
    /// Whether a parameter can be read in a loop, which the OpenCL engine cannot do.
    may_loop: bool,
    pc: Pc,
}

/// The name of the local copy of a parameter.
pub fn copy_name(parameter: &str) -> String {
    format!("{parameter}$copy")
}

pub fn translate<'a>(
    source: &'a ptx::Function,
    reach: &'a Reach<'a>,
    symbols: &Symbols,
    described: Described,
    language: Language,
) -> Result<Draft, PlanError> {
    let in_space = |space| source.variables.iter().filter(move |variable| variable.space == space);
    let home = |name: &String| Some(Home::Register { name: name.clone(), register: source.register_named(name)? });
    let function = Function {
        name: source.name.clone(),
        parameters: source.parameters.clone(),
        result: source.result.clone(),
        directives: source.directives.clone(),
        registers: source.registers.iter().map(|register| register.ty).collect(),
        locals: in_space(Space::Local).cloned().collect(),
        steps: Vec::new(),
        n_labels: 0,
        is_address_taken: reach.address_taken.contains(source.name.as_str()),
        is_recursive: false,
        objects: Vec::new(),
        homes: described.registers.iter().filter_map(home).collect(),
    };
    let has_lines = source.instructions().any(|(pc, _)| symbols.line_at(pc).is_some());
    let has_users_lines = source.instructions().any(|(pc, _)| symbols.user_line_at(pc).is_some());
    let unfilled =
        |variable: &'a Variable| (&*variable.name, Passed { declaration: variable.clone(), parts: Vec::new() });
    let mut translator = Translator {
        source,
        reach,
        draft: Draft {
            function,
            items: Vec::new(),
            described,
            has_lines,
            has_users_lines,
            frame_objects: FxHashMap::default(),
        },
        labels: FxHashMap::default(),
        passed: in_space(Space::Param).map(unfilled).collect(),
        copied: FxHashSet::default(),
        may_loop: source.is_entry && language != Language::OpenCl,
        pc: source.instructions().next().map(|(pc, _)| pc).unwrap_or_default(),
    };
    translator.body(symbols).ok_or_else(|| {
        let instruction = source.instructions().find(|(pc, _)| *pc == translator.pc);
        PlanError::Malformed {
            spelling: instruction.map(|(_, instruction)| instruction.spelling().to_owned()).unwrap_or_default(),
            pc: translator.pc,
        }
    })?;
    Ok(translator.draft)
}

impl<'a> Translator<'a> {
    fn push(&mut self, action: Action) {
        self.draft.items.push(Item::new(self.pc, action));
    }

    fn body(&mut self, symbols: &Symbols) -> Option<()> {
        for statement in self.source.statements() {
            if let Statement::Label(_, name) = statement {
                self.labels.insert(name, self.draft.label());
            }
        }
        self.copy_parameters()?;
        for statement in self.source.statements() {
            match statement {
                // A label at the very end has the number of the next function's first instruction.
                Statement::Label(_, name) => self.push(Action::Label(self.labels[name.as_str()])),
                Statement::Instruction(pc, instruction) => {
                    let items = self.draft.items.iter_mut().rev();
                    let labels = items.take_while(|item| item.label().is_some()).map(|item| item.pc = *pc).count();
                    self.pc = *pc;
                    if labels > 0 || symbols.line_starting_at(*pc).is_some() {
                        self.draft.items.push(Item { pc: *pc, kind: Kind::Mark });
                    }
                    self.instruction(instruction.clone())?;
                }
                Statement::Loc(_) | Statement::Prototype(_) | Statement::BranchTargets(..) => {}
            }
        }
        self.push(Action::Return);
        Some(())
    }

    fn copy_parameters(&mut self) -> Option<()> {
        let source = self.source;
        let read: FxHashSet<_> = source.instructions().flat_map(|(_, instruction)| instruction.reads()).collect();
        let mut needed = FxHashSet::default();
        for (_, instruction) in source.instructions() {
            match &instruction.operands[..] {
                [Operand::Register(result), Operand::Symbol(name, _)] if read.contains(result) => needed.insert(name),
                [Operand::Address(Base::Symbol(name), _), _] if instruction.op().is_store() => needed.insert(name),
                _ => false,
            };
        }
        for parameter in &source.parameters {
            // The debugger reads a kernel's parameters from the launch, but a function's only from a trace.
            let is_described = !source.is_entry && self.draft.described.objects.contains_key(&parameter.name);
            if !is_described && !needed.contains(&parameter.name) {
                continue;
            }
            let copy = copy_name(&parameter.name);
            let bytes = parameter.bytes();
            if self.may_loop && bytes > MAX_UNROLLED_BYTES && bytes % 4 == 0 && parameter.align % 4 == 0 {
                self.copy_in_loop(parameter, &copy)?;
            } else {
                self.copy_unrolled(parameter, &copy)?;
            }
            self.draft.function.locals.push(Variable::bytes_in(Space::Local, copy, bytes, parameter.align));
            self.copied.insert(&parameter.name);
        }
        Some(())
    }

    fn copy_unrolled(&mut self, parameter: &Variable, copy: &str) -> Option<()> {
        let bytes = parameter.bytes();
        let chunk = [8, 4, 2, 1]
            .into_iter()
            .find(|chunk| bytes.is_multiple_of(*chunk) && u64::from(parameter.align) % chunk == 0)?;
        let bits = 8 * chunk;
        for offset in (0..bytes as i64).step_by(chunk as usize) {
            let value = self.draft.register(if chunk == 8 { Type::B64 } else { Type::B32 });
            let at = |name: &str| Operand::Address(Base::Symbol(name.to_owned()), offset);
            self.instruction(instruction!("ld.param.b{bits}", value, at(&parameter.name)))?;
            self.instruction(instruction!("st.local.b{bits}", at(copy), value))?;
        }
        Some(())
    }

    fn copy_in_loop(&mut self, parameter: &Variable, copy: &str) -> Option<()> {
        let [start, offset, address] = [Type::B64; 3].map(|ty| self.draft.register(ty));
        let [word, predicate] = [Type::B32, Type::Pred].map(|ty| self.draft.register(ty));
        let top = self.draft.label();
        self.simple(instruction!("mov.u64", start, Operand::Symbol(copy.to_owned(), 0)))?;
        self.simple(instruction!("mov.u64", offset, 0))?;
        self.push(Action::Label(top));
        let whole = Operand::Address(Base::Symbol(parameter.name.clone()), 0);
        self.push(Action::Compute(instruction!("ld.param.b32", word, whole, offset)));
        self.simple(instruction!("add.s64", address, start, offset))?;
        self.simple(instruction!("st.local.b32", Operand::Address(Base::Register(address), 0), word))?;
        self.simple(instruction!("add.s64", offset, offset, 4))?;
        self.simple(instruction!("setp.lt.u64", predicate, offset, parameter.bytes() as i64))?;
        self.push(Action::Jump { guard: Some(Guard { predicate, negated: false }), target: top });
        Some(())
    }

    /// Points an instruction at the local copy of a parameter. False if it is left with nothing to do.
    fn redirect_to_copy(&self, instruction: &mut Instruction) -> bool {
        let mut is_local =
            matches!(instruction.op(), Op::Address(AddressOp::ToGeneric(..) | AddressOp::FromGeneric(..)))
                || matches!(instruction.address(), Some((Base::Register(_), _)));
        for operand in &mut instruction.operands {
            let is_address = matches!(operand, Operand::Symbol(..));
            if let Operand::Symbol(name, _) | Operand::Address(Base::Symbol(name), _) = operand {
                if self.copied.contains(name.as_str()) {
                    *name = copy_name(name);
                    is_local = true;
                } else if is_address && self.source.parameters.iter().any(|parameter| parameter.name == *name) {
                    return false;
                }
            }
        }
        if is_local && instruction.op().spaces()[0] == Space::Param {
            instruction.move_to(Space::Local);
        }
        true
    }

    fn instruction(&mut self, mut instruction: Instruction) -> Option<()> {
        if instruction.op() != Op::Control(Control::Branch)
            && let Some(guard) = instruction.guard.take()
        {
            let after = self.draft.label();
            self.push(Action::Jump { guard: Some(Guard { negated: !guard.negated, ..guard }), target: after });
            self.instruction(instruction)?;
            self.push(Action::Label(after));
            return Some(());
        }
        if !self.redirect_to_copy(&mut instruction) {
            return Some(());
        }
        let mut code = Code::new(&mut self.draft.function);
        if lower::lower(&instruction, &mut code)? {
            let actions = code.actions;
            return self.replacement(actions);
        }
        self.simple(instruction)
    }

    fn replacement(&mut self, actions: Vec<Action>) -> Option<()> {
        for action in actions {
            match action {
                Action::Compute(simpler) => self.instruction(simpler)?,
                planned => self.push(planned),
            }
        }
        Some(())
    }

    fn simple(&mut self, mut instruction: Instruction) -> Option<()> {
        let action = match instruction.op() {
            Op::Control(Control::Branch) => {
                let target = *self.labels.get(instruction.operands.first()?.symbol()?)?;
                Action::Jump { guard: instruction.guard, target }
            }
            Op::Control(Control::Switch) => self.switch(&instruction)?,
            Op::Control(Control::Call) => Action::Call(self.call(&instruction)?),
            Op::Control(Control::Return) => Action::Return,
            Op::Control(Control::Exit) => Action::Exit,
            Op::Control(Control::Trap) => Action::Trap,
            Op::Memory(Memory { space: Space::Param, .. }) => return self.parameter(instruction),
            Op::Memory(_) | Op::Mbarrier(_) => Action::Access(Access::of(instruction)?),
            _ => match Sync::of(&instruction) {
                Some(sync) => Action::Sync(sync),
                None => {
                    instruction.name_rounding();
                    Action::Compute(instruction)
                }
            },
        };
        self.push(action);
        Some(())
    }

    fn switch(&self, instruction: &Instruction) -> Option<Action> {
        let [index, list] = &instruction.operands[..] else { return None };
        let names = self.source.statements().iter().find_map(|statement| match statement {
            Statement::BranchTargets(name, targets) if Some(name.as_str()) == list.symbol() => Some(targets),
            _ => None,
        })?;
        let targets = names.iter().map(|name| self.labels.get(name.as_str()).copied()).collect::<Option<_>>()?;
        Some(Action::Switch { index: index.clone(), targets })
    }

    /// A load or store of a call's variable joins that call. One of the function's own parameters stays as it is.
    fn parameter(&mut self, instruction: Instruction) -> Option<()> {
        let (name, parts) = instruction.parameter_parts()?;
        let Some(pending) = self.passed.get_mut(name) else {
            self.push(Action::Compute(instruction.clone()));
            return Some(());
        };
        let parts = parts.filter(|(.., operand)| **operand != Operand::Sink);
        let parts = parts.map(|(offset, ty, operand)| Part { offset, ty, operand: operand.clone() });
        let passed = if instruction.op().is_store() {
            pending
        } else {
            self.draft.items.iter_mut().rev().find_map(|item| match &mut item.kind {
                Kind::Action(Action::Call(Call { result: Some(result), .. })) if result.declaration.name == name => {
                    Some(result)
                }
                _ => None,
            })?
        };
        passed.parts.extend(parts);
        Some(())
    }

    fn call(&mut self, instruction: &Instruction) -> Option<Call> {
        let mut take = |list: Option<&Operand>| -> Option<Vec<Passed>> {
            let Some(Operand::List(names)) = list else { return Some(Vec::new()) };
            let take_one = |name: &Operand| {
                let pending = self.passed.get_mut(name.symbol()?)?;
                Some(Passed { declaration: pending.declaration.clone(), parts: std::mem::take(&mut pending.parts) })
            };
            names.iter().map(take_one).collect()
        };
        let result = take(instruction.operands.first())?.pop();
        let arguments = take(instruction.sources().get(1))?;
        let callee = match instruction.sources().first()? {
            Operand::Register(pointer) => Callee::Pointer(*pointer),
            named => match self.reach.ids.get(named.symbol()?) {
                Some(id) => Callee::Function(*id),
                None => Callee::External(named.symbol()?.to_owned()),
            },
        };
        Some(Call { callee, arguments, result })
    }
}
