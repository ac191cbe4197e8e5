//! Optimises library functions while the plan is made. They have no stops and no variables, so even a traced block
//! needs only their accesses, syncs and checks. A call from the user's code stays a call.

use lanewise_ptx::{Operand, Pc, Space, Type, Variable};

use super::body::Body;
use super::{FRAME, Probes, Work, callees_first, count_calls, export, has_growing_frame, import, inline};
use super::{is_worth_inlining, simplify};
use crate::draft::{Draft, Item, Kind};
use crate::{Access, Action, Bounds, Call, Callee, Function, FunctionId, Home, Object, Site, Step, instruction};

const PROBES: Probes = Probes { traces: false, counts_hits: false, checks_nan: true };

/// There are no sites yet, so each step has its instruction's number for one.
fn with_steps(draft: &Draft) -> Function {
    let step = |item: &Item| Some(Step { site: Site(item.pc.0), action: item.action()?.clone() });
    Function { steps: draft.items.iter().filter_map(step).collect(), ..draft.function.clone() }
}

pub fn condense_libraries(drafts: &mut Vec<Draft>) {
    let functions: Vec<Function> = drafts.iter().map(with_steps).collect();
    let alignment = crate::model::frame_alignment(&functions);
    let n_calls = count_calls(&functions);
    let mut bodies: Vec<Option<Body>> = functions.iter().map(|_| None).collect();
    for id in callees_first(&functions).into_iter().map(FunctionId::index) {
        if drafts[id].has_users_lines || id == 0 || has_growing_frame(&functions[id]) {
            continue;
        }
        let inlinable = |callee: FunctionId| {
            let callee = callee.index();
            // A math function stays a call, by which a finding can name it. A class's implicit members lack lines too.
            let is_math = !drafts[callee].has_lines && !functions[callee].name.starts_with("_ZN");
            let body = bodies[callee].as_ref().filter(|_| !is_math || !drafts[id].has_lines)?;
            is_worth_inlining(&functions[callee], body, n_calls[callee]).then_some(body)
        };
        let mut body = import::body(&functions[id], PROBES, alignment);
        inline::calls(&mut body, &inlinable, &|_| false);
        simplify(&mut body);
        bodies[id] = Some(body);
    }

    let mut is_reached = vec![false; drafts.len()];
    let mut pending: Vec<usize> = (0..drafts.len()).filter(|&id| id == 0 || functions[id].is_address_taken).collect();
    while let Some(id) = pending.pop() {
        if !std::mem::replace(&mut is_reached[id], true) {
            if let Some(body) = bodies[id].take() {
                rewrite(&mut drafts[id], body, alignment);
            }
            pending.extend(drafts[id].actions().filter_map(Action::callee).map(FunctionId::index));
        }
    }
    keep_reached(drafts, &is_reached);
}

/// Gives each object bytes of its own, since a plan cannot say when one ends and another takes its place. Each keeps
/// its alignment, and has room on both sides for the addresses just outside it.
fn spread_objects(body: &mut Body, alignment: u32) -> Vec<Object> {
    let mut end = 0u32;
    let mut objects = Vec::new();
    for bytes in &mut body.objects {
        let start = end.saturating_add(alignment + bytes.start % alignment);
        *bytes = start..start.saturating_add(bytes.len() as u32);
        let padded = end..bytes.end.saturating_add(alignment) / alignment * alignment;
        end = padded.end;
        objects.push(Object { local: FRAME.into(), bytes: padded });
    }
    body.frame_bytes = end;
    objects
}

fn rewrite(draft: &mut Draft, mut body: Body, alignment: u32) {
    let objects = spread_objects(&mut body, alignment);
    let routine = export::routine(body, false);
    draft.function = Function { objects, locals: Vec::new(), ..routine.function };
    draft.items.clear();
    for task in routine.tasks {
        if let Work::Action(action) = task.work {
            draft.items.push(Item::new(Pc(task.position.site.0), action));
        }
    }
    let mut lent: Vec<_> = draft.actions().filter_map(lent_start).collect();
    lent.sort_unstable();
    lent.dedup();
    // The trace then tells which variable a refused access was meant for.
    let homes = lent.into_iter().map(|register| Home::Register { name: format!("lent${}", register.0), register });
    draft.function.homes.extend(homes);
    if routine.frame_bytes > 0 {
        draft.function.locals.push(Variable::bytes_in(Space::Local, FRAME, routine.frame_bytes.into(), alignment));
        let [local, address] = [Type::B64; 2].map(|ty| draft.register(ty));
        draft.prepend([
            instruction!("mov.u64", local, Operand::Symbol(FRAME.into(), 0)),
            instruction!("cvta.local.u64", address, local),
        ]);
        draft.function.homes.push(Home::Memory { symbol: FRAME.into(), address });
    }
}

fn lent_start(action: &Action) -> Option<lanewise_ptx::Register> {
    if let Action::Access(Access { bounds: Bounds::Lent { start, .. }, .. }) = action { Some(*start) } else { None }
}

fn keep_reached(drafts: &mut Vec<Draft>, is_reached: &[bool]) {
    let n_before = |count: &mut u32, &is_kept: &bool| Some(std::mem::replace(count, *count + u32::from(is_kept)));
    let new_ids: Vec<u32> = is_reached.iter().scan(0, n_before).collect();
    crate::graph::keep(drafts, is_reached);
    for item in drafts.iter_mut().flat_map(|draft| &mut draft.items) {
        if let Kind::Action(Action::Call(Call { callee: Callee::Function(id), .. })) = &mut item.kind {
            *id = FunctionId(new_ids[id.index()]);
        }
    }
}
