//! Finds constants, enumerators and aliases in the source, each with the scope that it belongs to.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use lanewise_symbols::{FileId, Line};
use regex::Regex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::macros::CodeLine;
use super::templates::without_headers;
use super::{pattern, without_scopes};

/// Scopes nested deeper than this leave a file's constants unknown.
const MAX_DEPTH: usize = 64;
const SPECIFIERS: [&str; 6] = ["static", "inline", "const", "constexpr", "__device__", "__host__"];

static LABELS: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:\s*(?:public|private|protected)\s*:)*\s*"));
static NAMESPACE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b(inline\s+)?namespace\b([\s\w:]*)$|\bextern\s*$"));
static ENUM: LazyLock<Regex> = LazyLock::new(|| pattern(r"\benum\b\s*(class\b|struct\b)?\s*(\w*)\s*(?::([\s\w:]+))?$"));
static CLASS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?s)\b(?:struct|class|union)\b\s*(?:\w+\s*\(.*?\)+\s*)?(?:\w+(?:\s+|::))*?(\w*)\s*(<.*?>)?\s*(?:final\s*)?(:[^:].*)?$",
    )
});
static USING: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)^(?:using|namespace)\s+(\w+)\s*=(.*)$"));
/// An alias's target that means the same in any scope, apart from its name.
static PLAIN_TARGET: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^[\w:]+(?:<(?:\d+|true|false|int|float|double|[\s,])*>)?$"));
static CONSTANT: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[^(=]*\b(?:const|constexpr)\b"));
static LITERAL_VALUE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[^=]*=\s*-?\d[\w.]*$"));
static DECLARATOR: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)^(.*?)(\w+)\s*(\[.*\]|\(.*\))?\s*$"));

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// It only hides other things of its name.
    Unknown,
    Expression(String),
    /// `enumeration` is empty where that has no name.
    Enumerator {
        enumeration: String,
        expression: String,
    },
    /// Another name for something.
    Alias(String),
}

#[derive(Debug)]
pub struct Declared {
    /// The namespaces and classes around it, without template arguments.
    pub path: Vec<String>,
    pub is_member: bool,
    pub line: Line,
    /// Inside a function, the lines of the braces around it.
    pub block: Option<RangeInclusive<u32>>,
    pub value: Value,
}

#[derive(Default)]
pub struct Declarations {
    by_name: FxHashMap<String, Vec<Declared>>,
    /// Classes, by their own names.
    pub derived: FxHashSet<String>,
    pub specialized: FxHashSet<String>,
    /// The namespaces that some `using namespace` names.
    pub used: FxHashSet<String>,
}

enum Kind {
    Namespace,
    Class,
    Enum { is_scoped: bool, base: Option<String> },
    Block,
}

struct Open {
    kind: Kind,
    names: Vec<String>,
    line: u32,
    /// What is declared directly inside.
    found: Vec<(String, Declared)>,
}

/// Reads one file.
struct Reader<'a> {
    all: &'a mut Declarations,
    line: Line,
    /// The file itself comes first.
    scopes: Vec<Open>,
    closed: Vec<(String, Declared)>,
    is_certain: bool,
}

/// Angle brackets do not count, since they may as well shift or compare.
fn split_outside_parentheses(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    text.split(move |letter| {
        depth += i32::from(matches!(letter, '(' | '[')) - i32::from(matches!(letter, ')' | ']'));
        depth == 0 && letter == separator
    })
}

/// What stands before the name, the name, and the initializer of something that is no array or function.
fn declarator(text: &str) -> Option<(&str, &str, Option<&str>)> {
    let left = split_outside_parentheses(text, '=').next()?;
    let found = DECLARATOR.captures(left)?;
    let initializer = text.get(left.len() + 1..).filter(|_| found.get(3).is_none());
    Some((found.get(1)?.as_str(), found.get(2)?.as_str(), initializer))
}

