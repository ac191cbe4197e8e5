//! Compiles a breakpoint's condition into a plan, so that an engine counts it over the whole grid.

pub mod mirrors;

use lanewise_expr::{Error, Expression, Missing, Storage, Target, VariableId, compile};
use lanewise_plan::{Action, Code, Plan, Probe, Site, StopId, instruction};
use lanewise_ptx::{Operand, Register, Type};
use lanewise_symbols::Line;
use rustc_hash::FxHashMap;

use crate::condition::mirrors::Mirrors;
use crate::scope::Scope;
use crate::subject::Subject;
use crate::subject::storage::{Base, Content};

/// A predicate that says a register has been assigned since its variable came into being, as a table would.
struct Flag {
    register: Register,
    predicate: Register,
    resets: Vec<Site>,
}

pub struct AtStop<'a> {
    scope: &'a Scope<'a>,
    flags: &'a [Flag],
}

impl<'a> AtStop<'a> {
    /// Takes every variable for assigned.
    pub fn unflagged(scope: &'a Scope<'a>) -> Self {
        Self { scope, flags: &[] }
    }
}

impl Target for AtStop<'_> {
    fn storage(&self, id: VariableId, code: &mut Code) -> Result<Storage, Missing> {
        let local = self.scope.locals.get(id.0 as usize).map(|local| (local.variable, local.storage.clone()));
        let (variable, storage) = local.or_else(|| self.scope.global(id)).ok_or(Missing::OutOfScope)?;
        let mut size = Some(variable.ty.bytes()).filter(|&bytes| bytes > 0);
        let rest = storage.rest.map(|base| {
            let (start, offset) = match base {
                Base::Frame(register, offset) | Base::Pointer(register, offset) => (register, offset),
                Base::Module(name, offset) => {
                    let declared = self
                        .scope
                        .subject
                        .plan
                        .variables
                        .iter()
                        .find(|declared| declared.name == name)
                        .expect("it has storage");
                    size = size.or(declared
                        .is_dynamic_shared()
                        .then_some(self.scope.subject.launch.dynamic_shared_bytes.into()));
                    let in_space = code.compute(Type::B64, "mov.u64", [Operand::Symbol(name, 0)]);
                    (code.compute(Type::B64, &format!("cvta.{}.u64", declared.space.name()), [in_space.into()]), offset)
                }
            };
            code.compute(Type::B64, "add.s64", [start.into(), offset.into()])
        });
        let cell = |cell: &crate::subject::storage::Cell| match cell.content {
            Content::Constant(bits) => (cell.offset, cell.bytes, Operand::Int(bits as i64), None),
            Content::Register(register) => {
                let flag = self.flags.iter().find(|flag| flag.register == register);
                (cell.offset, cell.bytes, register.into(), flag.map(|flag| flag.predicate))
            }
        };
        Ok(match rest {
            Some(start) if storage.cells.is_empty() => Storage::Memory(start, size),
            _ => Storage::Cells { cells: storage.cells.iter().map(cell).collect(), rest: rest.zip(size) },
        })
    }
}

type Compiled<'a> = FxHashMap<StopId, (Scope<'a>, Result<Expression, Error>)>;

fn flags(compiled: &Compiled, is_here: impl Fn(&Scope) -> bool, text: &str, code: &mut Code) -> Vec<Flag> {
    let mut flags: Vec<Flag> = Vec::new();
    let locals =
        compiled.values().map(|(scope, _)| scope).filter(|scope| is_here(scope)).flat_map(|scope| &scope.locals);
    for local in locals.filter(|local| text.contains(&local.variable.name)) {
        for cell in &local.storage.cells {
            if let Content::Register(register) = cell.content
                && flags.iter().all(|flag| flag.register != register)
            {
                let resets = if local.storage.is_removed { Vec::new() } else { local.resets.clone() };
                flags.push(Flag { register, predicate: code.compute(Type::Pred, "mov.pred", [0.into()]), resets });
            }
        }
    }
    flags
}

/// The condition must make sense at one of the line's stops at least. At the others it does not hold.
/// `None` where it calls the program's own code, which only traces can be asked about.
pub fn plan_with_condition(subject: &Subject, line: Line, text: &str) -> Result<Option<Plan>, Error> {
    let plan = &subject.plan;
    let compile_at = |&id: &StopId| {
        let stop = plan[id];
        let scope = Scope::new(subject, plan[stop.segment].function, stop.frame, stop.pc, Some(line));
        let expression = compile(text, &scope);
        (id, (scope, expression))
    };
    let compiled: Compiled = subject.stops_by_line.get(&line).into_iter().flatten().map(compile_at).collect();
    if compiled.values().all(|(_, expression)| expression.is_err()) {
        compiled.values().try_for_each(|(_, expression)| expression.clone().map(drop))?;
    }
    if compiled
        .values()
        .flat_map(|(_, expression)| expression)
        .any(|compiled| compiled.has_call() && compiled.ty.scalar().is_some())
    {
        return Ok(None);
    }
    let words: Vec<&str> = text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').collect();
    let mut locals = compiled
        .values()
        .flat_map(|(scope, _)| (0..).map(VariableId).zip(&scope.locals).map(move |(id, local)| (scope, id, local)));
    if let Some((.., local)) =
        locals.find(|(scope, id, local)| words.contains(&&*local.variable.name) && scope.in_registers(*id).is_some())
    {
        return Err(Error::Invalid(format!(
            "a condition cannot use `{}`, since a plain -G build does not say truly where it is; capture the program \
             again with its source",
            local.variable.name
        )));
    }
    let mut own_flags = Vec::new();
    let mut mirrors = Mirrors::default();
    plan.with_condition(|_, step, code| {
        let info = plan[step.site];
        if info.step == 0 {
            own_flags = flags(&compiled, |scope| scope.function == info.function, text, code);
            for (scope, expression) in compiled.values().filter(|(scope, _)| scope.function == info.function) {
                expression.iter().for_each(|expression| mirrors.add(expression, scope, code));
            }
        }
        mirrors.follow(subject, step, code);
        for flag in &own_flags {
            if flag.resets.contains(&step.site) {
                code.push(instruction!("mov.pred", flag.predicate, 0));
            } else if matches!(step.action, Action::Probe(Probe::Log { value, .. }) if value == flag.register) {
                code.push(instruction!("mov.pred", flag.predicate, 1));
            }
        }
        if let Action::Probe(Probe::Arrive(stop)) = step.action
            && let Some((scope, expression)) = compiled.get(&stop)
        {
            let holds = match expression {
                Ok(expression) => mirrors.lower(expression, scope, &AtStop { scope, flags: &own_flags }, code)?,
                Err(_) => code.compute(Type::Pred, "mov.pred", [0.into()]),
            };
            code.test(holds);
        }
        Ok(())
    })
    .map(Some)
}
