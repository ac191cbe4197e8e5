//! The far side of the OpenCL layer: it remembers each program's source and each kernel's arguments.

mod copy;
mod loader;
mod queues;
mod source;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use anyhow::{Result, bail};

use self::copy::{Answers, Enqueued, SetArgument};
pub use self::loader::put_layered_loader_first;
use self::queues::Queues;
use self::source::Source;
use crate::supervise::Shared;
use crate::watch::PROGRAM_ENDED;
use crate::wire::Wire;

/// By the application's own handles.
#[derive(Default)]
struct Objects {
    programs: HashMap<u64, Source>,
    arguments: HashMap<u64, BTreeMap<u64, SetArgument>>,
    /// The sizes of shared virtual memory's allocations, by address.
    allocations: BTreeMap<u64, u64>,
    /// What the driver has said of objects, since one was last released.
    answers: Answers,
    /// Asking a device for its macros runs its compiler.
    targets: HashMap<String, Arc<lanewise_compile::Target>>,
}

pub fn serve(wire: Wire, shared: &Shared) -> Result<()> {
    let mut queues = Queues::new(shared);
    let outcome = listen(wire, shared, &mut queues);
    // On a processor, a kernel's fault is its process's crash.
    if !matches!(outcome, Ok(true)) && !shared.has_stopped() {
        queues.blame_unwaited(PROGRAM_ENDED);
    }
    outcome.map(drop)
}

/// Says whether the process left of its own accord.
fn listen(mut wire: Wire, shared: &Shared, queues: &mut Queues) -> Result<bool> {
    let (mut objects, mut has_exited) = (Objects::default(), false);
    // The driver may yet turn it down, which would be the next news.
    let mut latest = None;
    let mut latest_queue = 0;
    while let Some(call) = wire.call()? {
        let previous = latest.take();
        match (previous, call.as_str()) {
            (Some(ticket), "rejected") => shared.ledger().withdraw(ticket),
            (None, _) | (_, "waited") => {}
            (Some(ticket), _) => shared.settle(ticket),
        }
        match call.as_str() {
            "launch" => {
                let (name, [queue, n_unasked]) = (wire.text()?, wire.words()?);
                let ticket = shared.ledger().arrive(&name, || name.clone());
                latest = Some(ticket);
                latest_queue = queue;
                if n_unasked > 0 {
                    queues.add(queue, ticket, None);
                    continue;
                }
                let [kernel, axes, has_user_events] = wire.words()?;
                let (offset, global, local) = (wire.words()?, wire.words()?, wire.words()?);
                let (objects, wire, name, may_be_held_up) = (&mut objects, &mut wire, &name, has_user_events != 0);
                let (is_awaited, n_unasked) = queues.consider(
                    ticket,
                    &mut Enqueued {
                        shared,
                        objects,
                        wire,
                        name,
                        queue,
                        kernel,
                        axes,
                        offset,
                        global,
                        local,
                        may_be_held_up,
                    },
                );
                wire.done(&[is_awaited.into(), n_unasked])?;
            }
            "waited" => {
                let [queue, status] = wire.words()?;
                if let Some(ticket) = previous.filter(|_| status == 0 && queue == latest_queue) {
                    shared.ledger().note_finished(ticket);
                }
                queues.waited(queue, status as i32);
                previous.into_iter().for_each(|ticket| shared.settle(ticket));
            }
            "rejected" => wire.words().map(|[queue, _]| queues.withdraw(queue))?,
            "exit" => has_exited = true,
            news => objects.hear(news, &mut wire)?,
        }
    }
    Ok(has_exited)
}

impl Objects {
    fn hear(&mut self, news: &str, wire: &mut Wire) -> Result<()> {
        let handle = wire.word()?;
        match news {
            "source" => drop(self.programs.insert(handle, Source::new(wire.list(Wire::bytes)?.concat()))),
            "options" => {
                let (options, folder) = (wire.text()?, wire.path()?);
                let headers = wire.list(|wire| Ok((wire.text()?, wire.word()?)))?.into_iter();
                let headers =
                    headers.filter_map(|(name, it)| Some((name, self.programs.get(&it)?.text.clone()))).collect();
                self.programs.entry(handle).and_modify(|source| source.build(&options, folder, headers));
            }
            "link" => {
                let inputs: Option<Vec<&Source>> =
                    wire.list(Wire::word)?.iter().map(|it| self.programs.get(it)).collect();
                match inputs.map(|inputs| Source::linked(&inputs)) {
                    Some(linked) => self.programs.insert(handle, linked),
                    None => self.programs.remove(&handle),
                };
            }
            "argument" => {
                let ([index, bytes, is_shared], value) = (wire.words()?, wire.bytes()?);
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
