//! Decides where a thread arrives at a line: on entering it from another line of the same frame, or with the frame.
//!
//! Mostly the control flow settles that. Where it does not, as at a loop's header, a register remembers the last
//! place and the code tests it. Either way an arrival ends up as a segment of its own, so that traces, hit counts and
//! conditions cannot disagree about it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use lanewise_ptx::op::{IntegerOp, Op};
use lanewise_ptx::{Guard, Pc, Register, Type};
use lanewise_symbols::{Line, ScopeId, ScopeKind, Symbols};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::draft::{Draft, Item, Kind};
use crate::flow::{self, Block};
use crate::reach::Reach;
use crate::{AccessKind, Action, Call, Callee, FunctionId, instruction};

/// The line that each frame is on, from the function in through its inlined calls.
type Place = Vec<(ScopeId, Line)>;

fn place_at(symbols: &Symbols, pc: Pc) -> Place {
    let mut place: Place = symbols.frames_at(pc).filter_map(|(frame, line)| Some((frame, line?))).collect();
    place.reverse();
    place
}

/// The last line of each frame, which is where its own closing brace is.
fn closing_lines(symbols: &Symbols, items: &[Item]) -> FxHashMap<ScopeId, Line> {
    let mut closing = FxHashMap::default();
    for item in items {
        let Some((frame, Some(line))) = symbols.frames_at(item.pc).next() else { continue };
        let is_inlined = matches!(symbols.scope(frame).kind, ScopeKind::Inlined { .. });
        if is_inlined || matches!(item.action(), Some(Action::Return)) {
            closing.entry(frame).and_modify(|last: &mut Line| *last = line.max(*last)).or_insert(line);
        }
    }
    closing
}

/// Whether a step could be no more than part of leaving a scope: a jump, a destructor or the passing of a result.
fn is_glue(action: &Action, is_destructor: &dyn Fn(FunctionId) -> bool) -> bool {
    match action {
        Action::Label(_) | Action::Return | Action::Jump { guard: None, .. } => true,
        Action::Access(access) => access.kind == AccessKind::Load,
        Action::Call(Call { callee: Callee::Function(callee), .. }) => is_destructor(*callee),
        // An `add.u64` is how nvcc takes a local's address; the source's own additions are signed.
        Action::Compute(instruction) => {
            let op = instruction.op();
            op.is_move() || op.is_store() || op == Op::Integer(IntegerOp::Add, Type::U64)
        }
        _ => false,
    }
}

/// Plain `-G` gives the copies at a join the line of some variable that is declared further on.
fn is_misplaced_join(symbols: &Symbols, items: &[Item], (frame, line): (ScopeId, Line)) -> bool {
    let is_copy =
        |action: &Action| action.instruction().is_some_and(|copy| copy.op().is_move() && copy.reads().len() == 1);
    let n_own = items.iter().take_while(|item| symbols.line_at(item.pc) == Some(line)).count();
    let mut actions = items[..n_own].iter().filter_map(Item::action).peekable();
    let next = items.get(n_own).and_then(|item| place_at(symbols, item.pc).pop());
    actions.peek().is_some() && actions.all(is_copy) && next.is_some_and(|next| next.0 == frame && next.1 < line)
}

struct Candidates {
    /// The marks at which a thread is on a line, by item index.
    places: BTreeMap<usize, Place>,
    /// The mark and the depth of each frame that is not really on its line, but only runs an inlined destructor.
    passed_over: FxHashSet<(usize, usize)>,
}