impl Reader<'_> {
    fn is_local(&self) -> bool {
        self.scopes.iter().any(|scope| matches!(scope.kind, Kind::Block))
    }

    fn declare(&mut self, name: &str, value: Value) {
        let path = self.scopes.iter().flat_map(|scope| scope.names.clone()).collect();
        let is_member = self.scopes.iter().any(|scope| matches!(scope.kind, Kind::Class));
        let value = if self.is_certain { value } else { Value::Unknown };
        let declared = Declared { path, is_member, line: self.line, block: None, value };
        if let Some(scope) = self.scopes.last_mut() {
            scope.found.push((name.to_owned(), declared));
        }
    }

    fn alias(&mut self, name: &str, target: &str) {
        let target = target.trim();
        self.declare(name, if PLAIN_TARGET.is_match(target) { Value::Alias(target.into()) } else { Value::Unknown });
    }

    fn statement(&mut self, text: &str) {
        let (parameters, text) = without_headers(text);
        if let Some(path) = text.strip_prefix("using namespace ") {
            self.all.used.insert(without_scopes(path).trim().to_owned());
        } else if let Some((_, [name, target])) = USING.captures(text).map(|found| found.extract()) {
            self.alias(name, if parameters.is_empty() { target } else { "" });
        } else if let Some(target) = text.strip_prefix("using ") {
            self.alias(without_scopes(target).trim(), target);
        } else if let Some((target, name, _)) = text.strip_prefix("typedef ").and_then(declarator) {
            self.alias(name, target);
        } else if CONSTANT.is_match(text) && !text.starts_with("extern ") {
            let may_use_variables = self.is_local() && !text.contains("constexpr") && !LITERAL_VALUE.is_match(text);
            self.constants(text, parameters.is_empty() && !may_use_variables);
        }
    }

    fn constants(&mut self, text: &str, are_known: bool) {
        let mut ty = None;
        for (before, name, initializer) in split_outside_parentheses(text, ',').filter_map(declarator) {
            let words = before.split_whitespace().filter(|word| !SPECIFIERS.contains(word));
            let ty = ty.get_or_insert_with(|| words.collect::<Vec<_>>().join(" "));
            let value = match initializer.filter(|_| are_known && !before.contains(['*', '&'])) {
                Some(value) if ty == "auto" => Value::Expression(value.into()),
                Some(value) => Value::Expression(format!("({ty})({value})")),
                None => Value::Unknown,
            };
            // Otherwise it is the definition of a member that is declared elsewhere.
            if !before.ends_with("::") {
                self.declare(name, value);
            }
        }
    }

    fn enumerators(&mut self, text: &str, enumeration: &str, base: Option<&str>) {
        let (mut last, mut since) = ("0", 0);
        for (_, name, initializer) in split_outside_parentheses(text, ',').filter_map(declarator) {
            (last, since) = initializer.map_or((last, since), |given| (given, 0));
            let sum = format!("({last}) + {since}");
            let expression = base.map_or_else(|| sum.clone(), |base| format!("({base})({sum})"));
            self.declare(name, Value::Enumerator { enumeration: enumeration.into(), expression });
            since += 1;
        }
    }

    fn open(&mut self, head: &str) {
        let (parameters, head) = without_headers(head);
        let text = |found: &regex::Captures, index| found.get(index).map(|part| part.as_str().trim().to_owned());
        let (kind, name) = if let Some(found) = NAMESPACE.captures(head) {
            (Kind::Namespace, text(&found, 2).filter(|_| found.get(1).is_none()))
        } else if let Some(found) = ENUM.captures(head) {
            (Kind::Enum { is_scoped: found.get(1).is_some(), base: text(&found, 3) }, text(&found, 2))
        } else if let Some(found) = CLASS.captures(head) {
            self.all.specialized.extend(found.get(2).and(text(&found, 1)));
            self.all.derived.extend(found.get(3).and(text(&found, 1)));
            (Kind::Class, text(&found, 1))
        } else {
            (Kind::Block, None)
        };
        let names: Vec<String> =
            name.iter().flat_map(|name| name.split("::")).filter(|name| !name.is_empty()).map(str::to_owned).collect();
        if let Some(name) = names.first().filter(|_| self.is_local()) {
            self.declare(name, Value::Unknown);
        }
        self.scopes.push(Open { kind, names, line: self.line.number, found: Vec::new() });
        parameters.iter().for_each(|name| self.declare(name, Value::Unknown));
    }

    /// `rest` is what has come since the last statement. Says whether there was a scope to close.
    fn close(&mut self, rest: &str) -> bool {
        let [_, .., innermost] = &self.scopes[..] else { return false };
        let enumeration = match &innermost.kind {
            Kind::Enum { is_scoped, base } => Some((innermost.names.concat(), *is_scoped, base.clone())),
            _ => None,
        };
        if let Some((name, _, base)) = enumeration.as_ref().filter(|(name, ..)| !name.is_empty()) {
            self.enumerators(rest, name, base.as_deref());
        }
        let (is_local, scope) = (self.is_local(), self.scopes.remove(self.scopes.len() - 1));
        let block = is_local.then_some(scope.line..=self.line.number);
        self.closed.extend(scope.found.into_iter().map(|(name, own)| (name, Declared { block: block.clone(), ..own })));
        if let Some((name, false, base)) = enumeration {
            self.enumerators(rest, &name, base.as_deref());
        }
        true
    }

    /// Says whether the braces match.
    fn read(&mut self, lines: &[CodeLine]) -> bool {
        let (mut statement, mut is_in_initializer) = (String::new(), false);
        for line in lines {
            self.line.number = line.number;
            self.is_certain = line.is_certain && (self.is_certain || statement.trim().is_empty());
            for (at, letter) in line.text.char_indices().chain([(line.text.len(), ' ')]) {
                if !matches!(letter, '{' | '}' | ';') {
                    statement.push(letter);
                    continue;
                }
                let text = LABELS.replace(statement.trim_end(), "").into_owned();
                match letter {
                    '{' if is_braced_value(&text, &line.text[at + 1..]) => {
                        statement.push_str(if text.ends_with('=') { "(" } else { "= (" });
                        is_in_initializer = true;
                        continue;
                    }
                    '}' if std::mem::take(&mut is_in_initializer) => {
                        statement.push(')');
                        continue;
                    }
                    '{' if self.scopes.len() < MAX_DEPTH => self.open(&text),
                    '}' if self.close(&text) => {}
                    ';' => self.statement(&text),
                    _ => return false,
                }
                (statement, self.is_certain) = (String::new(), line.is_certain);
            }
        }
        self.scopes.len() == 1
    }
}

