//! Gives each instruction its line and its innermost scope.

use std::collections::BTreeMap;
use std::ops::Bound::Excluded;

use lanewise_program::Program;
use lanewise_ptx::op::{Control, IntegerOp, Op};
use lanewise_ptx::{Function, Module, Pc, Statement};
use rustc_hash::FxHashMap;

use crate::bindings::name_lists;
use crate::{FileId, Line, LineStart, Scope, ScopeId, ScopeKind, Symbols};

pub fn attach(symbols: &mut Symbols, program: &Program, module: &Module, files: &FxHashMap<u32, FileId>) {
    let n_instructions =
        module.functions.iter().flat_map(|function| function.instructions()).map(|(pc, _)| pc.0 + 1).max();
    let n_instructions = n_instructions.unwrap_or(0) as usize;
    symbols.line_starts = vec![None; n_instructions];
    symbols.lines = vec![None; n_instructions];

    let mut covering = vec![Vec::new(); n_instructions];
    for (id, scope) in (0..).map(ScopeId).zip(&symbols.scopes) {
        let code = scope.code.start.0 as usize..scope.code.end.0 as usize;
        covering.get_mut(code).into_iter().flatten().for_each(|scopes| scopes.push(id));
    }
    symbols.innermost = vec![None; n_instructions];

    let texts: Vec<Vec<&str>> =
        program.files.iter().map(|file| file.text.iter().flat_map(|text| text.lines()).collect()).collect();
    let text_of = |line: Line| texts[line.file.0 as usize].get(line.number as usize - 1).copied().unwrap_or_default();
    // nvcc gives a use of a structured binding a place in its declaration, past where that statement begins.
    let is_binding = |line: Line, column: u32| name_lists(text_of(line)).any(|names| names.start < column as usize);
    let start = |line: Line, column: u32| {
        // Column 0 marks a function's prologue, which is no statement.
        let column = column.checked_sub(1)? as usize;
        let text = text_of(line);
        // A case's label is no statement, though nvcc gives its line to the jump that falls into it.
        let words = text.split("//").next()?.trim().trim_end_matches('{').trim_end();
        if words.ends_with(':') && (words.starts_with("case ") || words.starts_with("default")) {
            return None;
        }
        Some(LineStart {
            line,
            column: column as u32,
            is_closing_brace: text.as_bytes().get(column) == Some(&b'}') || text.trim() == "}",
        })
    };

    for function in &module.functions {
        // `stated` is what the last `.loc` said, which may be line 0; `known` is the last real line.
        let mut stated = None;
        let mut known = None;
        let mut fresh = None;
        for statement in function.statements() {
            match statement {
                Statement::Loc(loc) => {
                    let file = files.get(&loc.file).filter(|_| loc.line > 0);
                    let line = file.map(|&file| Line { file, number: loc.line });
                    if line.is_some_and(|line| known > Some(line) && is_binding(line, loc.column)) {
                        continue;
                    }
                    stated = line;
                    known = stated.or(known);
                    fresh = stated.and_then(|line| start(line, loc.column));
                }
                Statement::Instruction(pc, instruction) => {
                    let at = pc.0 as usize;
                    symbols.line_starts[at] = fresh.take();
                    symbols.lines[at] = known;
                    let is_marker =
                        instruction.op() == Op::Control(Control::Branch) && symbols.line_starts[at].is_some();
                    let marked = covering
                        .get(at + 1)
                        .filter(|_| is_marker)
                        .and_then(|next| marking_scope(symbols, next, *pc, stated));
                    symbols.innermost[at] = marked.or_else(|| innermost(symbols, &covering[at], stated));
                }
                _ => {}
            }
        }
        move_increments(symbols, function);
    }
    move_captures(symbols);
}

