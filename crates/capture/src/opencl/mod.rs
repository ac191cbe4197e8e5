//! The far side of the OpenCL layer: it remembers each program's source and each kernel's arguments.

mod enqueued;
mod loader;
mod objects;
mod queues;
mod source;

use anyhow::Result;

use self::enqueued::Enqueued;
pub use self::loader::put_layered_loader_first;
use self::objects::Objects;
use self::queues::Queues;
use crate::shared::Shared;
use crate::watch::PROGRAM_ENDED;
use crate::wire::Wire;

pub fn serve(wire: Wire, shared: &Shared) -> Result<()> {
    shared.ledger().chronicle.misses_steps = true;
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
    let mut objects = Objects::default();
    let mut has_exited = false;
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
                let name = wire.text()?;
                let [queue, n_unasked] = wire.words()?;
                let ticket = shared.ledger().arrive(&name, || name.clone());
                latest = Some(ticket);
                latest_queue = queue;
                if n_unasked > 0 {
                    queues.add(queue, ticket, None);
                    continue;
                }
                let [kernel, axes, has_user_events] = wire.words()?;
                let mut enqueued = Enqueued {
                    shared,
                    objects: &mut objects,
                    name: &name,
                    queue,
                    kernel,
                    axes,
                    offset: wire.words()?,
                    global: wire.words()?,
                    local: wire.words()?,
                    may_be_held_up: has_user_events != 0,
                    wire: &mut wire,
                };
                let (is_awaited, n_unasked) = queues.consider(ticket, &mut enqueued);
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
