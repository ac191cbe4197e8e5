//! The macros that have one possible meaning, from the options and the directives.

use std::sync::LazyLock;

use lanewise_expr::Definition;
use regex::Regex;
use rustc_hash::FxHashMap;

use super::pattern;

static DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*#\s*(\w+)\s*(\w*)(.*)$"));

/// `None` for a name with several meanings, or one that cannot be told.
#[derive(Default)]
pub struct Macros(FxHashMap<String, Option<Definition>>);

/// A line that is no directive.
pub struct CodeLine<'a> {
    pub number: u32,
    pub text: &'a str,
    /// No `#if` can have left it out.
    pub is_certain: bool,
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
        let mut macros = Self::default();
        let words: Vec<&str> = options.iter().flat_map(|option| option.split_whitespace()).collect();
        for (at, word) in words.iter().enumerate() {
            let given = word
                .strip_prefix("-D")
                .map(|rest| if rest.is_empty() { words.get(at + 1).unwrap_or(&"") } else { rest });
            if let Some((name, body)) = given.map(|given| given.split_once('=').unwrap_or((given, "1"))) {
                macros.add(name, Some(body.into()));
            }
        }
        macros
    }

    fn add(&mut self, name: &str, body: Option<Definition>) {
        let known = self.0.entry(name.to_owned()).or_insert_with(|| body.clone());
        known.take_if(|known| Some(&*known) != body.as_ref());
    }

    /// Takes in the directives, and gives the other lines.
    pub fn read<'a>(&mut self, text: &'a str) -> Vec<CodeLine<'a>> {
        // For each open conditional, the name that it tests with `#ifndef`, which a default or an include guard does.
        let (mut conditionals, mut code): (Vec<Option<&str>>, _) = (Vec::new(), Vec::new());
        for (number, line) in (1..).zip(text.lines()) {
            let is_certain = conditionals.iter().all(Option::is_some);
            let Some((_, [directive, name, body])) = DIRECTIVE.captures(line).map(|found| found.extract()) else {
                code.push(CodeLine { number, text: line, is_certain });
                continue;
            };
            match directive {
                "if" | "ifdef" | "ifndef" => {
                    let is_default = directive == "ifndef" && text.contains(&format!("define {name}"));
                    conditionals.push(is_default.then_some(name));
                }
                "else" | "elif" => conditionals.last_mut().into_iter().for_each(|last| *last = None),
                "endif" => drop(conditionals.pop()),
                "define" if conditionals.contains(&Some(name)) && self.0.contains_key(name) => {}
                "define" => self.add(name, is_certain.then(|| macro_from(body))),
                "undef" => self.add(name, None),
                _ => {}
            }
        }
        code
    }

    pub fn get(&self, name: &str) -> Option<&Definition> {
        self.0.get(name)?.as_ref()
    }
}
