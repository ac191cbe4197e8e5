//! What follows from who calls whom in one copy of the plan. OpenCL has no recursion, so the stack has a known depth.

use lanewise_plan::{Action, FunctionId, Routine, Runnable, SyncKind, Task};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Default)]
struct Node {
    /// Whether it or a callee waits for other work-items.
    waits: bool,
    /// Its frame and the deepest of its callees'.
    stack_bytes: u64,
    n_calls: u32,
}

pub struct Graph {
    pub callees_first: Vec<FunctionId>,
    nodes: FxHashMap<FunctionId, Node>,
}

pub fn is_wait(action: &Action) -> bool {
    matches!(action, Action::Sync(sync) if sync.kind != SyncKind::Fence)
}

fn calls(routine: &Routine) -> impl Iterator<Item = (&Task, FunctionId)> {
    routine.tasks.iter().filter_map(|task| Some((task, task.action()?.callee()?)))
}

impl Graph {
    pub fn new(code: &Runnable) -> Self {
        let mut graph = Self { callees_first: Vec::new(), nodes: FxHashMap::default() };
        graph.add(code, FunctionId(0));
        graph
    }

    /// Notes one more call of a function.
    fn add(&mut self, code: &Runnable, id: FunctionId) -> Node {
        if let Some(known) = self.nodes.get_mut(&id) {
            known.n_calls += 1;
            return *known;
        }
        let routine = code.routine(id);
        let mut node =
            Node { waits: routine.actions().any(is_wait), stack_bytes: routine.frame_bytes.into(), n_calls: 1 };
        for (call, callee) in calls(routine) {
            let callee = self.add(code, callee);
            node.waits |= callee.waits;
            node.stack_bytes = node.stack_bytes.max(u64::from(call.position.live_bytes) + callee.stack_bytes);
        }
        self.callees_first.push(id);
        self.nodes.insert(id, node);
        node
    }

    pub fn waits(&self, function: FunctionId) -> bool {
        self.nodes[&function].waits
    }

    /// A function that is called from one place costs nothing to inline, and then the work-item's state stays in registers.
    pub fn inlining(&self, function: FunctionId) -> &'static str {
        if self.nodes[&function].n_calls == 1 { "INLINE" } else { "static" }
    }

    pub fn stack_bytes(&self) -> u64 {
        self.nodes[&FunctionId(0)].stack_bytes
    }
}
