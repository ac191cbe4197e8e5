//! The probes of a [`lanewise_trace::Survey`].

use lanewise_plan::{Access, Runnable};
use lanewise_ptx::Space;
use lanewise_trace::{Cell, Job, Owner, Shadow, Touching};

use super::Context;
use super::function::Writer;
use crate::memory::Memory;

pub fn shadow(job: Job, untraced: &Runnable, memory: &Memory) -> Option<Shadow> {
    let regions = memory.layout.regions.iter().filter(|region| region.space == Space::Global);
    let variables: Vec<_> = regions
        .filter_map(|region| match &region.owner {
            Owner::Variable(name) => Some((name.as_str(), region.addresses.clone())),
            _ => None,
        })
        .collect();
    Shadow::of(job, untraced.routines().flat_map(|(_, routine)| routine.actions()), &variables)
}

impl Context<'_> {
    pub(super) fn signs(&self) -> bool {
        self.shadow.is_some() && (self.waits || self.memory.shared_bytes > 0)
    }

    pub(super) fn survey_runtime(&self) -> String {
        let grain = self.shadow.as_ref().map_or(1, |shadow| shadow.grain);
        let buffers = self.shadow.iter().flat_map(|shadow| &shadow.buffers).map(|buffer| {
            let start = buffer.addresses.start;
            format!("{{{start:#x}ul, {}ul, {}ul}}, ", buffer.addresses.end - start, buffer.first_cell * grain)
        });
        format!(
            "#define WATCHED {}\n#define GRAIN {grain}ul\n#define CELL_FLAG {}u\n#define KIND_SHIFT {}\n#define WRITES {}u\n{}",
            buffers.collect::<String>(),
            Cell::FLAG,
            Cell::KIND_SHIFT,
            Touching::Write as u32,
            include_str!("survey.cl"),
        )
    }
}

impl Writer<'_> {
    /// For a work-item that is about to wait. A shuffle's source counts too.
    pub fn survey_sync(&mut self, is_shuffle: bool) {
        if self.context.signs() {
            self.line(format!("sign_sync(s, {}, {});", self.key(), if is_shuffle { "s->lane" } else { "0" }));
        }
    }

    /// Inside an access's block. `start` is that of the region which it must stay in, with its space, where that is known.
    pub fn survey_access(&mut self, access: &Access, start: Option<(Space, u64)>) {
        let Some(shadow) = &self.context.shadow else { return };
        let space = start.map_or(access.space, |(space, _)| space);
        if self.context.signs() && matches!(space, Space::Shared | Space::Generic) {
            self.line(format!("if (found.array == SHARED) s->doings = folded(s->doings, {}, found.at);", self.key()));
        }
        let may_be_watched = start.map_or(!shadow.buffers.is_empty(), |(_, start)| shadow.watches(start));
        if matches!(space, Space::Global | Space::Generic) && may_be_watched {
            let kind = Touching::of(access) as u32;
            self.line(format!(
                "if (found.array == GLOBAL) touch(s->control, s->thread, address, {}, {kind});",
                access.bytes
            ));
        }
    }
}