fn candidates(symbols: &Symbols, reach: &Reach, items: &[Item], blocks: &[Block]) -> Candidates {
    if symbols.is_described {
        let is_start = |item: &Item| matches!(item.kind, Kind::Mark) && symbols.line_starting_at(item.pc).is_some();
        let starts = items.iter().enumerate().filter(|(_, item)| is_start(item));
        let places = starts.map(|(at, item)| (at, place_at(symbols, item.pc))).collect();
        return Candidates { places, passed_over: FxHashSet::default() };
    }
    let closing = closing_lines(symbols, items);
    let is_destructor =
        |id: FunctionId| ["D1Ev", "D2Ev"].iter().any(|ending| reach.functions[id.index()].name.ends_with(ending));
    let mut found = BTreeMap::new();
    let mut seen = FxHashSet::default();
    // The block in which each statement begins, and the last statement of the text so far.
    let mut beginnings = FxHashMap::default();
    let mut statement = None;
    let sources = flow::forward_sources(blocks);
    let mut ending = FxHashMap::default();
    let mut passed_over = FxHashSet::default();
    for (index, (block, is_header)) in blocks.iter().zip(flow::loop_headers(blocks)).enumerate() {
        let mut is_first = true;
        for at in block.items.clone().filter(|&at| matches!(items[at].kind, Kind::Mark)) {
            let start = symbols.line_starting_at(items[at].pc);
            let place = place_at(symbols, items[at].pc);
            let Some(&(frame, line)) = place.last() else { continue };
            let opens_block =
                std::mem::take(&mut is_first) && items[block.items.start..at].iter().all(|item| item.label().is_some());
            // A program built with plain `-G` gives a loop condition no `.loc` of its own.
            if start.is_none() && !(opens_block && is_header) {
                continue;
            }
            if opens_block && is_misplaced_join(symbols, &items[at..block.items.end], (frame, line)) {
                continue;
            }
            let was_seen = !seen.insert((frame, line));
            // What nvcc adds where branches join carries whichever line it wrote last, run or not.
            let mut run = items[at..block.items.end].iter().take_while(|item| symbols.line_at(item.pc) == Some(line));
            let is_inherited = was_seen
                && opens_block
                && !is_header
                && run.all(|item| item.action().is_none_or(|action| is_glue(action, &is_destructor)));
            // So do a function's destructors and a lambda's ending, which are more than glue.
            statement = start.map(|start| (frame, line, start.column)).or(statement);
            let beginning = *beginnings.entry(statement).or_insert(index);
            if statement.is_some_and(|(in_frame, on_line, ..)| (in_frame, on_line) == (frame, line))
                && flow::is_past_branch(&sources, beginning, index)
            {
                ending.insert(frame, line);
                continue;
            }
            ending.remove(&frame);
            let callers = place.iter().enumerate().filter(|(_, (frame, line))| ending.get(frame) == Some(line));
            passed_over.extend(callers.map(|(depth, _)| (at, depth)));
            let is_inner_brace =
                start.is_some_and(|start| start.is_closing_brace) && closing.get(&frame) != Some(&line);
            if !is_inherited && !is_inner_brace {
                found.insert(at, place);
            }
        }
    }
    move_default_arguments(symbols, &mut found);
    Candidates { places: found, passed_over }
}

/// A default argument is worked out in the caller, on the line of the callee's declaration. It belongs to the call,
/// which comes next. A constructor's earlier lines are its members' initializers, and stay.
fn move_default_arguments(symbols: &Symbols, candidates: &mut BTreeMap<usize, Place>) {
    let mut next_own: FxHashMap<ScopeId, Line> = FxHashMap::default();
    for (frame, line) in candidates.values_mut().rev().flatten() {
        let kind = &symbols.scope(*frame).kind;
        let is_constructor = || {
            let (owner, name) = kind.name().rsplit_once("::").unwrap_or_default();
            !name.is_empty() && owner.split("::").any(|part| part.split('<').next() == name.split('<').next())
        };
        // A line of another of the user's files may be part of the function, by way of an `#include`.
        let is_outside = |start: Line| match start.file == line.file {
            true => *line < start,
            false => !symbols.is_user(*line) || symbols.scopes.iter().any(|scope| scope.kind.declared() == Some(*line)),
        };
        if kind.declared().is_some_and(is_outside) && !is_constructor() {
            *line = next_own.get(frame).copied().unwrap_or(*line);
        } else {
            next_own.insert(*frame, *line);
        }
    }
}

