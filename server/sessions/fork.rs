//! Runs a session's launch again as a new session, with edited sources, another launch, another device or a
//! value changed on the way.

use std::sync::Arc;

use lanewise_compile::Unit;
use lanewise_debugger::{BreakpointCount, WhatIf};
use lanewise_kernel::Compiled;
use lanewise_launch::{Launch, Spec, find_kernel};
use lanewise_program::Program;
use similar::DiffableStr;
use tokio::task::spawn_blocking;

use super::create::{Draft, Kept, Weighed, read_program};
use super::diff::stretches;
use super::{Asked, Breakpoint, Files, Maker, Watch};
use crate::device::{Choice, Device};
use crate::kernel::Ready;
use crate::problem::{Problem, Result};
use crate::store::{NewMark, SessionRow};

impl Maker {
    /// Files that are not in `edited` stay as they were.
    pub async fn fork(
        mut self,
        parent: &SessionRow,
        edited: Files,
        spec: Option<Spec>,
        changes: Vec<WhatIf>,
    ) -> Result<SessionRow> {
        if self.choice.engine.is_none() && self.choice.device.is_none() {
            self.choice = Choice::of_id(&parent.device);
        }
        self.visibility = self.visibility.or(Some(parent.visibility));
        let before = self.asking(parent).open().await?;
        let is_edited = !edited.is_empty() || spec.is_some();
        if is_edited && !changes.is_empty() {
            return Err(Problem::invalid(
                "a moment belongs to one program and launch, so `set` cannot go with `files` or `launch`",
            ));
        }
        let was_what_if = !before.plan.what_ifs().is_empty();
        let usual_name = match changes.first() {
            Some(change) => format!(
                "{:.100}, what if {:.40} = {:.40}",
                before.kernel_name(),
                change.expression,
                change.value_text()
            ),
            None if was_what_if && is_edited => before.kernel_name().to_owned(),
            None => parent.name.clone(),
        };
        self.name = self.name.or(Some(usual_name));
        let mut draft = match spec.map(Ok).or_else(|| parent.spec.as_deref().map(Spec::parse)).transpose()? {
            spec if !changes.is_empty() || was_what_if && !is_edited => {
                self.draft_what_if(parent, before.clone(), spec, changes).await?
            }
            Some(spec) => self.draft_as_written(parent, &before, edited, spec).await?,
            None => self.draft_as_captured(before.clone(), edited).await?,
        };
        let watches = self.app.store.all_marks::<Watch>(parent.id).await?;
        draft.kept.marks = watches.iter().map(|watch| (NewMark::copy_of(watch, self.owner.id), None)).collect();
        draft.kept.parent = Some(parent.id);
        let session = self.finish(draft).await?;
        self.carry_breakpoints(parent, &before.program, &session).await?;
        Ok(session)
    }

    fn asking(&self, session: &SessionRow) -> Asked {
        Asked { app: self.app.clone(), job: self.job.clone(), session: session.clone() }
    }

    async fn data_files(&self, parent: &SessionRow, spec: &Spec) -> Result<Files> {
        let blobs = self.app.store.blobs.clone();
        let mut wanted = self.app.store.data_files(parent.id).await?;
        wanted.retain(|(name, _)| spec.data_files().contains(&name.as_str()));
        spawn_blocking(move || wanted.into_iter().map(|(name, hash)| Ok((name, blobs.get(&hash)?))).collect()).await?
    }

    /// The same program and launch, under the parent's plan with more changes.
    async fn draft_what_if(
        &self,
        parent: &SessionRow,
        before: Arc<Ready>,
        spec: Option<Spec>,
        changes: Vec<WhatIf>,
    ) -> Result<Draft> {
        let plan = self.asking(parent).ask(move |debugger, recorder| debugger.what_if(recorder, &changes)).await?;
        let mut kept = Kept::default();
        if let Some(spec) = spec {
            kept.data_files = self.data_files(parent, &spec).await?;
            kept.spec = Some(spec.to_json());
        }
        let (compiled, device) = self.read_again(&before).await?;
        device.admit(&before.launch)?;
        Ok(Draft::new(compiled, device, kept, move |compiled, _| {
            Ready::new(&compiled.kernel_with(Arc::unwrap_or_clone(plan))?, Launch::clone(&before.launch))
        }))
    }

    async fn read_again(&self, before: &Ready) -> Result<(Weighed<Compiled>, Device)> {
        self.begin(format!("reading {}", before.kernel_name())).await?;
        let device = self.app.runner.choose(&self.choice, before.program.language).await?;
        let program = before.program.clone();
        Ok((spawn_blocking(move || read_program(&program)).await??, device))
    }

