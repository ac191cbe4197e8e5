//! Macros and named constants, which the debug information leaves out, read from the user's source and options.
//! Only a name with one possible meaning is known: anything else could give a wrong value.

use std::sync::LazyLock;

use lanewise_expr::Definition;
use lanewise_program::Program;
use regex::Regex;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::templates::Templates;

pub fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is fixed")
}

static COMMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?s)"(?:\\.|[^"\\\n])*"|//[^\n]*|/\*.*?\*/"#));
static DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*#\s*(\w+)\s*(\w*)(.*)$"));
static NAMESPACE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b(?:namespace[\s\w:]*|extern\s*)$"));
static CONSTANT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(\s*)(?:(?:static|inline)\s+)*(?:constexpr|const)\s+((?:[\w:]+\s+)+?)(\w+)\s*=([^;{]+);\s*$")
});

#[derive(Default)]
pub struct Definitions {
    /// `None` for a name with several meanings, or one that cannot be told.
    bodies: FxHashMap<String, Option<Definition>>,
    /// The names that are constants and not macros, whose bodies mean what they did outside all functions.
    constants: FxHashSet<String>,
    pub templates: Templates,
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

impl Definitions {
    pub fn of(program: &Program) -> Self {
        let mut definitions = Self::default();
        let words: Vec<&str> = program.options.iter().flat_map(|option| option.split_whitespace()).collect();
        for (at, word) in words.iter().enumerate() {
            let given = word
                .strip_prefix("-D")
                .map(|rest| if rest.is_empty() { words.get(at + 1).unwrap_or(&"") } else { rest });
            if let Some((name, body)) = given.map(|given| given.split_once('=').unwrap_or((given, "1"))) {
                definitions.add(name, Some(body.into()));
            }
        }
        for text in program.files.iter().filter(|file| file.is_user).filter_map(|file| file.text.as_deref()) {
            let text = text.replace("\\\n", "");
            let text = COMMENT.replace_all(&text, " ");
            definitions.read(&text);
            definitions.templates.read(&text);
        }
        definitions
    }

    fn add(&mut self, name: &str, body: Option<Definition>) {
        self.bodies
            .entry(name.to_owned())
            .and_modify(|known| *known = known.take().filter(|known| Some(known) == body.as_ref()))
            .or_insert(body);
    }

    fn read(&mut self, text: &str) {
        // For each open conditional, the name that it tests with `#ifndef`, which a default or an include guard does.
        let mut conditionals: Vec<Option<&str>> = Vec::new();
        // For each open brace, whether it is a namespace's.
        let (mut braces, mut statement) = (Vec::new(), String::new());
        for line in text.lines() {
            let is_certain = conditionals.iter().all(Option::is_some);
            if let Some((_, [directive, name, body])) = DIRECTIVE.captures(line).map(|found| found.extract()) {
                match directive {
                    "if" | "ifdef" | "ifndef" => {
                        let is_default = directive == "ifndef" && text.contains(&format!("define {name}"));
                        conditionals.push(is_default.then_some(name));
                    }
                    "else" | "elif" => conditionals.last_mut().into_iter().for_each(|last| *last = None),
                    "endif" => drop(conditionals.pop()),
                    "define"
                        if conditionals
                            .iter()
                            .flatten()
                            .any(|&tested| tested == name && self.bodies.contains_key(name)) => {}
                    "define" => self.add(name, is_certain.then(|| macro_from(body))),
                    "undef" => self.add(name, None),
                    _ => {}
                }
                continue;
            }
            if let Some((_, [indent, ty, name, value])) = CONSTANT.captures(line).map(|found| found.extract()) {
                // Any other belongs to some function or class.
                let is_outermost = if braces.is_empty() { indent.is_empty() } else { !braces.contains(&false) };
                let body = if ty.trim() == "auto" { format!("({value})") } else { format!("(({ty})({value}))") };
                self.constants.insert(name.to_owned());
                self.add(name, (is_outermost && is_certain).then(|| body.as_str().into()));
            }
            for letter in line.chars().chain([' ']) {
                match letter {
                    '{' => braces.push(NAMESPACE.is_match(&std::mem::take(&mut statement))),
                    '}' | ';' => {
                        braces.truncate(braces.len().saturating_sub((letter == '}').into()));
                        statement.clear();
                    }
                    _ => statement.push(letter),
                }
            }
        }
    }

    /// `is_hidden` tells the names that mean something else where the definition is to be used.
    pub fn get(&self, name: &str, is_hidden: &dyn Fn(&str) -> bool) -> Option<&Definition> {
        let definition = self.bodies.get(name)?.as_ref()?;
        let mut words = definition.body.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        (!self.constants.contains(name) || !words.any(is_hidden)).then_some(definition)
    }
}

#[cfg(test)]
mod tests {
    use lanewise_program::{Language, SourceFile};

    use super::*;

    #[test]
    fn only_names_with_one_meaning_are_known() {
        let text = "#define TILE 16 // edge\r\n#ifndef GAIN\n#define GAIN 1\n#endif\n#if FAST\n#define STEP 2\n#endif\n\
                    #define TWICE(x) (2 * x)\nconstexpr unsigned int BINS = TILE / 2;\n/*\n#define GONE 1\n*/\n#define A 1\n#undef A\n\
                    namespace app\n{\n  const int OUTER = 2;\n  struct Tile {\nstatic constexpr int INNER = 3;\n  };\n}\n";
        let file = SourceFile { path: String::new(), name: String::new(), text: Some(text.into()), is_user: true };
        let options = vec!["-D".into(), "GAIN=3".into()];
        let found =
            Definitions::of(&Program { language: Language::Cuda, ptx: String::new(), files: vec![file], options });
        assert_eq!(found.get("BINS", &|name| name == "TILE"), None);
        let get = |name| found.get(name, &|_| false);
        assert_eq!(get("TILE").unwrap().body, "16");
        assert_eq!(get("GAIN").unwrap().body, "3");
        assert_eq!(get("BINS").unwrap().body, "((unsigned int )( TILE / 2))");
        assert_eq!(["STEP", "GONE", "A", "INNER"].map(get), [None; 4]);
        assert_eq!(get("OUTER").unwrap().body, "((int )( 2))");
        assert_eq!(get("TWICE"), Some(&Definition { parameters: Some(vec!["x".into()]), body: "(2 * x)".into() }));
    }
}
