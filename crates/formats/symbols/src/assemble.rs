//! Assembles the PTX's debug sections into bytes. PTX has no addresses, so code labels and variables get made-up ones.

use lanewise_ptx::{Datum, Module, Pc, Statement};
use rustc_hash::FxHashMap;

/// Zero ends a location list, so code starts past it.
const CODE_BASE: u64 = 1 << 12;
const SYMBOL_BASE: u64 = 1 << 60;
const SYMBOL_SHIFT: u32 = 36;

pub struct Assembled {
    sections: FxHashMap<String, Vec<u8>>,
    symbols: Vec<String>,
}

fn labels(module: &Module) -> FxHashMap<&str, u64> {
    let mut labels = FxHashMap::default();
    for statement in module.functions.iter().flat_map(|function| function.statements()) {
        if let Statement::Label(pc, name) = statement {
            labels.insert(name.as_str(), CODE_BASE + u64::from(pc.0));
        }
    }
    for section in &module.sections {
        let mut offset = 0;
        labels.insert(&section.name, 0);
        for datum in &section.data {
            match datum {
                Datum::Label(name) => drop(labels.insert(name, offset)),
                Datum::Bytes(bytes) => offset += bytes.len() as u64,
                Datum::Reference { bytes, .. } => offset += u64::from(*bytes),
            }
        }
    }
    labels
}

impl Assembled {
    pub fn new(module: &Module) -> Self {
        let mut labels = labels(module);
        let mut assembled = Self { sections: FxHashMap::default(), symbols: Vec::new() };
        for section in &module.sections {
            let out = assembled.sections.entry(section.name.clone()).or_default();
            for datum in &section.data {
                match datum {
                    Datum::Label(_) => {}
                    Datum::Bytes(bytes) => out.extend(bytes),
                    Datum::Reference { bytes, symbol, offset, minus } => {
                        let minus = minus.as_deref().and_then(|name| labels.get(name)).copied().unwrap_or(0);
                        let value = *labels.entry(symbol).or_insert_with(|| {
                            assembled.symbols.push(symbol.clone());
                            SYMBOL_BASE + ((assembled.symbols.len() as u64 - 1) << SYMBOL_SHIFT)
                        });
                        out.extend(
                            &value.wrapping_add_signed(*offset).wrapping_sub(minus).to_le_bytes()[..(*bytes).into()],
                        );
                    }
                }
            }
        }
        assembled
    }

    pub fn section(&self, name: &str) -> &[u8] {
        self.sections.get(name).map_or(&[], Vec::as_slice)
    }

    /// The variable at an address, and the offset into it.
    pub fn symbol_at(&self, address: u64) -> Option<(&str, i64)> {
        let relative = address.checked_sub(SYMBOL_BASE)?;
        let name = self.symbols.get((relative >> SYMBOL_SHIFT) as usize)?;
        Some((name, (relative % (1 << SYMBOL_SHIFT)) as i64))
    }
}

pub fn pc_at(address: u64) -> Option<Pc> {
    address.checked_sub(CODE_BASE).and_then(|pc| pc.try_into().ok()).map(Pc)
}