    async fn draft_as_written(
        &self,
        parent: &SessionRow,
        before: &Ready,
        edited: Files,
        mut spec: Spec,
    ) -> Result<Draft> {
        let mut unit = Unit::of(&before.program);
        unit.files.extend(self.data_files(parent, &spec).await?.into_iter().chain(edited));
        spec.source = spec.source.or(Some(unit.main));
        // A mangled name changes with the parameters' types, so it serves only where it tells overloads apart.
        let name = before.kernel_name();
        if spec.kernel.as_ref() == Some(&before.launch.kernel) && find_kernel(&before.symbols, Some(name)).is_ok() {
            spec.kernel = Some(name.to_owned());
        }
        self.draft(spec, unit.files).await
    }

    async fn draft_as_captured(&self, before: Arc<Ready>, edited: Files) -> Result<Draft> {
        let mut unit = Unit::of(&before.program);
        let (compiled, device) = if edited.is_empty() {
            self.read_again(&before).await?
        } else {
            unit.files.extend(edited);
            self.compile(unit.for_kernel(Some(before.kernel_name()))).await?
        };
        device.admit(&before.launch)?;
        Ok(Draft::new(compiled, device, Kept::default(), move |compiled, _| {
            Ready::planned(compiled, carried(&before, compiled)?)
        }))
    }

    async fn carry_breakpoints(&self, parent: &SessionRow, before: &Program, session: &SessionRow) -> Result<()> {
        let fork = self.asking(session);
        let after = fork.open().await?.program.clone();
        for mut saved in self.app.store.all_marks::<Breakpoint>(parent.id).await? {
            let count = &mut saved.body.count;
            let text = |program: &Program| program.files.iter().find(|file| file.name == count.file)?.text.clone();
            if let Some((old, new)) = text(before).zip(text(&after)) {
                count.line = moved_line(&old, &new, count.line);
            }
            let request = saved.body.request();
            saved.body = match fork.ask(move |debugger, recorder| debugger.count_breakpoint(recorder, &request)).await {
                Ok(count) => Breakpoint { count, ..saved.body },
                Err(problem) => {
                    let note = Some(format!("not counted after the edit: {problem}"));
                    let count = BreakpointCount {
                        threads: 0,
                        first: None,
                        blocks: Vec::new(),
                        n_blocks: 0,
                        note,
                        ..saved.body.count
                    };
                    Breakpoint { count, enabled: false }
                }
            };
            self.app.store.add_mark::<Breakpoint>(session.id, &NewMark::copy_of(&saved, self.owner.id)).await?;
        }
        Ok(())
    }
}

/// A captured launch is only bytes, so the kernel must still take the same types.
fn carried(before: &Ready, compiled: &Compiled) -> Result<Launch> {
    let same_symbol = compiled.symbols.kernel(&before.launch.kernel);
    let kernel = same_symbol.map_or_else(|| find_kernel(&compiled.symbols, Some(before.kernel_name())), Ok)?;
    let types = |kernel: &lanewise_symbols::Kernel| {
        kernel.parameters.iter().map(|parameter| (parameter.ty.to_string(), parameter.bytes)).collect::<Vec<_>>()
    };
    if before.symbols.kernel(&before.launch.kernel).map(types) != Some(types(kernel)) {
        return Err(Problem::invalid(
            "the kernel's parameters have changed, so the captured launch no longer fits\nhelp: capture it again",
        ));
    }
    if let Some(name) = before
        .launch
        .variables
        .keys()
        .find(|&name| compiled.module.variables.iter().all(|variable| variable.name != *name))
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
    let diff = stretches(&old.tokenize_lines(), &new.tokenize_lines(), std::time::Duration::from_secs(1));
    let Some(stretch) = diff.into_iter().find(|stretch| stretch.old.contains(&index)) else {
        return line;
    };
    let offset = (index - stretch.old.start).min(stretch.new.len().saturating_sub(1));
    (stretch.new.start + offset + 1) as u32
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_breakpoint_follows_its_line_through_an_edit() {
        let moved = [1, 2, 3, 4, 5].map(|line| super::moved_line("a\nb\nc\nd\ne\n", "new\na\nB\nc\ne\n", line));
        assert_eq!(moved, [2, 3, 4, 5, 5]);
        assert_eq!(super::moved_line("a\rb\r", "new\ra\rb\r", 2), 3);
    }
}
