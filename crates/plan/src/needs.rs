//! What a plan asks of an engine beyond loads, stores, arithmetic, calls and whole-block barriers.

use lanewise_program::Language;
use lanewise_ptx::op::{AsyncCopy, Op, Shuffle, WarpOp};
use lanewise_ptx::{Instruction, Operand};

use crate::{Action, Call, Callee, Plan, Site, SyncKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    /// Their barriers, even in a cluster of one block.
    Clusters,
    /// Instructions and special registers that lanewise gives no meaning, and can only hand to a GPU.
    Opaque,
    Textures,
    WarpMatrices,
    /// Votes, matches, reductions and any shuffle but by index.
    WarpExchanges,
    /// Barriers for part of a block, arrivals, and reductions at a barrier.
    PartialBarriers,
    Mbarriers,
    Recursion,
    /// `malloc` and `free` in a kernel.
    Heap,
    /// A kernel that launches kernels.
    DynamicParallelism,
    /// A function that the program declares and never defines.
    OtherFunctions,
}

/// One use of a feature.
#[derive(Clone, Debug)]
pub struct Need {
    pub feature: Feature,
    /// For a message: "the texture instruction `tex.2d.v4.f32.f32`".
    pub what: String,
    pub site: Site,
}

impl Plan {
    /// In the order of the code, and once for each step that needs one.
    pub fn needs(&self) -> impl Iterator<Item = Need> + '_ {
        let steps = self.functions.iter().flat_map(|function| &function.steps);
        steps.filter_map(|step| {
            self.need_of(&step.action).map(|(feature, what)| Need { feature, what, site: step.site })
        })
    }

    fn need_of(&self, action: &Action) -> Option<(Feature, String)> {
        match action {
            Action::Call(Call { callee: Callee::External(name), .. }) => of_external(name, self.language),
            Action::Call(Call { callee: Callee::Function(id), .. }) if self[*id].is_recursive => {
                Some((Feature::Recursion, "recursion".into()))
            }
            Action::Sync(sync) if matches!(sync.kind, SyncKind::Barrier { threads: Some(_), .. }) => {
                Some((Feature::PartialBarriers, "a barrier for part of a block".into()))
            }
            // Only a plan of format 1 has these as they came.
            Action::Compute(instruction)
                if matches!(
                    instruction.op(),
                    Op::GroupMatrix(_)
                        | Op::ClusterBarrier { .. }
                        | Op::Copy(AsyncCopy::Bulk(_) | AsyncCopy::Remote { .. })
                ) =>
            {
                Some((Feature::Opaque, format!("the instruction `{}`", instruction.spelling())))
            }
            _ => of_instruction(action.instruction()?),
        }
    }
}

fn of_external(name: &str, language: Language) -> Option<(Feature, String)> {
    match name {
        "vprintf" | "printf" | "__assertfail" => None,
        "malloc" | "free" => Some((Feature::Heap, format!("`{name}` in a kernel"))),
        // OpenCL's builtins are the engine's to supply.
        _ if language == Language::OpenCl => None,
        _ if name.starts_with("cudaLaunchDevice") || name.starts_with("__cudaCDP") => {
            Some((Feature::DynamicParallelism, "launching a kernel from a kernel".into()))
        }
        _ => Some((Feature::OtherFunctions, format!("the external function `{name}`"))),
    }
}

fn of_instruction(instruction: &Instruction) -> Option<(Feature, String)> {
    let is_unknown = |operand: &&Operand| matches!(operand, Operand::Special(_)) && operand.special().is_none();
    if let Some(register) = instruction.operands.iter().find(is_unknown) {
        return Some((Feature::Opaque, format!("the register `{register}`")));
    }
    let (feature, noun) = match instruction.op() {
        Op::Opaque(_) => (Feature::Opaque, "instruction"),
        Op::Texture => (Feature::Textures, "texture instruction"),
        Op::Matrix(_) | Op::GroupMatrix(_) => (Feature::WarpMatrices, "instruction"),
        Op::ClusterBarrier { .. } => (Feature::Clusters, "cluster barrier"),
        Op::Mbarrier(_) => (Feature::Mbarriers, "instruction"),
        Op::Barrier(barrier) if !barrier.waits || barrier.reduction.is_some() => {
            (Feature::PartialBarriers, "instruction")
        }
        Op::Warp(WarpOp::Sync | WarpOp::Shuffle(Shuffle::Index)) => return None,
        Op::Warp(_) => (Feature::WarpExchanges, "instruction"),
        _ => return None,
    };
    Some((feature, format!("the {noun} `{}`", instruction.spelling())))
}
