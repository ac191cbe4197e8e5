//! The macros that have one possible meaning, from the options and the directives.

use std::sync::LazyLock;

use lanewise_expr::Definition;
use lanewise_program::options::{Word, words};
use regex::Regex;

use super::{Meanings, pattern};

static DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*#\s*(\w+)\s*(\w*)(.*)$"));
static SECOND_NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r",\s*(\w+)="));

#[derive(Default)]
pub struct Macros {
    defined: Meanings<Definition>,
    /// Those under an `#ifndef` of their own name. The files are not read in the order of their inclusion.
    defaults: Meanings<Definition>,
}

/// A line that is no directive.
pub struct CodeLine<'a> {
    pub number: u32,
    pub text: &'a str,
    /// No `#if` can have left it out.
    pub is_certain: bool,
}

#[derive(Default)]
struct Conditional<'a> {
    /// The name that it tests with `#ifndef` and then defines, as a default or an include guard does.
    guarded: Option<&'a str>,
    is_certain: bool,
}

/// Its keyword, the name after that, and the rest.
fn directive_in(line: &str) -> Option<[&str; 3]> {
    DIRECTIVE.captures(line).map(|found| found.extract().1)
}

/// `text` is what follows the macro's name.
fn macro_from(text: &str) -> Definition {
    match text.strip_prefix('(').and_then(|rest| rest.split_once(')')) {
        Some((names, body)) => {
            let names = names.split(',').map(str::trim).filter(|name| !name.is_empty());
            Definition { parameters: Some(names.map(str::to_owned).collect()), body: body.trim().to_owned() }
        }
        None => text.trim().into(),
    }
}

impl Macros {
    pub fn from_options(options: &[String]) -> Self {
        let mut defined = Meanings::default();
        for word in words(options).into_iter().flatten() {
            match word {
                Word::Define(text) => {
                    let (head, body) = text.split_once('=').unwrap_or((&text, "1"));
                    let (name, parameters) = head.split_at(head.find('(').unwrap_or(head.len()));
                    defined.add(name, Some(macro_from(&format!("{parameters} {body}"))));
                    // To nvcc, `-DA=1,B=2` is two macros.
                    SECOND_NAME.captures_iter(&text).for_each(|found| defined.add(&found[1], None));
                }
                Word::Undefine(name) => defined.add(&name, None),
                _ => {}
            }
        }
        Self { defined, defaults: Meanings::default() }
    }

    /// Takes in the directives, and gives the other lines.
    pub fn read<'a>(&mut self, text: &'a str) -> Vec<CodeLine<'a>> {
        let (mut conditionals, mut code): (Vec<Conditional>, _) = (Vec::new(), Vec::new());
        let mut lines = (1..).zip(text.lines());
        while let Some((number, line)) = lines.next() {
            let is_certain = conditionals.last().is_none_or(|innermost| innermost.is_certain);
            let Some([directive, name, body]) = directive_in(line) else {
                code.push(CodeLine { number, text: line, is_certain });
                continue;
            };
            match directive {
                "if" | "ifdef" | "ifndef" => {
                    let next = lines.clone().find_map(|(_, line)| directive_in(line));
                    let is_guard = directive == "ifndef" && next.is_some_and(|next| next[..2] == ["define", name]);
                    let is_certain = is_certain && is_guard && !self.defined.0.contains_key(name);
                    conditionals.push(Conditional { guarded: is_guard.then_some(name), is_certain });
                }
                "else" | "elif" => conditionals.last_mut().into_iter().for_each(|last| *last = Conditional::default()),
                "endif" => drop(conditionals.pop()),
                "define" => {
                    let is_default = conditionals.last().is_some_and(|innermost| innermost.guarded == Some(name));
                    let meanings = if is_default { &mut self.defaults } else { &mut self.defined };
                    meanings.add(name, is_certain.then(|| macro_from(body)));
                }
                "undef" => self.defined.add(name, None),
                _ => {}
            }
        }
        code
    }

    pub fn get(&self, name: &str) -> Option<&Definition> {
        // The system's headers usually have these, so a default for one is passed over.
        let is_systems =
            ["M_", "FLT_", "DBL_", "INT_", "UINT_", "CUDART_", "INFINITY", "NAN"].iter().any(|it| name.starts_with(it));
        self.defined.0.get(name).or(self.defaults.0.get(name).filter(|_| !is_systems))?.as_ref()
    }
}