/// nvcc gives no line to the step of a range-based `for`'s pointer, which so takes that of the body's last statement,
/// run or not. It goes to the loop's header.
fn move_increments(symbols: &mut Symbols, function: &Function) {
    let mut starts = FxHashMap::default();
    let mut block = Vec::new();
    for statement in function.statements() {
        match statement {
            Statement::Label(pc, label) => drop(starts.insert(label.as_str(), *pc)),
            Statement::Instruction(pc, instruction) => {
                block.push((pc.0 as usize, instruction));
                if instruction.op() != Op::Control(Control::Branch) {
                    continue;
                }
                let header = instruction.operands.first().and_then(|target| starts.get(target.symbol()?));
                if let (Some(header), [(_, load), (_, add), (_, store), _]) = (header, &block[..])
                    && load.op().is_load()
                    && matches!(add.op(), Op::Integer(IntegerOp::Add, _))
                    && store.op().is_store()
                    && load.operands.last() == store.operands.first()
                    && block.iter().all(|&(at, _)| symbols.line_starts[at].is_none())
                {
                    block.iter().for_each(|&(at, _)| symbols.lines[at] = symbols.lines[header.0 as usize]);
                }
                block.clear();
            }
            _ => {}
        }
    }
}

/// A function copies an implicit capture on the line where the lambda's body first uses it. That line is the lambda's,
/// so the copy goes to the line where the lambda begins.
fn move_captures(symbols: &mut Symbols) {
    let frame_at = |symbols: &Symbols, at: usize| symbols.innermost[at].map(|id| symbols.frame_of(id));
    let mut last_lines: BTreeMap<Line, Line> = BTreeMap::new();
    for (at, line) in symbols.lines.iter().enumerate() {
        if let (Some(line), Some(kind)) = (*line, frame_at(symbols, at).map(|id| &symbols.scope(id).kind))
            && let Some(first) = kind.declared().filter(|first| first.file == line.file && kind.is_lambda())
        {
            last_lines.entry(first).and_modify(|last| *last = line.max(*last)).or_insert(line);
        }
    }
    for at in (0..symbols.lines.len()).filter(|_| !last_lines.is_empty()) {
        let start = frame_at(symbols, at).and_then(|id| symbols.scope(id).kind.declared());
        let Some((start, line)) =
            start.zip(symbols.lines[at]).filter(|(start, line)| start.file == line.file && start < line)
        else {
            continue;
        };
        if let Some((&first, _)) = last_lines.range((Excluded(start), Excluded(line))).find(|(_, last)| line <= **last)
        {
            symbols.lines[at] = Some(first);
            symbols.line_starts[at] = symbols.line_starts[at].map(|start| LineStart { line: first, ..start });
        }
    }
}

/// nvcc marks an inlined call with a jump that has the call's line. Where the call is the very first thing in another
/// inlined call, that one's range begins only after the jump.
fn marking_scope(symbols: &Symbols, covering_next: &[ScopeId], jump: Pc, line: Option<Line>) -> Option<ScopeId> {
    let begins_next = |id: ScopeId| symbols.scope(id).code.start.0 == jump.0 + 1;
    covering_next.iter().find_map(|&id| match symbols.scope(id) {
        Scope { kind: ScopeKind::Inlined { called_from, .. }, parent: Some(parent), .. } => {
            (*called_from == line && begins_next(id) && begins_next(symbols.frame_of(*parent))).then_some(*parent)
        }
        _ => None,
    })
}

/// PTX gives a scope one range, from its first instruction to its last, which can take in code of the caller or of
/// a sibling. The line settles it: the frame is the one whose function begins last before that line.
fn innermost(symbols: &Symbols, covering: &[ScopeId], line: Option<Line>) -> Option<ScopeId> {
    let fit = |&id: &ScopeId| {
        let frame = &symbols.scope(symbols.frame_of(id)).kind;
        let start = line.zip(frame.declared()).filter(|(line, declared)| {
            let is_callers = matches!(frame, ScopeKind::Inlined { called_from: Some(call), .. }
                if call.file == line.file && declared < call && call <= line && !is_inside_own_call(symbols, id, *line));
            line.file == declared.file && declared.number <= line.number && !is_callers
        });
        // Among equals a later scope is nested in an earlier one, or begins inside it.
        (start.map(|(_, declared)| declared.number), id)
    };
    covering.iter().map(fit).max().map(|(_, id)| id)
}

/// Whether an inlined function was called from another instantiation of itself, so that both own the same lines.
fn is_inside_own_call(symbols: &Symbols, id: ScopeId, line: Line) -> bool {
    let frame = symbols.scope(symbols.frame_of(id));
    let caller = frame.parent.map(|parent| &symbols.scope(symbols.frame_of(parent)).kind);
    caller.and_then(ScopeKind::declared) == frame.kind.declared().filter(|declared| declared.file == line.file)
}
