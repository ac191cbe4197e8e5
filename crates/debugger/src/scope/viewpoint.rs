//! What a name means on another line than the one that a thread is at, as when the pointer rests on it in the source.

use lanewise_ptx::Pc;
use lanewise_symbols::{Line, ScopeId, Symbols, Variable};

/// One line, as part of one frame.
pub struct Viewpoint<'a> {
    symbols: &'a Symbols,
    frame: ScopeId,
    line: Line,
    /// The innermost of the frame's scopes around each instruction of the line.
    scopes: Vec<ScopeId>,
}

pub enum Meant<'a> {
    Local(&'a Variable),
    /// A member, a global or a constant.
    NoLocal,
    /// The line is not the frame's, or has several variables of that name.
    Unknown,
}

impl<'a> Viewpoint<'a> {
    pub fn new(symbols: &'a Symbols, frame: ScopeId, line: Line) -> Self {
        let code = &symbols.scope(frame).code;
        let is_on_line = |&pc: &Pc| symbols.frames_at(pc).any(|found| found == (frame, Some(line)));
        let innermost = |pc| symbols.scopes_at(pc).find(|&scope| symbols.frame_of(scope) == frame);
        let mut scopes: Vec<_> = (code.start.0..code.end.0).map(Pc).filter(is_on_line).filter_map(innermost).collect();
        // A parameter, or a declaration with no initializer, is on a line that has no code.
        let declares = |&scope: &ScopeId| {
            symbols.scope(scope).variables.iter().any(|variable| variable.declared == Some(line))
                && symbols.frame_of(scope) == frame
        };
        scopes.extend((0..symbols.scopes.len() as u32).map(ScopeId).filter(declares));
        scopes.sort();
        scopes.dedup();
        Self { symbols, frame, line, scopes }
    }

    pub fn is_in_frame(&self) -> bool {
        !self.scopes.is_empty()
    }

    fn local_in(&self, innermost: ScopeId, name: &str) -> Option<&'a Variable> {
        let symbols = self.symbols;
        let outwards = std::iter::successors(Some(innermost), |&scope| {
            symbols.scope(scope).parent.filter(|_| scope != self.frame)
        });
        let is_declared = |variable: &Variable| {
            variable.is_parameter
                || variable.declared.is_none_or(|declared| declared.file != self.line.file || declared <= self.line)
        };
        outwards.map(|scope| &symbols.scope(scope).variables).find_map(|variables| {
            let namesakes = variables.iter().filter(|variable| variable.name == name && is_declared(variable));
            namesakes.max_by_key(|variable| (!variable.is_parameter, variable.declared))
        })
    }

    pub fn meant(&self, name: &str) -> Meant<'a> {
        let mut locals = self.scopes.iter().filter_map(|&scope| self.local_in(scope, name));
        let is_global_here = || {
            let globals = self.symbols.globals.iter();
            globals.filter(|global| global.declared == Some(self.line)).any(|global| global.name == name)
        };
        match locals.next() {
            Some(first) if locals.all(|other| std::ptr::eq(first, other)) => Meant::Local(first),
            None if self.is_in_frame() || is_global_here() => Meant::NoLocal,
            _ => Meant::Unknown,
        }
    }
}
