//! Each program's source and each kernel's arguments, as the layer tells of them.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use anyhow::{Result, bail};

use super::source::Source;
use crate::wire::Wire;

/// A `clGet…Info` call's place in the dispatch table, and what to ask it.
pub type Question = [u64; 2];
pub type Answers = HashMap<(u64, Question), u64>;

#[derive(Clone)]
pub struct SetArgument {
    pub bytes: u64,
    /// Empty for a null pointer.
    pub value: Vec<u8>,
    /// Whether the value is a pointer into shared virtual memory.
    pub is_shared: bool,
}

/// By the application's own handles.
#[derive(Default)]
pub struct Objects {
    pub programs: HashMap<u64, Source>,
    pub arguments: HashMap<u64, BTreeMap<u64, SetArgument>>,
    /// The sizes of shared virtual memory's allocations, by address.
    pub allocations: BTreeMap<u64, u64>,
    /// What the driver has said of objects, since one was last released.
    pub answers: Answers,
    /// Asking a device for its macros runs its compiler.
    pub targets: HashMap<String, Arc<lanewise_compile::Target>>,
}

impl Objects {
    pub fn hear(&mut self, news: &str, wire: &mut Wire) -> Result<()> {
        let handle = wire.word()?;
        match news {
            "source" => drop(self.programs.insert(handle, Source::new(wire.list(Wire::bytes)?.concat()))),
            "options" => {
                let options = wire.text()?;
                let folder = wire.path()?;
                let headers = wire.list(|wire| Ok((wire.text()?, wire.word()?)))?.into_iter();
                let headers = headers
                    .filter_map(|(name, program)| Some((name, self.programs.get(&program)?.text.clone())))
                    .collect();
                self.programs.entry(handle).and_modify(|source| source.build(&options, folder, headers));
            }
            "link" => {
                let inputs: Option<Vec<&Source>> =
                    wire.list(Wire::word)?.iter().map(|program| self.programs.get(program)).collect();
                match inputs.map(|inputs| Source::linked(&inputs)) {
                    Some(linked) => self.programs.insert(handle, linked),
                    None => self.programs.remove(&handle),
                };
            }
            "argument" => {
                let [index, bytes, is_shared] = wire.words()?;
                let value = wire.bytes()?;
                self.arguments
                    .entry(handle)
                    .or_default()
                    .insert(index, SetArgument { bytes, value, is_shared: is_shared != 0 });
            }
            "clone" => {
                drop(self.arguments.insert(handle, self.arguments.get(&wire.word()?).cloned().unwrap_or_default()))
            }
            "released" => wire.word().map(|_| self.answers.clear())?,
            "allocated" => drop(self.allocations.insert(handle, wire.word()?)),
            "freed" => wire.word().map(|_| self.allocations.remove(&handle)).map(drop)?,
            "opaque" => wire.word().map(|_| self.programs.remove(&handle)).map(drop)?,
            _ => bail!("the OpenCL layer made an unknown call, `{news}`"),
        }
        Ok(())
    }
}
