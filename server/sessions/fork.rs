//! Runs a session's launch again as a new session, with edited sources, another launch or another device.

use lanewise_compile::Unit;
use lanewise_debugger::BreakpointCount;
use lanewise_kernel::Compiled;
use lanewise_launch::{Launch, Spec, find_kernel};
use lanewise_program::Program;
use similar::{DiffTag, TextDiff};
use tokio::task::spawn_blocking;

use super::create::Draft;
use super::transfer::bodies;
use super::{Breakpoint, Files, Maker, Watch, ask, open};
use crate::device::Choice;
use crate::kernel::Ready;
use crate::problem::{Problem, Result};
use crate::store::SessionRow;

impl Maker {
    /// Files that are not in `edited` stay as they were.
    pub async fn fork(mut self, parent: &SessionRow, edited: Files, spec: Option<Spec>) -> Result<SessionRow> {
        if self.choice.engine.is_none() && self.choice.device.is_none() {
            self.choice = Choice::of_id(&parent.device);
        }
        self.name = self.name.or(Some(parent.name.clone()));
        self.visibility = self.visibility.or(Some(parent.visibility));
        let (store, before) = (&self.app.store, open(&self.app, parent).await?);
        let (mut unit, is_edited) = (Unit::of(&before.program), !edited.is_empty());

        let draft = match spec.map(Ok).or_else(|| parent.spec.as_deref().map(Spec::parse)).transpose()? {
            Some(mut spec) => {
                let (blobs, names) = (store.blobs.clone(), store.data_files(parent.id).await?);
                let wanted: Vec<_> =
                    names.into_iter().filter(|(name, _)| spec.data_files().contains(&name.as_str())).collect();
                let read = move || {
                    wanted.into_iter().map(|(name, hash)| Ok((name, blobs.get(&hash)?))).collect::<Result<Files>>()
                };
                unit.files.extend(spawn_blocking(read).await??.into_iter().chain(edited));
                spec.source = spec.source.or(Some(unit.main));
                self.draft(spec, unit.files).await?
            }
            None => {
                unit.files.extend(edited);
                let (compiled, device) = if is_edited {
                    self.compile(unit.for_kernel(Some(before.kernel_name()))).await?
                } else {
                    self.begin(format!("reading {}", unit.main)).await?;
                    let program = Program::clone(&before.program);
                    (
                        spawn_blocking(|| Compiled::read(program)).await??,
                        self.app.runner.choose(&self.choice, unit.language).await?,
                    )
                };
                let before = before.clone();
                Draft::new(
                    spawn_blocking(move || Ready::planned(&compiled, carried(&before, &compiled)?)).await??,
                    device,
                )
            }
        };
        let (after, marks) =
            (draft.ready.program.clone(), bodies(store.all_marks::<Watch>(parent.id).await?).collect());
        let session = self.finish(Draft { parent: Some(parent.id), marks, ..draft }).await?;

        for mut breakpoint in store.all_marks::<Breakpoint>(parent.id).await? {
            let text =
                |program: &Program| program.files.iter().find(|file| file.name == breakpoint.count.file)?.text.clone();
            if let Some((old, new)) = text(&before.program).zip(text(&after)) {
                breakpoint.count.line = moved_line(&old, &new, breakpoint.count.line);
            }
            let request = breakpoint.request();
            let counted = ask(&self.app, &self.job, &session, move |debugger, recorder| {
                debugger.count_breakpoint(recorder, &request)
            });
            let breakpoint = match counted.await {
                Ok(count) => Breakpoint { count, ..breakpoint },
                Err(problem) => {
                    let (note, blocks) = (Some(format!("not counted after the edit: {problem}")), Vec::new());
                    let count =
                        BreakpointCount { threads: 0, first: None, blocks, n_blocks: 0, note, ..breakpoint.count };
                    Breakpoint { count, enabled: false }
                }
            };
            store.add_mark(session.id, self.owner.id, &breakpoint).await?;
        }
        Ok(session)
    }
}

/// A captured launch is only bytes, so the kernel must still take the same types.
fn carried(before: &Ready, compiled: &Compiled) -> Result<Launch> {
    let same_symbol = compiled.symbols.kernel(&before.launch.kernel);
    let kernel = same_symbol.map_or_else(|| find_kernel(&compiled.symbols, Some(before.kernel_name())), Ok)?;
    let types = |kernel: &lanewise_symbols::Kernel| {
        kernel.parameters.iter().map(|it| (it.ty.to_string(), it.bytes)).collect::<Vec<_>>()
    };
    if before.symbols.kernel(&before.launch.kernel).map(types) != Some(types(kernel)) {
        return Err(Problem::invalid(
            "the kernel's parameters have changed, so the captured launch no longer fits\nhelp: capture it again",
        ));
    }
    if let Some(name) =
        before.launch.variables.keys().find(|&name| compiled.module.variables.iter().all(|it| it.name != *name))
    {
        return Err(Problem::invalid(format!(
            "the captured launch sets the variable `{name}`, which the program no longer has"
        )));
    }
    Ok(Launch { kernel: kernel.symbol.clone(), ..Launch::clone(&before.launch) })
}

/// Where a line is after an edit. One that was deleted gives way to the next.
fn moved_line(old: &str, new: &str, line: u32) -> u32 {
    let index = line.saturating_sub(1) as usize;
    let diff = TextDiff::configure().timeout(std::time::Duration::from_secs(1)).diff_lines(old, new);
    let Some((tag, from, to)) =
        diff.ops().iter().map(|op| op.as_tag_tuple()).find(|(_, from, _)| from.contains(&index))
    else {
        return line;
    };
    let offset = if tag == DiffTag::Delete { 0 } else { (index - from.start).min(to.len() - 1) };
    (to.start + offset + 1) as u32
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_breakpoint_follows_its_line_through_an_edit() {
        let moved = [1, 2, 3, 4, 5].map(|line| super::moved_line("a\nb\nc\nd\ne\n", "new\na\nB\nc\ne\n", line));
        assert_eq!(moved, [2, 3, 4, 5, 5]);
    }
}
