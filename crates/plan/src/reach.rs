//! Which functions and variables a kernel can reach.

use lanewise_ptx::op::{Control, Op};
use lanewise_ptx::{Function, Initializer, Module, Operand, Space, Variable};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::FunctionId;

pub struct Reach<'a> {
    /// Those with bodies, the entry first.
    pub functions: Vec<&'a Function>,
    pub ids: FxHashMap<&'a str, FunctionId>,
    pub address_taken: FxHashSet<&'a str>,
    pub externals: Vec<String>,
    used_symbols: FxHashSet<&'a str>,
}

fn initializer_symbol(initializer: &Initializer) -> Option<&str> {
    match initializer {
        Initializer::Address { symbol, .. } => Some(symbol),
        Initializer::Bits(_) => None,
    }
}

impl<'a> Reach<'a> {
    pub fn from(module: &'a Module, entry: &'a Function) -> Self {
        let callable = module.functions.iter().filter(|function| !function.is_entry);
        let by_name: FxHashMap<&str, &Function> = callable.map(|function| (function.name.as_str(), function)).collect();
        let mut reach = Self {
            functions: vec![entry],
            ids: FxHashMap::default(),
            address_taken: FxHashSet::default(),
            externals: Vec::new(),
            used_symbols: FxHashSet::default(),
        };
        let mut next = 0;
        let mut has_indirect_call = false;
        while let Some(function) = reach.functions.get(next).copied() {
            next += 1;
            let mut named = Vec::new();
            for (_, instruction) in function.instructions() {
                let is_call = instruction.op() == Op::Control(Control::Call);
                for operand in &instruction.operands {
                    operand.visit(&mut |leaf| named.extend(leaf.symbol().map(|name| (name, !is_call))));
                }
                let is_indirect = is_call && matches!(instruction.sources().first(), Some(Operand::Register(_)));
                // A pointer may have come from any table of functions or any earlier kernel, so the first such call
                // brings in every function whose address is taken.
                if is_indirect && !std::mem::replace(&mut has_indirect_call, true) {
                    let initializers = module.variables.iter().flat_map(|variable| &variable.initial);
                    named.extend(initializers.filter_map(initializer_symbol).map(|name| (name, true)));
                    let all = module.functions.iter().flat_map(Function::instructions);
                    let moved = all
                        .filter(|(_, instruction)| instruction.op().is_move())
                        .flat_map(|(_, instruction)| &instruction.operands);
                    let functions = moved.filter_map(Operand::symbol).filter(|name| by_name.contains_key(name));
                    named.extend(functions.map(|name| (name, true)));
                }
            }
            for (name, takes_address) in named {
                let is_new = reach.used_symbols.insert(name);
                match by_name.get(name) {
                    Some(callee) if callee.body.is_some() => {
                        reach.address_taken.extend(takes_address.then_some(name));
                        if is_new {
                            reach.ids.insert(name, FunctionId(reach.functions.len() as u32));
                            reach.functions.push(callee);
                        }
                    }
                    Some(_) if is_new => reach.externals.push(name.to_owned()),
                    _ => {}
                }
            }
        }
        reach
    }

    /// An initializer that names a function which the kernel cannot call becomes null.
    pub fn variables(&self, module: &Module) -> Vec<Variable> {
        let is_absent = |name: &str| !self.address_taken.contains(name) && module.function(name).is_some();
        let in_functions = module.functions.iter().flat_map(|function| &function.variables);
        let is_kept = |variable: &&Variable| match variable.space {
            Space::Global | Space::Const => true,
            Space::Shared => self.used_symbols.contains(variable.name.as_str()),
            Space::Local | Space::Param | Space::Generic => false,
        };
        let mut variables: Vec<Variable> =
            module.variables.iter().chain(in_functions).filter(is_kept).cloned().collect();
        for initializer in variables.iter_mut().flat_map(|variable| &mut variable.initial) {
            if initializer_symbol(initializer).is_some_and(is_absent) {
                *initializer = Initializer::Bits(0);
            }
        }
        variables
    }
}
