//! Folds what only the launch and the simulator's words reveal, and links the code. Effects keep their order, and so do branches,
//! whose order decides which lanes run first.

mod allocate;
mod arms;
mod locals;
mod propagate;
mod prune;
mod steering;

use lanewise_plan::graph::Liveness;
use lanewise_plan::{FunctionId, Plan};
use rustc_hash::FxHashMap;

use crate::code::{Code, Kind, Node, Op, Routine, Special, Variant, Word, virtuals};
use crate::rows::RowId;

/// Folding a branch bares more constants. Little is left after this many rounds.
const ROUNDS: usize = 3;

pub struct Linker {
    code: Code,
    constant_rows: FxHashMap<u32, u32>,
}

impl Linker {
    pub fn new(plan: &Plan, variant: Variant) -> Self {
        let code = Code { variant, routines: vec![None; plan.functions.len()], ..Code::default() };
        Self { code, constant_rows: FxHashMap::default() }
    }

    pub fn add(&mut self, id: FunctionId, mut nodes: Vec<Node>, n_virtuals: u32, local_bytes: u32) {
        let fixes_locals = id == FunctionId(0) && !self.code.variant.traces && !self.code.variant.follows_flow;
        prune::jumps(&mut nodes);
        for _ in 0..ROUNDS {
            let liveness = Liveness::of(&mut nodes, n_virtuals as usize);
            propagate::values(&mut nodes, &liveness, fixes_locals);
            prune::jumps(&mut nodes);
            let liveness = Liveness::of(&mut nodes, n_virtuals as usize);
            prune::dead_writes(&mut nodes, &liveness);
        }
        // A register that is read before it is written starts as zero, like a parameter that was not passed.
        let liveness = Liveness::of(&mut nodes, n_virtuals as usize);
        self.code.reads_unassigned |= !liveness.unassigned().is_empty();
        nodes[0].outs.extend(liveness.unassigned().iter().map(|&index| Word::Virtual(index)));
        // A loop in a callee could be steered by anything, so only an entry that makes no call is looked into.
        let steering = nodes.iter().all(|node| id == FunctionId(0) && !matches!(node.kind, Kind::Call { .. }));
        let steering = steering.then(|| steering::find(&nodes, n_virtuals)).flatten();
        let steers = |word: usize| steering.as_ref().is_some_and(|steering| steering.words[word]);
        let (rows, steering_rows, frame_rows) = allocate::rows(&nodes, &liveness, steers);
        if id == FunctionId(0) {
            self.code.steering_rows = steering.as_ref().map(|_| steering_rows as usize);
            self.code.is_steered_by_memory = steering.is_none_or(|steering| steering.reads_memory);
        }

        let start = self.code.ops.len() as u32;
        self.code.routines[id.index()] = Some(Routine { start, frame_rows, local_bytes });
        let is_idle = |node: &Node| match (&node.kind, node.outs.as_slice(), node.ins.as_slice()) {
            (Kind::Move, &[Word::Virtual(to)], &[Word::Virtual(from)]) => rows[to as usize] == rows[from as usize],
            (kind, ..) => matches!(kind, Kind::Label(_)),
        };
        let mut labels = FxHashMap::default();
        let mut pc = start;
        for node in &nodes {
            if let Kind::Label(label) = node.kind {
                labels.insert(label, pc);
            }
            pc += u32::from(!is_idle(node));
        }
        for mut node in nodes.into_iter().filter(|node| !is_idle(node)) {
            node.kind.targets_mut().iter_mut().for_each(|target| *target = labels[target]);
            self.emit(node, &rows);
        }
        arms::mark(&mut self.code.ops, start as usize);
    }

    fn row(&mut self, word: Word, rows: &[u32]) -> RowId {
        match word {
            Word::Virtual(index) => RowId::in_frame(rows[index as usize]),
            Word::Special(special) => special.row(),
            Word::Constant(value) => RowId::fixed(*self.constant_rows.entry(value).or_insert_with(|| {
                self.code.constants.push(value);
                Special::COUNT + self.code.constants.len() as u32 - 1
            })),
        }
    }

    fn emit(&mut self, Node { kind, origin, outs, ins }: Node, rows: &[u32]) {
        let [outs, ins] = [outs, ins].map(|words| words.into_iter().map(|word| self.row(word, rows)).collect());
        let node: Node<RowId> = Node { kind, origin, outs, ins };
        self.code.origins.push(origin);
        self.code.ops.push(match node.kind {
            Kind::Compute(kernel) => {
                let mut ids = node.outs.into_iter().chain(node.ins);
                Op::Compute(kernel, std::array::from_fn(|_| ids.next().unwrap_or_default()))
            }
            Kind::Move => Op::Move { to: node.outs[0], from: node.ins[0] },
            Kind::Jump(target) => Op::Jump(target),
            Kind::Branch { target, question, is_negated } => {
                let rows = std::array::from_fn(|index| node.ins.get(index).copied().unwrap_or_default());
                Op::Branch { question, rows, target, is_negated, arms: None }
            }
            Kind::Fuel => Op::Fuel,
            Kind::Count(counter) => Op::Count(counter),
            Kind::LoadLocal(word) => Op::LoadLocal { to: node.outs[0], word },
            Kind::StoreLocal(word) => Op::StoreLocal { word, from: node.ins[0] },
            _ => Op::Other(Box::new(node)),
        });
    }

    pub fn finish(self) -> Code {
        self.code
    }
}