/// For each candidate, the numbers of the places that a thread can have been at last.
fn predecessors(blocks: &[Block], numbers: &BTreeMap<usize, u32>, nowhere: u32) -> BTreeMap<usize, BTreeSet<u32>> {
    let mut entering = vec![BTreeSet::new(); blocks.len()];
    entering[0].insert(nowhere);
    let mut pending = vec![0];
    while let Some(block) = pending.pop() {
        let last = numbers.range(blocks[block].items.clone()).next_back();
        let leaving = last.map_or_else(|| entering[block].clone(), |(_, &number)| BTreeSet::from([number]));
        for &successor in &blocks[block].successors {
            if !leaving.is_subset(&entering[successor]) {
                entering[successor].extend(&leaving);
                pending.push(successor);
            }
        }
    }
    let mut before = BTreeMap::new();
    for (block, mut last) in blocks.iter().zip(entering) {
        for (&at, &number) in numbers.range(block.items.clone()) {
            before.insert(at, std::mem::replace(&mut last, BTreeSet::from([number])));
        }
    }
    before
}

struct Level {
    arrival: Kind,
    /// Coming from one of these places is no arrival. Absent when the thread never does.
    unless_from: Option<Range<u32>>,
}

pub fn insert(draft: &mut Draft, symbols: &Symbols, reach: &Reach) {
    let blocks = flow::blocks(&draft.items);
    let Candidates { places: candidates, passed_over } = candidates(symbols, reach, &draft.items, &blocks);
    // Sorted, the places that share a prefix have consecutive numbers.
    let places: Vec<&Place> = candidates.values().collect::<BTreeSet<_>>().into_iter().collect();
    let within = |prefix: &[(ScopeId, Line)]| {
        let start = places.partition_point(|place| &place[..] < prefix);
        start as u32..(start + places[start..].partition_point(|place| place.starts_with(prefix))) as u32
    };
    let numbers = candidates.iter().map(|(&at, place)| (at, within(place).start)).collect();
    let nowhere = places.len() as u32;
    let before = predecessors(&blocks, &numbers, nowhere);

    let mut levels = FxHashMap::default();
    let mut remembered = FxHashSet::<u32>::default();
    for (at, place) in &candidates {
        let level = |(depth, &(frame, line)): (usize, &(ScopeId, Line))| {
            let same = within(&place[..=depth]);
            let n_same = before[at].range(same.clone()).count();
            let is_mixed = n_same > 0 && n_same < before[at].len();
            if is_mixed {
                remembered.extend(&before[at]);
            }
            (n_same < before[at].len())
                .then(|| Level { arrival: Kind::Arrival { line, frame }, unless_from: is_mixed.then_some(same) })
        };
        let real = place.iter().enumerate().filter(|(depth, _)| !passed_over.contains(&(*at, *depth)));
        levels.insert(*at, real.filter_map(level).collect::<Vec<_>>());
    }

    let last_place = draft.register(Type::B32);
    let remember = |pc, number: u32| {
        remembered
            .contains(&number)
            .then(|| Item::new(pc, Action::Compute(instruction!("mov.b32", last_place, i64::from(number)))))
    };
    for (at, item) in std::mem::take(&mut draft.items).into_iter().enumerate() {
        let pc = item.pc;
        draft.items.extend(remember(pc, nowhere).filter(|_| at == 0));
        draft.items.push(item);
        for level in levels.remove(&at).into_iter().flatten() {
            arrive(draft, pc, level, last_place);
        }
        draft.items.extend(numbers.get(&at).and_then(|&number| remember(pc, number)));
    }
}

fn arrive(draft: &mut Draft, pc: Pc, level: Level, last_place: Register) {
    let arrival = Item { pc, kind: level.arrival };
    let Some(same) = level.unless_from else { return draft.items.push(arrival) };
    let predicate = draft.register(Type::Pred);
    let after = draft.label();
    let mut code = Vec::new();
    if same.len() == 1 {
        code.push(instruction!("setp.eq.u32", predicate, last_place, i64::from(same.start)));
    } else {
        let distance = draft.register(Type::B32);
        code.push(instruction!("sub.u32", distance, last_place, i64::from(same.start)));
        code.push(instruction!("setp.lt.u32", predicate, distance, same.len() as i64));
    }
    draft.items.extend(code.into_iter().map(|instruction| Item::new(pc, Action::Compute(instruction))));
    let skip = Action::Jump { guard: Some(Guard { predicate, negated: false }), target: after };
    draft.items.extend([Item::new(pc, skip), arrival, Item::new(pc, Action::Label(after))]);
}
