//! Function bodies. Renames what an inner scope declares, so that the scopes can be dropped.

use rustc_hash::FxHashMap;

use super::{Parsed, Parser};
use crate::lexer::Token;
use crate::{
    Function, Guard, Instruction, Linkage, Loc, Operand, Prototype, Register, RegisterDeclaration, Space, Statement,
    Type,
};

const MAX_REGISTERS: usize = 1 << 22;

/// What the open scopes declare, innermost last.
#[derive(Default)]
pub struct Names {
    scopes: Vec<FxHashMap<String, Operand>>,
    renamed: u32,
}

impl Names {
    pub fn resolve(&self, name: &str) -> Operand {
        match self.scopes.iter().rev().find_map(|scope| scope.get(name)) {
            Some(declared) => declared.clone(),
            None if name == "_" => Operand::Sink,
            None if name == "WARP_SZ" => Operand::Int(32),
            None if name.starts_with('%') => Operand::Special(name.to_owned()),
            None => Operand::Symbol(name.to_owned(), 0),
        }
    }

    fn declare(&mut self, name: &str, meaning: Operand) {
        if let Some(scope) = self.scopes.last_mut() {
            scope.insert(name.to_owned(), meaning);
        }
    }

    fn unique(&mut self, name: &str) -> String {
        if self.scopes.len() == 1 {
            return name.to_owned();
        }
        self.renamed += 1;
        format!("{name}${}", self.renamed)
    }
}

/// A label may be used before it is declared, so uses are renamed when its scope closes.
fn rename_labels(statements: &mut [Statement], labels: &FxHashMap<&str, String>) {
    let rename = |name: &mut String| {
        if let Some(unique) = labels.get(name.as_str()) {
            name.clone_from(unique);
        }
    };
    for statement in statements {
        match statement {
            Statement::Instruction(_, instruction) => {
                for operand in &mut instruction.operands {
                    if let Operand::Symbol(name, _) = operand {
                        rename(name);
                    }
                }
            }
            Statement::BranchTargets(_, targets) => targets.iter_mut().for_each(rename),
            _ => {}
        }
    }
}

impl<'a> Parser<'a> {
    pub(super) fn body(&mut self, function: &mut Function) -> Parsed<()> {
        let mut statements = Vec::new();
        self.expect('{')?;
        self.scope(function, &mut statements)?;
        function.body = Some(statements);
        Ok(())
    }

    fn scope(&mut self, function: &mut Function, statements: &mut Vec<Statement>) -> Parsed<()> {
        self.check_nesting(self.names.scopes.len())?;
        self.names.scopes.push(FxHashMap::default());
        let start = statements.len();
        let mut labels = FxHashMap::default();
        while !self.eat('}') {
            if self.eat('{') {
                self.scope(function, statements)?;
            } else if self.peek_directive().is_some() {
                statements.extend(self.directive(function)?);
            } else if !self.eat(';') {
                statements.push(self.label_or_instruction(&mut labels)?);
            }
        }
        if !labels.is_empty() {
            rename_labels(&mut statements[start..], &labels);
        }
        self.names.scopes.pop();
        Ok(())
    }

    fn directive(&mut self, function: &mut Function) -> Parsed<Option<Statement>> {
        let word = &self.word()?[1..];
        // Inline assembly often writes `.reg.b32` as one word.
        let (directive, attached) = word.split_once('.').map_or((word, None), |(first, rest)| (first, Some(rest)));
        match (directive, Space::from_name(directive)) {
            ("loc", _) => return self.loc().map(Some),
            ("pragma", _) => self.skip_statement()?,
            ("reg", _) => self.registers(function, attached)?,
            (_, Some(space)) => {
                for mut variable in self.list(';', |parser| parser.variable(Linkage::Internal, space))? {
                    let unique = self.names.unique(&variable.name);
                    self.names.declare(&variable.name, Operand::Symbol(unique.clone(), 0));
                    variable.name = unique;
                    function.variables.push(variable);
                }
            }
            _ => return self.fail(format!("the directive `.{directive}` is not supported")),
        }
        Ok(None)
    }

    fn loc(&mut self) -> Parsed<Statement> {
        let loc = Loc { file: self.integer()? as u32, line: self.integer()? as u32, column: self.integer()? as u32 };
        // `function_name` and `inlined_at` repeat what the DWARF says.
        while self.eat(',') {
            if self.word()? == "function_name" {
                self.word()?;
                self.offset()?;
            }
            while self.at_number() {
                self.advance();
            }
        }
        Ok(Statement::Loc(loc))
    }

    fn registers(&mut self, function: &mut Function, attached_type: Option<&str>) -> Parsed<()> {
        let type_name = match attached_type {
            Some(name) => name,
            None => self.word()?.trim_start_matches('.'),
        };
        let Some(ty) = Type::from_name(type_name) else {
            return self.fail(format!("registers of type `.{type_name}` are not supported"));
        };
        self.list(';', |parser| {
            let stem = parser.word()?;
            let mut names = vec![stem.to_owned()];
            if parser.eat('<') {
                let count = parser.integer()? as usize;
                parser.expect('>')?;
                if function.registers.len().saturating_add(count) > MAX_REGISTERS {
                    return parser.fail(format!("a function may have at most {MAX_REGISTERS} registers"));
                }
                names = (0..count).map(|index| format!("{stem}{index}")).collect();
            }
            for name in names {
                parser.names.declare(&name, Register(function.registers.len() as u32).into());
                function.registers.push(RegisterDeclaration { name: parser.names.unique(&name), ty });
            }
            Ok(())
        })
        .map(drop)
    }

    fn label_or_instruction(&mut self, labels: &mut FxHashMap<&'a str, String>) -> Parsed<Statement> {
        let guard = if self.eat('@') {
            let negated = self.eat('!');
            Some(Guard { negated, predicate: self.register()? })
        } else {
            None
        };
        let word = self.word()?;
        if guard.is_none() && self.eat(':') {
            // Debug sections name the compiler's own labels, which are unique already.
            let label = if word.starts_with("$L__") { word.to_owned() } else { self.names.unique(word) };
            if label != word {
                labels.insert(word, label.clone());
            }
            return self.labelled(label);
        }
        let mut spelling = word.to_owned();
        while let Token::Word(more) = self.token
            && more.starts_with('.')
        {
            spelling += more;
            self.advance();
        }
        let operands = self.list(';', |parser| parser.operand(0))?;
        let pc = self.next_pc;
        self.next_pc.0 += 1;
        Ok(Statement::Instruction(pc, Instruction::new(&spelling, operands).guarded_by(guard)))
    }

    fn labelled(&mut self, label: String) -> Parsed<Statement> {
        match self.peek_directive() {
            Some("callprototype") => {
                self.advance();
                let result = self.parameters()?.pop();
                self.word()?;
                let parameters = self.parameters()?;
                self.skip_statement()?;
                Ok(Statement::Prototype(Prototype { label, result, parameters }))
            }
            Some("branchtargets") => {
                self.advance();
                Ok(Statement::BranchTargets(label, self.list(';', |parser| parser.word().map(str::to_owned))?))
            }
            _ => Ok(Statement::Label(self.next_pc, label)),
        }
    }
}
