//! Writes a random branchy kernel twice, line for line: as it is, and as host C++ that prints every arrival at a line
//! with the variables that have a value there.

use rand::prelude::*;

const TYPES: &[&str] = &["int", "unsigned", "short", "unsigned char", "long"];

pub struct Generator {
    random: StdRng,
    /// Each line as the kernel has it, and as the host does.
    pub lines: Vec<(String, String)>,
    /// The variables in scope that have a value, and whether each may be assigned.
    variables: Vec<(String, bool)>,
    n_names: u32,
    n_helpers: u32,
    is_in_helper: bool,
    is_cpp: bool,
}

impl Generator {
    pub fn new(seed: u64, is_cpp: bool) -> Self {
        Self {
            random: StdRng::seed_from_u64(seed),
            lines: Vec::new(),
            variables: Vec::new(),
            n_names: 0,
            n_helpers: 0,
            is_in_helper: true,
            is_cpp,
        }
    }

    /// The host's report of an arrival at the next line. It is an expression, so that it fits in a loop's header.
    fn stop(&self) -> String {
        let mut visible: Vec<&str> = self.variables.iter().map(|(name, _)| name.as_str()).collect();
        visible.sort();
        visible.dedup();
        let formats: String = visible.iter().map(|name| format!(" {name}=%ld")).collect();
        let values: String = visible.iter().map(|name| format!(", (long){name}")).collect();
        format!("printf(\"{}{formats}\\n\"{values})", self.lines.len() + 1)
    }

    fn statement(&mut self, text: String) {
        self.lines.push((text.clone(), format!("{}; {text}", self.stop())));
    }

    fn plain(&mut self, text: &str) {
        self.lines.push((text.to_owned(), text.to_owned()));
    }

    fn name(&mut self) -> String {
        self.n_names += 1;
        format!("v{}", self.n_names)
    }

    fn leaf(&mut self, except: &str) -> String {
        let names: Vec<_> = self.variables.iter().map(|(name, _)| name).filter(|name| *name != except).collect();
        format!("(unsigned){}", names.choose(&mut self.random).unwrap())
    }

    /// Unsigned throughout, so that no overflow is undefined.
    fn value(&mut self, except: &str) -> String {
        let first = self.leaf(except);
        let second = self.leaf(except);
        let constant = self.random.random_range(1..90);
        match self.random.random_range(0..6) {
            0 => format!("{constant}u"),
            1 => first,
            2 => format!("({first} & 1 ? {second} : {constant}u)"),
            _ => format!("{first} * {constant}u {} {second}", ["+", "-", "^"].choose(&mut self.random).unwrap()),
        }
    }

    fn condition(&mut self) -> String {
        let first = self.leaf("");
        let second = self.leaf("");
        match self.random.random_range(0..4) {
            0 => format!("{first} % 3 == 0 || {second} % 5 == 1"),
            1 => format!("({first} & 2) && {second} % 7 > 1"),
            _ => format!("({first} + {second} / 2) % 2"),
        }
    }

    fn target(&mut self) -> String {
        let assignable: Vec<_> = self.variables.iter().filter(|variable| variable.1).collect();
        assignable.choose(&mut self.random).unwrap().0.clone()
    }

    fn declare(&mut self, scope_start: usize) {
        let outer = self.target();
        let may_hide =
            self.variables[scope_start..].iter().all(|variable| variable.0 != outer) && self.random.random_bool(0.2);
        let name = if may_hide { outer } else { self.name() };
        let ty = TYPES.choose(&mut self.random).unwrap();
        let value = self.value(&name);
        // On its own line the name already means the new variable, which has no value yet.
        let known = self.variables.clone();
        self.variables.retain(|variable| variable.0 != name);
        self.statement(format!("{ty} {name} = {value};"));
        self.variables = known;
        self.variables.push((name, true));
    }

    fn block(&mut self, depth: u32, in_loop: bool) {
        let scope_start = self.variables.len();
        for _ in 0..self.random.random_range(1..5) {
            self.any(depth, in_loop, scope_start);
        }
        self.variables.truncate(scope_start);
    }

