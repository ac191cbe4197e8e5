//! Reads through moves, folds constants, and fuses address arithmetic, and comparisons with their branches.

use lanewise_plan::graph::Liveness;
use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::{locals, virtuals};
use crate::code::{Kind, Node, Word, Words};
use crate::semantics::{Question, Shape, simd};

/// The nodes so far, in order, and what is known of each word after them.
struct Known {
    nodes: Vec<Node>,
    last_write: Vec<Option<usize>>,
    /// Written in one place, which every path to a read goes through.
    is_stable: Vec<bool>,
    /// No other path joins after this node.
    last_label: usize,
    fixes_locals: bool,
    /// The index of the node that last loaded or stored each word of local memory, where nothing has changed it since.
    locals: FxHashMap<u32, usize>,
}

impl Known {
    /// The node that gave a word its value, if that node's operands still have theirs.
    fn definition(&self, word: Word) -> Option<&Node> {
        let Word::Virtual(word) = word else { return None };
        let index = self.last_write[word as usize]?;
        let node = &self.nodes[index];
        let holds = if index > self.last_label {
            virtuals(&node.ins).all(|operand| self.last_write[operand] < Some(index))
        } else {
            self.is_stable[word as usize] && virtuals(&node.ins).all(|operand| self.is_stable[operand])
        };
        holds.then_some(node)
    }

    /// The operands of the kernel of this shape that wrote exactly these words.
    fn operands(&self, words: &[Word], shape: Shape) -> Option<&[Word]> {
        let node = self.definition(words[0])?;
        let is_whole = *node.outs == *words
            && words.iter().all(|&word| self.definition(word).is_some_and(|writer| std::ptr::eq(writer, node)));
        matches!(&node.kind, Kind::Compute(kernel) if kernel.shape == shape && is_whole).then_some(&node.ins)
    }

    /// A 64-bit value as a 32-bit index, a shift, and whether the index is signed.
    fn scaled_index(&self, words: &[Word]) -> Option<(Word, u32, bool)> {
        let (low, high, shift) =
            match (self.operands(words, Shape::ShiftLeft64), self.operands(words, Shape::Multiply64)) {
                (Some(&[low, high, Word::Constant(shift)]), _) => (low, high, shift),
                (_, Some(&[low, high, Word::Constant(factor), Word::Constant(0)])) if factor.is_power_of_two() => {
                    (low, high, factor.ilog2())
                }
                _ => return None,
            };
        let is_signed = self.operands(&[high], Shape::SignOf) == Some(&[low]);
        ((1..32).contains(&shift) && (is_signed || high == Word::Constant(0))).then_some((low, shift, is_signed))
    }

    /// A 64-bit value as another, and a small constant that it is multiplied by.
    fn multiple(&self, words: &[Word]) -> Option<([Word; 2], u32)> {
        match *self.operands(words, Shape::Multiply64)? {
            [low, high, Word::Constant(factor), Word::Constant(0)]
            | [Word::Constant(factor), Word::Constant(0), low, high] => Some(([low, high], factor)),
            _ => None,
        }
    }

