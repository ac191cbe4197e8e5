//! Structured bindings of a struct or an array. nvcc describes only the unnamed object, so the names come from the source.

use std::ops::Range;

use lanewise_program::Program;

use crate::{Binding, Line, Symbols, Type, Variable};

const UNNAMED_PREFIX: &str = "__T";

/// The bytes between the brackets of each `auto [first, second]` on a line.
pub fn name_lists(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices("auto").filter_map(|(at, word)| {
        let rest =
            text[at + word.len()..].trim_start().trim_start_matches("const").trim_start_matches([' ', '\t', '&']);
        let start = text.len() - rest.strip_prefix('[')?.len();
        Some(start..start + text[start..].find(']')?)
    })
}

/// What the names stand for, in order. A struct's parts are all in it or all in one base.
fn parts(symbols: &Symbols, ty: &Type) -> Vec<(String, Type)> {
    let whole = if let Type::Reference(to) = ty.plain() { to } else { ty };
    let Type::Record { id, .. } = whole.plain() else { return Vec::new() };
    let visible = symbols.members(*id).iter().filter(|member| !member.is_transparent);
    visible.map(|member| (member.name.clone(), member.ty.clone())).collect()
}

/// A name that cannot be tied to a part has no value, and still hides an outer variable.
fn bound(symbols: &Symbols, variables: &[Variable], line: Line, text: &str) -> Vec<Variable> {
    let on_line = || variables.iter().filter(|variable| variable.declared == Some(line));
    let holders: Vec<_> = on_line().filter(|variable| variable.name.starts_with(UNNAMED_PREFIX)).collect();
    let mut found = Vec::new();
    for list in name_lists(text) {
        let names: Vec<_> = text[list].split(',').map(str::trim).collect();
        // A tuple's names are described already.
        if on_line().any(|variable| names.contains(&&*variable.name)) {
            continue;
        }
        let parts = if let [holder] = holders[..] { parts(symbols, &holder.ty) } else { Vec::new() };
        for (index, &name) in names.iter().enumerate() {
            let part = parts.get(index).filter(|_| parts.len() == names.len() && name_lists(text).count() == 1);
            found.push(Variable {
                name: name.to_owned(),
                ty: part.map_or(Type::Opaque { name: "auto".into(), bytes: 0 }, |part| part.1.clone()),
                declared: Some(line),
                is_parameter: false,
                locations: Vec::new(),
                binding: part.map(|part| Binding { holder: holders[0].name.clone(), member: part.0.clone() }),
            });
        }
    }
    found
}

pub fn add(symbols: &mut Symbols, program: &Program) {
    for index in 0..symbols.scopes.len() {
        let variables = &symbols.scopes[index].variables;
        let unnamed = variables.iter().filter(|variable| variable.name.starts_with(UNNAMED_PREFIX));
        let mut lines: Vec<Line> =
            unnamed.filter_map(|variable| variable.declared).filter(|&line| symbols.is_user(line)).collect();
        lines.dedup();
        let text =
            |line: Line| program.files[line.file.0 as usize].text.as_ref()?.lines().nth(line.number as usize - 1);
        let found = lines.into_iter().filter_map(|line| Some(bound(symbols, variables, line, text(line)?)));
        let found: Vec<_> = found.flatten().collect();
        symbols.scopes[index].variables.extend(found);
    }
}
