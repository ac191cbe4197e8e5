//! What follows from who calls whom. OpenCL has no recursion, so every frame has a fixed place in the stack.

use lanewise_plan::{Action, Call, Callee, Function, FunctionId, Plan, Site, SyncKind};

use super::pack;

pub struct Graph {
    pub callees_first: Vec<FunctionId>,
    /// For each function, whether it or a callee waits for other work-items.
    pub waits: Vec<bool>,
    /// For each function, where each of its locals starts in the stack, and then where the last ends.
    pub frames: Vec<Vec<u64>>,
    /// The calls on the user's own lines, in order.
    pub user_calls: Vec<Site>,
    n_calls: Vec<u32>,
}

fn calls(function: &Function) -> impl Iterator<Item = (Site, FunctionId)> {
    function.steps.iter().filter_map(|step| match step.action {
        Action::Call(Call { callee: Callee::Function(callee), .. }) => Some((step.site, callee)),
        _ => None,
    })
}

impl Graph {
    pub fn new(plan: &Plan) -> Self {
        let all_calls = || plan.functions.iter().flat_map(calls);
        let n_functions = plan.functions.len();
        let mut n_callers = vec![0; n_functions];
        all_calls().for_each(|(_, callee)| n_callers[callee.index()] += 1);
        let n_calls = n_callers.clone();

        let mut ready: Vec<FunctionId> =
            (0..n_functions as u32).map(FunctionId).filter(|id| n_callers[id.index()] == 0).collect();
        let mut order = Vec::new();
        let mut starts = vec![0; n_functions];
        let mut frames = vec![Vec::new(); n_functions];
        while let Some(id) = ready.pop() {
            let frame = pack(&plan[id].locals, starts[id.index()]);
            for (_, callee) in calls(&plan[id]) {
                starts[callee.index()] = starts[callee.index()].max(frame[frame.len() - 1]);
                n_callers[callee.index()] -= 1;
                ready.extend((n_callers[callee.index()] == 0).then_some(callee));
            }
            frames[id.index()] = frame;
            order.push(id);
        }
        order.reverse();

        let mut waits = vec![false; n_functions];
        for &id in &order {
            let is_wait = |action: &Action| matches!(action, Action::Sync(sync) if sync.kind != SyncKind::Fence);
            waits[id.index()] = plan[id].steps.iter().any(|step| is_wait(&step.action))
                || calls(&plan[id]).any(|(_, callee)| waits[callee.index()]);
        }
        let mut user_calls: Vec<Site> =
            all_calls().map(|(site, _)| site).filter(|&site| plan[site].user_line.is_some()).collect();
        user_calls.sort_unstable();
        Self { callees_first: order, waits, frames, user_calls, n_calls }
    }

    /// A function that is called from one place costs nothing to inline, and then the work-item's state stays in registers.
    pub fn inlining(&self, function: FunctionId) -> &'static str {
        if self.n_calls[function.index()] <= 1 { "INLINE" } else { "static" }
    }

    /// How much of the stack is live while the function runs.
    pub fn live_bytes(&self, function: FunctionId) -> u64 {
        self.frames[function.index()].last().copied().unwrap_or(0)
    }

    pub fn stack_bytes(&self) -> u64 {
        self.callees_first.iter().map(|&function| self.live_bytes(function)).max().unwrap_or(0)
    }
}
