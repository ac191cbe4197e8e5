//! Asks for the sign of each enumeration that the user's variables hold, where the debug information has none.

use std::collections::{BTreeSet, HashMap, HashSet};

use lanewise_program::Program;
use lanewise_ptx::Pc;
use lanewise_symbols::{Enum, Line, ScopeKind, Symbols, Type, Variable};

use super::probe::{Asked, Probe, Reply};

/// A private one can be named in only some of the functions that hold it.
const MAX_PLACES: usize = 16;

fn unsure_in<'a>(symbols: &'a Symbols, variable: &'a Variable) -> Vec<&'a Enum> {
    let mut found = Vec::new();
    let mut seen = HashSet::new();
    let mut pending = vec![&variable.ty];
    while let Some(ty) = pending.pop() {
        match ty.plain() {
            Type::Enum(definition) if !definition.is_sign_known => found.push(&**definition),
            Type::Pointer { to: inner, .. } | Type::Reference(inner) | Type::Array { of: inner, .. } => {
                pending.push(inner);
            }
            Type::Record { id, .. } if seen.insert(*id) => {
                pending.extend(symbols.members(*id).iter().map(|member| &member.ty))
            }
            _ => {}
        }
    }
    found
}

/// One that is declared in a function can be named only there, and without the function's name.
fn spelling(qualified_name: &str) -> &str {
    qualified_name.rsplit_once(")::").map_or(qualified_name, |(_, local)| local)
}

/// Those deep in a library's types would cost its users a second compile, for values that they never look at.
fn is_named_by_user(qualified_name: &str, program: &Program) -> bool {
    let name = qualified_name.rsplit("::").next().unwrap_or_default();
    let mut texts = program.files.iter().filter(|file| file.is_user).filter_map(|file| file.text.as_deref());
    texts.any(|text| text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').any(|word| word == name))
}

pub(super) fn probes(program: &Program, symbols: &Symbols) -> Vec<Probe> {
    let is_users = |variable: &&Variable| variable.declared.is_some_and(|line| symbols.is_user(line));
    let mut places: HashMap<&str, BTreeSet<Line>> = HashMap::new();
    for scope in &symbols.scopes {
        let lines = (scope.code.start.0..scope.code.end.0).filter_map(|pc| symbols.line_starting_at(Pc(pc)));
        let lines = lines.map(|start| start.line).filter(|&line| symbols.is_user(line));
        let is_kernel = matches!(scope.kind, ScopeKind::Function { .. })
            && symbols.kernels.iter().any(|kernel| kernel.declared == scope.kind.declared());
        let globals = symbols.globals.iter().filter(|_| is_kernel);
        for variable in scope.variables.iter().chain(globals).filter(is_users) {
            for name in unsure_in(symbols, variable).into_iter().filter_map(|unsure| unsure.qualified_name.as_deref()) {
                let known = places.entry(name).or_default();
                // The line after a variable's own serves where one statement declares both it and its type.
                let later = lines.clone().filter(|&line| Some(line) > variable.declared);
                if known.len() < MAX_PLACES {
                    known.extend(
                        later.take(1).chain(lines.clone().filter(|&line| Some(line) == variable.declared).take(1)),
                    );
                }
                if known.is_empty() {
                    known.extend(lines.clone().take(1));
                }
            }
        }
    }
    let probes = places.into_iter().filter(|(name, _)| is_named_by_user(name, program)).flat_map(|(name, lines)| {
        lines.into_iter().map(move |line| Probe { line, asked: Asked::Sign(spelling(name).to_owned()) })
    });
    BTreeSet::from_iter(probes).into_iter().collect()
}

/// By the name of the enumeration that the compiler found, which need not be the one that was meant.
pub(super) fn sign_in(reply: &Reply) -> Option<(String, bool)> {
    let Type::Enum(definition) = reply.ty.plain() else { return None };
    Some((definition.qualified_name.clone()?, reply.bits == 1))
}
