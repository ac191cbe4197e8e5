//! Reads the lambdas that probes have made of a call out of their compile.

use std::collections::BTreeSet;

use lanewise_program::Capture;
use lanewise_ptx::{Module, Statement};
use lanewise_symbols::{RecordId, Scope, ScopeId, Symbols, Type};

const CLOSURE_PREFIX: &str = "__lanewise_closure_";
const RESULT_NAME: &str = "__lanewise_result";

/// One probe in one instantiation of its function.
pub(super) struct Lambda {
    pub probe: usize,
    pub function: String,
    pub symbol: String,
    pub captures: Vec<Capture>,
    pub result: Type,
}

/// It is called only so that the compiler keeps it. This compile never runs.
pub(super) fn spelled(index: usize, text: &str, parameters: &[String]) -> String {
    let prefix = lanewise_program::PARAMETER_PREFIX;
    let declared: String = parameters.iter().enumerate().map(|(at, ty)| format!(", {ty} {prefix}{at}")).collect();
    format!(
        "{{ auto {CLOSURE_PREFIX}{index} = [&](const volatile void **__lanewise_out{declared}) \
         {{ auto &&{RESULT_NAME} = ({text}); *__lanewise_out = &reinterpret_cast<const volatile char &>({RESULT_NAME}); }}; \
         {CLOSURE_PREFIX}{index}(0{}); }}",
        ", 0".repeat(parameters.len())
    )
}

fn record_id(ty: &Type) -> Option<RecordId> {
    if let Type::Record { id, .. } = ty.plain() { Some(*id) } else { None }
}

fn referent(ty: &Type) -> Option<&Type> {
    match ty.plain() {
        Type::Reference(to) | Type::Pointer { to, .. } => Some(to),
        _ => None,
    }
}

fn captures(symbols: &Symbols, closure: RecordId) -> Vec<Capture> {
    let capture = |member: &lanewise_symbols::Member| {
        let is_this = matches!(&*member.name, "this" | "__this");
        let bytes = if is_this { member.ty.bytes() } else { referent(&member.ty)?.bytes() };
        Some(Capture { name: if is_this { "this".into() } else { member.name.clone() }, offset: member.offset, bytes })
    };
    symbols.members(closure).iter().filter_map(capture).collect()
}

pub(super) fn lambdas(module: &Module, symbols: &Symbols) -> Vec<Lambda> {
    let variables = || {
        let scopes = (0..).map(ScopeId).zip(&symbols.scopes);
        scopes.flat_map(|(id, scope)| {
            scope.variables.iter().map(move |variable| (symbols.scope(symbols.frame_of(id)), variable))
        })
    };
    let closure_of =
        |body: &Scope| record_id(body.variables.iter().find(|variable| variable.name == "this")?.ty.pointee()?);
    let results = variables().filter(|(_, variable)| variable.name == RESULT_NAME);
    let bodies: Vec<_> =
        results.filter_map(|(body, result)| Some((closure_of(body)?, body, referent(&result.ty)?))).collect();
    let lambda = |(holder, variable): (&Scope, &lanewise_symbols::Variable)| {
        let probe = variable.name.strip_prefix(CLOSURE_PREFIX)?.parse().ok()?;
        let &(closure, body, result) = bodies.iter().find(|found| Some(found.0) == record_id(&variable.ty))?;
        let starts_body = |function: &&lanewise_ptx::Function| {
            function.instructions().next().is_some_and(|(pc, _)| body.code.contains(&pc))
        };
        Some(Lambda {
            probe,
            function: holder.kind.name().to_owned(),
            symbol: module.functions.iter().find(starts_body)?.name.clone(),
            captures: captures(symbols, closure),
            result: result.clone(),
        })
    };
    variables().filter_map(lambda).collect()
}

/// The PTX of these functions, and of all that they name.
pub(super) fn code_of<'a>(module: &'a Module, roots: impl Iterator<Item = &'a str>) -> String {
    let mut named = BTreeSet::new();
    let mut pending: Vec<&str> = roots.collect();
    while let Some(name) = pending.pop() {
        let function = named.insert(name).then(|| module.function(name)).flatten();
        for (_, instruction) in function.into_iter().flat_map(|function| function.instructions()) {
            instruction.operands.iter().for_each(|operand| operand.visit(&mut |leaf| pending.extend(leaf.symbol())));
        }
    }
    let mut kept = Module { version: module.version.clone(), target: module.target.clone(), ..Module::default() };
    // A kernel's shared arrays are declared inside it, and its lambdas name them too.
    let statics = module
        .functions
        .iter()
        .filter(|function| !named.contains(&*function.name))
        .flat_map(|function| &function.variables);
    let statics =
        statics.filter(|variable| !matches!(variable.space, lanewise_ptx::Space::Local | lanewise_ptx::Space::Param));
    kept.variables
        .extend(module.variables.iter().chain(statics).filter(|variable| named.contains(&*variable.name)).cloned());
    kept.functions.extend(module.functions.iter().filter(|function| named.contains(&*function.name)).cloned());
    for body in kept.functions.iter_mut().flat_map(|function| &mut function.body) {
        let has_table = body.iter().any(|statement| matches!(statement, Statement::BranchTargets(..)));
        body.retain(
            |statement| !matches!(statement, Statement::Label(_, name) if !has_table && !named.contains(&**name)),
        );
    }
    kept.to_string()
}
