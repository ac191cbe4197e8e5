//! Removes what cannot run, jumps that go nowhere, writes that nobody reads, and names that nothing uses.

use lanewise_ptx::Register;

use super::body::{Body, Item, ObjectId};
use crate::graph::{self, Liveness, Node};
use crate::{Action, Label};

pub fn jumps(body: &mut Body) {
    graph::drop_unreachable(&mut body.items);
    let goes_nowhere = |(index, item): (usize, &Item)| {
        let Some(Action::Jump { target, .. }) = item.action() else { return false };
        body.items[index + 1..].iter().map_while(Node::label).any(|label| label == target.0)
    };
    let is_kept: Vec<bool> = body.items.iter().enumerate().map(|item| !goes_nowhere(item)).collect();
    graph::keep(&mut body.items, &is_kept);
    graph::drop_unused_labels(&mut body.items);
}

pub fn dead_writes(body: &mut Body) {
    let n_registers = body.function.registers.len();
    let liveness = Liveness::of(&mut body.items, n_registers);
    let mut is_kept = vec![true; body.items.len()];
    let mut live_in_block = vec![usize::MAX; n_registers];
    let mut read = Vec::new();
    let mut written = Vec::new();
    for (number, block) in liveness.blocks.iter().enumerate() {
        block.live_out.iter().for_each(|&register| live_in_block[register as usize] = number);
        for index in block.nodes.clone().rev() {
            body.items[index].list_names(&mut read, &mut written);
            let is_read = written.iter().any(|&register| live_in_block[register as usize] == number);
            is_kept[index] = is_read || !body.is_pure(&body.items[index]);
            written.drain(..).for_each(|register| live_in_block[register as usize] = usize::MAX);
            read.drain(..).filter(|_| is_kept[index]).for_each(|register| live_in_block[register as usize] = number);
        }
    }
    graph::keep(&mut body.items, &is_kept);
}

/// Gives numbers from zero to what is still named, so that each caller need not carry all that its callees once had.
struct Renumbering<T> {
    numbers: Vec<Option<usize>>,
    old: Vec<T>,
    new: Vec<T>,
}

impl<T: Clone> Renumbering<T> {
    fn of(old: Vec<T>) -> Self {
        Self { numbers: vec![None; old.len()], old, new: Vec::new() }
    }

    fn number(&mut self, old: usize) -> usize {
        *self.numbers[old].get_or_insert_with(|| {
            self.new.push(self.old[old].clone());
            self.new.len() - 1
        })
    }
}

pub fn unused_names(body: &mut Body) {
    let mut registers = Renumbering::of(std::mem::take(&mut body.function.registers));
    let mut objects = Renumbering::of(std::mem::take(&mut body.objects));
    let mut labels = Renumbering::of(vec![(); body.function.n_labels as usize]);
    for Item { kind, .. } in &mut body.items {
        kind.visit_registers(&mut |register, _| *register = Register(registers.number(register.index()) as u32));
        kind.visit_objects(|object| *object = ObjectId(objects.number(object.0)));
        kind.visit_labels(|label| *label = Label(labels.number(label.0 as usize) as u32));
    }
    body.function.n_labels = labels.new.len() as u32;
    body.function.registers = registers.new;
    body.objects = objects.new;
    let liveness = Liveness::of(&mut body.items, body.function.registers.len());
    body.unassigned = liveness.unassigned().iter().copied().map(Register).collect();
}
