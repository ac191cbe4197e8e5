//! The names of template parameters, which nvcc's debug information leaves out, read from the user's source.
//! A function's own name gives their values. A template that is declared in two ways has none, so none can be wrong.

use std::sync::LazyLock;

use regex::Regex;

use super::{Meanings, pattern};

static HEADER: LazyLock<Regex> = LazyLock::new(|| pattern(r"\btemplate\s*<"));
static RECORD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\s*(?:struct|class|union)\s+(?:\w+\s*\([^)]*\)\s*)?(\w+)\s*(<)?"));
static CALL: LazyLock<Regex> = LazyLock::new(|| pattern(r"(\w+)\s*\("));
static OWNER: LazyLock<Regex> = LazyLock::new(|| pattern(r"(\w+)\s*<([^<>]*)>\s*::\s*(?:~?\w+\s*\(|operator)"));
static LAST_WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"[\s*&](\w+)\s*$"));

#[derive(Clone, PartialEq)]
struct Parameter {
    /// Empty where it has none.
    name: String,
    is_type: bool,
}

#[derive(Default)]
pub struct Templates {
    /// That of the function or the class.
    by_name: Meanings<Vec<Parameter>>,
}

/// Splits at each `separator` outside all brackets, as far as a closing bracket that has no opening. Gives the rest too.
fn split_outside_brackets<'a>(text: &'a str, separator: &str) -> (Vec<&'a str>, &'a str) {
    let (mut parts, mut start, mut open) = (Vec::new(), 0, Vec::new());
    for (at, letter) in text.char_indices() {
        // Inside parentheses, `<` and `>` compare.
        let has_angles = open.last().is_none_or(|&last| last == '<');
        if matches!(letter, '(' | '[' | '{') || (letter == '<' && has_angles) {
            open.push(letter);
        } else if matches!(letter, ')' | ']' | '}') || (letter == '>' && has_angles) {
            if open.pop().is_none() {
                parts.push(&text[start..at]);
                return (parts, &text[at + 1..]);
            }
        } else if open.is_empty() && at >= start && text[at..].starts_with(separator) {
            parts.push(&text[start..at]);
            start = at + separator.len();
        }
    }
    parts.push(&text[start..]);
    (parts, "")
}

/// As far as a pack, which takes any number of arguments.
fn parameters(declarations: &[&str]) -> Vec<Parameter> {
    let parameter = |declaration: &str| {
        let declaration = declaration.split('=').next().unwrap_or_default().trim();
        let name = LAST_WORD.captures(declaration).map_or("", |found| found.extract::<1>().1[0]);
        Parameter {
            name: name.to_owned(),
            is_type: matches!(declaration.trim_end_matches(name).trim(), "typename" | "class"),
        }
    };
    declarations.iter().take_while(|declaration| !declaration.contains("...")).map(|own| parameter(own)).collect()
}

/// The scopes of a name such as `ops::Tile<ops::Half, 16>::load`, and then its own part.
pub fn parts_of(name: &str) -> Vec<&str> {
    split_outside_brackets(name, "::").0
}

/// The names of the parameters in a declaration's `template <…>` headers, and what follows those.
pub(super) fn without_headers(mut text: &str) -> (Vec<String>, &str) {
    let mut names = Vec::new();
    while let Some(header) = HEADER.find(text) {
        let (declarations, rest) = split_outside_brackets(&text[header.end()..], ",");
        names.extend(declarations.iter().flat_map(|own| parameters(&[own])).map(|own| own.name));
        text = rest;
    }
    (names, text.trim())
}

impl Templates {
    /// `text` has no comments.
    pub fn read(&mut self, text: &str) {
        for header in HEADER.find_iter(text) {
            let (declarations, rest) = split_outside_brackets(&text[header.end()..], ",");
            let (parameters, head) = (parameters(&declarations), rest.split(['{', ';']).next().unwrap_or_default());
            let names = || parameters.iter().map(|parameter| &*parameter.name);
            if names().all(str::is_empty) {
                continue;
            } else if let Some(record) = RECORD.captures(head) {
                // A partial specialization's parameters do not stand where its arguments do.
                self.by_name.add(&record[1], record.get(2).is_none().then_some(parameters));
            } else if let Some(owner) =
                OWNER.captures(head).filter(|owner| owner[2].split(',').map(str::trim).eq(names()))
            {
                self.by_name.add(&owner[1], Some(parameters));
            } else {
                CALL.captures_iter(head).for_each(|call| self.by_name.add(&call[1], Some(parameters.clone())));
            }
        }
    }

    /// What a parameter stands for inside a function such as `Tile<float, 16>::load<true>`.
    pub fn argument(&self, function: &str, name: &str) -> Option<String> {
        parts_of(function).into_iter().rev().find_map(|part| {
            let (template, arguments) = part.split_once('<')?;
            let parameters = self.by_name.0.get(template.rsplit(' ').next()?)?.as_ref()?;
            let mut pairs = parameters.iter().zip(split_outside_brackets(arguments, ",").0);
            let (parameter, argument) = pairs.find(|(parameter, _)| parameter.name == name)?;
            Some(if parameter.is_type { argument.trim().to_owned() } else { format!("({})", argument.trim()) })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_parameter_has_the_argument_in_its_place_or_none() {
        let mut templates = Templates::default();
        templates.read(
            "template <typename T, int N = (3 > 2), bool Flip = false> __global__ void __launch_bounds__(N) scan(T *out) {}
             template <int Rows, int Columns> struct Tile { template <class U, class... Rest> void load(U); };
             template <int M, int N> struct Swapped; template <int N, int M> void Swapped<N, M>::run() {}
             template <int N, int K> struct Partial; template <int K> struct Partial<0, K> {};",
        );
        let found = |function, name| templates.argument(function, name);
        assert_eq!(
            ["T", "N", "Flip"].map(|name| found(
                "ns::scan<Pair<int, int>, (int)16, true>::{lambda()#1}::operator()",
                name
            )
            .unwrap()),
            ["Pair<int, int>", "((int)16)", "(true)"]
        );
        assert_eq!(["Columns", "U"].map(|name| found("Tile<4, 8>::load<float, int>", name).unwrap()), ["(8)", "float"]);
        assert_eq!(
            [found("Swapped<1, 2>::run", "N"), found("Partial<0, 2>::run", "K"), found("scan<int, 1, true>", "Rows")],
            [None, None, None]
        );
    }
}