    /// A question that takes less work, its words, and whether its answer is the opposite.
    fn nearer_question(&self, question: Question, words: &[Word]) -> Option<(Question, Words, bool)> {
        match (question, words) {
            (Question::Differ64, &[a, a_high, b, b_high]) if a_high == b_high => {
                Some((Question::Differ, smallvec![a, b], false))
            }
            (Question::Differ, &[word, Word::Constant(0)]) => Some((Question::IsNonzero, smallvec![word], false)),
            (Question::IsNonzero, &[word]) => {
                let Node { kind: Kind::Compute(kernel), ins, .. } = self.definition(word)? else { return None };
                match kernel.shape {
                    Shape::Not => Some((Question::IsNonzero, ins.clone(), true)),
                    Shape::And32 => Some((Question::ShareABit, ins.clone(), false)),
                    Shape::Compare { question, is_negated, swaps: false } => Some((question, ins.clone(), is_negated)),
                    Shape::Compare { question, is_negated, swaps: true } => {
                        Some((question, smallvec![ins[1], ins[0]], is_negated))
                    }
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// The word that still holds what a word of local memory does.
    fn local(&self, word: u32) -> Option<Word> {
        let index = *self.locals.get(&word)?;
        let value = *self.nodes[index].outs.first().or(self.nodes[index].ins.first())?;
        virtuals(&[value]).all(|word| self.last_write[word] <= Some(index)).then_some(value)
    }

    fn push(&mut self, node: Node) {
        match &node.kind {
            Kind::Label(_) => (self.last_label, self.locals) = (self.nodes.len(), FxHashMap::default()),
            &(Kind::LoadLocal(word) | Kind::StoreLocal(word)) => _ = self.locals.insert(word, self.nodes.len()),
            Kind::Renew(bytes) => self.locals.retain(|word, _| !bytes.contains(&(4 * word))),
            kind if locals::clobbers(kind) => self.locals = FxHashMap::default(),
            _ => {}
        }
        virtuals(&node.outs).for_each(|word| self.last_write[word] = Some(self.nodes.len()));
        self.nodes.push(node);
    }

    fn push_moves(&mut self, node: &Node, values: impl IntoIterator<Item = Word>) {
        for (&out, value) in node.outs.iter().zip(values) {
            self.push(Node { kind: Kind::Move, origin: node.origin, outs: smallvec![out], ins: smallvec![value] });
        }
    }

    fn simplify(&mut self, mut node: Node) {
        for word in &mut node.ins {
            if let Some(Node { kind: Kind::Move, ins, .. }) = self.definition(*word) {
                *word = ins[0];
            }
        }
        if let Some(parts) = locals::fixed(&node).filter(|_| self.fixes_locals) {
            return parts.into_iter().for_each(|part| self.simplify(part));
        }
        if let Kind::LoadLocal(word) = node.kind
            && let Some(value) = self.local(word)
        {
            return self.push_moves(&node, [value]);
        }
        let constant = |word: &Word| if let Word::Constant(value) = word { Some(*value) } else { None };
        let constants: Option<Vec<u32>> = node.ins.iter().map(constant).collect();
        match (&mut node.kind, constants) {
            (Kind::Compute(kernel), Some(constants)) => {
                let values = kernel.evaluate(&constants, node.outs.len());
                return self.push_moves(&node, values.into_iter().map(Word::Constant));
            }
            (Kind::Compute(kernel), None) if kernel.shape == Shape::Add64 => {
                let (a, b) = node.ins.split_at(2);
                if b == [Word::Constant(0); 2] && node.outs[0] != a[1] {
                    return self.push_moves(&node, [a[0], a[1]]);
                }
                let scaled =
                    [(a, b), (b, a)].into_iter().find_map(|(base, rest)| Some((base, self.scaled_index(rest)?)));
                let multiple =
                    [(a, b), (b, a)].into_iter().find_map(|(rest, product)| Some((rest, self.multiple(product)?)));
                if let Some((base, (index, shift, is_signed))) = scaled {
                    (*kernel, node.ins) = (simd::index(shift, is_signed), smallvec![base[0], base[1], index]);
                } else if let Some((rest, ([low, high], factor))) = multiple {
                    (*kernel, node.ins) = (simd::scaled_sum64(factor), smallvec![low, high, rest[0], rest[1]]);
                }
            }
            (Kind::Compute(kernel), None) if kernel.shape == Shape::ShiftRight64 => {
                if let Word::Constant(count @ 1..32) = node.ins[2] {
                    *kernel = simd::shift_right64_by(count);
                    node.ins.truncate(2);
                }
            }
            (Kind::Compute(kernel), None)
                if kernel.shape == Shape::And64 && [node.ins[1], node.ins[3]].contains(&Word::Constant(0)) =>
            {
                let origin = node.origin;
                let low = smallvec![node.ins[0], node.ins[2]];
                self.push(Node { kind: Kind::Compute(simd::and32()), origin, outs: smallvec![node.outs[0]], ins: low });
                node =
                    Node { kind: Kind::Move, origin, outs: smallvec![node.outs[1]], ins: smallvec![Word::Constant(0)] };
            }
            (&mut Kind::Branch { target, question, is_negated }, Some(constants)) => {
                if question.holds_of(&constants) == is_negated {
                    return;
                }
                (node.kind, node.ins) = (Kind::Jump(target), smallvec![]);
            }
            (Kind::Branch { question, is_negated, .. }, None) => {
                while let Some((nearer, words, is_opposite)) = self.nearer_question(*question, &node.ins) {
                    *question = nearer;
                    node.ins = words;
                    *is_negated ^= is_opposite;
                }
            }
            _ => {}
        }
        self.push(node);
    }
}

pub fn values(nodes: &mut Vec<Node>, liveness: &Liveness, fixes_locals: bool) {
    let is_stable = liveness.stable_names();
    let last_write = vec![None; liveness.n_names()];
    let mut known = Known {
        nodes: Vec::with_capacity(nodes.len()),
        last_write,
        is_stable,
        last_label: 0,
        fixes_locals,
        locals: FxHashMap::default(),
    };
    nodes.drain(..).for_each(|node| known.simplify(node));
    *nodes = known.nodes;
}