    fn any(&mut self, depth: u32, in_loop: bool, scope_start: usize) {
        if self.is_in_helper && self.random.random_bool(0.15) {
            let condition = self.condition();
            let value = self.value("");
            self.statement(format!("if ({condition}) {{"));
            self.statement(format!("return a + {value};"));
            self.plain("}");
        }
        let condition = self.condition();
        let target = self.target();
        // A compiler gives `x = x` no code.
        let value = Some(self.value(""))
            .filter(|value| !value.ends_with(&format!("){target}")) || value.contains(' '))
            .unwrap_or("7u".into());
        let bound = format!("{} % 3 + {}", self.leaf(""), self.random.random_range(0..2));
        match self.random.random_range(if depth == 0 { 0..5 } else { 0..12 }) {
            0 => self.declare(scope_start),
            1 | 2 => self.statement(format!("{target} = {value};")),
            3 if self.n_helpers > 0 => {
                let helper = self.random.random_range(0..self.n_helpers);
                self.statement(format!("{target} = helper{helper}({value}, {target});"));
            }
            3 => self.statement(format!("if ({condition}) {target} ^= 5;")),
            4 => {
                self.statement(format!("if ({condition}) {{"));
                let jump = if in_loop {
                    *["break;", "continue;"].choose(&mut self.random).unwrap()
                } else {
                    &format!("{target} = {value};")
                };
                self.statement(jump.to_owned());
                self.plain("}");
            }
            5..=7 => {
                self.statement(format!("if ({condition}) {{"));
                self.block(depth - 1, in_loop);
                if self.random.random_bool(0.5) {
                    self.plain("} else {");
                    self.block(depth - 1, in_loop);
                }
                self.plain("}");
            }
            8 if self.is_cpp && self.random.random_bool(0.5) => {
                let range = self.name();
                let element = self.name();
                self.statement(format!("unsigned {range}[] = {{{bound}, 4}};"));
                // On the header's line, the element may or may not have a value yet.
                let header = format!("for (unsigned {element} : {range}) {{");
                let stop = self.stop();
                let again = format!("for (unsigned *at = ({stop}, {range}); at != {range} + 2; {stop}, ++at)");
                self.lines.push((header, format!("{again} {{ unsigned {element} = *at;")));
                self.variables.push((element, false));
                self.block(depth - 1, true);
                self.variables.pop();
                self.plain("}");
            }
            8 => {
                let index = self.name();
                let first = self.stop();
                self.variables.push((index.clone(), false));
                let header = |first: &str, again: &str| {
                    format!("{first}for (unsigned {index} = 0; {index} < {bound}; {again}++{index}) {{")
                };
                self.lines.push((header("", ""), header(&format!("{first}; "), &format!("{}, ", self.stop()))));
                self.block(depth - 1, true);
                self.variables.pop();
                self.plain("}");
            }
            kind @ (9 | 10) => {
                let left = self.name();
                self.statement(format!("int {left} = {bound};"));
                self.variables.push((left.clone(), false));
                let test = |generator: &Self, before: &str, after: &str| {
                    (
                        format!("{before}while ({left}-- > 0){after}"),
                        format!("{before}while ({}, {left}-- > 0){after}", generator.stop()),
                    )
                };
                // Whether `do {` is a stop is the compiler's choice, so it shares the line of a statement.
                if kind == 9 {
                    self.lines.push(test(self, "", " {"))
                } else {
                    self.lines.push((format!("do {{ {target} += 3;"), format!("do {{ {}; {target} += 3;", self.stop())))
                }
                self.block(depth - 1, true);
                if kind == 9 { self.plain("}") } else { self.lines.push(test(self, "} ", ";")) }
            }
            _ => {
                let selector = self.leaf("");
                self.statement(format!("switch (({selector} + {value}) % 4) {{"));
                for label in ["case 0: {", "case 2: {", "default: {"] {
                    self.plain(label);
                    self.block(depth - 1, false);
                    // A `break` that ends the switch needs no code.
                    if label != "default: {" && self.random.random_bool(0.7) {
                        self.statement("break;".to_owned());
                    }
                    self.plain("}");
                }
                self.plain("}");
            }
        }
    }

    fn body(&mut self, depth: u32, n_statements: u32) {
        self.declare(0);
        (0..n_statements).for_each(|_| self.any(depth, false, 0));
    }

    /// The text uses `HELPER`, `INLINED`, `KERNEL`, `GLOBAL` and `ID`, which each language defines.
    pub fn program(&mut self) {
        for (helper, kind) in ["HELPER", "INLINED", "INLINED"].into_iter().enumerate() {
            self.plain(&format!("{kind} unsigned helper{helper}(unsigned a, int b) {{"));
            self.variables = vec![("a".into(), true), ("b".into(), true)];
            self.body(1, 2);
            let value = self.value("");
            self.statement(format!("return a + {value};"));
            self.plain("} // end");
            self.n_helpers += 1;
        }
        self.is_in_helper = false;
        self.plain("KERNEL void generated(GLOBAL unsigned *out, unsigned seed) {");
        self.variables = vec![("seed".into(), true)];
        self.statement("int t = ID;".to_owned());
        self.variables.push(("t".into(), false));
        self.body(3, 7);
        let value = self.value("");
        self.statement(format!("out[t] = {value};"));
        self.statement("}".to_owned());
    }
}