/// Whether a brace begins a constant's value that ends on its line, as in `constexpr int N{4};`.
fn is_braced_value(before: &str, after: &str) -> bool {
    let rest = after.trim_start_matches(|letter| !matches!(letter, '{' | '}' | ';')).strip_prefix('}');
    rest.is_some_and(|rest| rest.trim_start().starts_with([';', ','])) && CONSTANT.is_match(before)
}

impl Declarations {
    pub(super) fn read(&mut self, file: FileId, lines: Vec<CodeLine>) {
        let scopes = vec![Open { kind: Kind::Namespace, names: Vec::new(), line: 1, found: Vec::new() }];
        let mut reader =
            Reader { all: self, line: Line { file, number: 1 }, scopes, closed: Vec::new(), is_certain: true };
        // An `#if` can open one brace twice, and then no scope is to be trusted.
        let is_balanced = reader.read(&lines);
        let Reader { closed, scopes, .. } = reader;
        for (name, own) in closed.into_iter().chain(scopes.into_iter().flat_map(|scope| scope.found)) {
            let own = if is_balanced { own } else { Declared { value: Value::Unknown, ..own } };
            self.by_name.entry(name).or_default().push(own);
        }
    }

    pub fn named(&self, name: &str) -> &[Declared] {
        self.by_name.get(name).map_or(&[], Vec::as_slice)
    }
}
