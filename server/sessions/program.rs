//! Carries a chain of origins on from a launch's input, into the earlier step of its program that wrote it.

use lanewise_debugger::{ChainLink, Earlier, Error, Inflow, Trail};
use lanewise_launch::{BufferUse, History, ProgramStep, StepWork};

use super::SessionRecorder;
use crate::store::SessionRow;

/// A command keeps the launches between two as well, if they are no more than these.
const MAX_KEPT_BETWEEN: u64 = 16;

pub struct Program {
    pub history: History,
    /// Those that the caller may open.
    pub sessions: Vec<SessionRow>,
}

/// What became of the search for an input's writer.
enum Found<'a> {
    Trail(&'a SessionRow, Trail),
    /// Why the chain ends.
    Note(String),
}

fn add_note(link: &mut ChainLink, note: String) {
    let notes = [link.origin.note.take(), Some(note)];
    link.origin.note = notes.into_iter().flatten().reduce(|first, then| format!("{first}; {then}"));
}

impl Program {
    fn n_earlier(&self, step: u64) -> Option<u64> {
        self.history.steps.iter().find_map(|known| match known.work {
            StepWork::Launch { n_earlier, .. } if known.number == step => Some(n_earlier),
            _ => None,
        })
    }

    fn command_keeping(&self, step: &ProgramStep, up_to: u64) -> String {
        let StepWork::Launch { kernel, launch, n_earlier } = &step.work else { return String::new() };
        let count = self.n_earlier(up_to).and_then(|last| last.checked_sub(*n_earlier));
        // Only where every launch is listed does a count over all kernels hold.
        let (flag, choice, n_skipped) = match count.filter(|&count| count < MAX_KEPT_BETWEEN && self.history.sees_all) {
            Some(count) => ("--launch-count", (count + 1).to_string(), n_earlier.to_string()),
            None => ("--kernel", kernel.clone(), launch.saturating_sub(1).to_string()),
        };
        let words = ["lanewise", "run", flag, &choice, "--launch-skip", &n_skipped].into_iter();
        shlex::try_join(words.chain(self.history.command.iter().map(String::as_str))).unwrap_or_default()
    }

    fn not_kept(&self, step: &ProgramStep, what_it_did: &str, symptom_step: u64) -> Found<'_> {
        if !matches!(step.work, StepWork::Launch { .. }) {
            return Found::Note(format!("{} {what_it_did}", step.title()));
        }
        let command = self.command_keeping(step, symptom_step);
        Found::Note(format!("{} {what_it_did}, and has no session here; `{command}` keeps it", step.title()))
    }

    fn writer<'a>(
        &'a self,
        recorder: &SessionRecorder,
        before: u64,
        mut inflow: Inflow,
        symptom_step: u64,
    ) -> Result<Option<Found<'a>>, Error> {
        let mut next = before;
        // The latest launch passed over that nothing is known of.
        let mut unseen = None;
        for step in self.history.steps.iter().rev().filter(|step| step.number < before) {
            if std::mem::replace(&mut next, step.number) - 1 != step.number {
                return Ok(Some(Found::Note("the steps before this are too many to have been listed".to_owned())));
            }
            let Some(uses) = &step.uses else {
                unseen = unseen.or(Some(step));
                continue;
            };
            let is_written = |used: &&BufferUse| used.may_have_written(inflow.address);
            let holds = uses.iter().any(|used| used.holds(inflow.address));
            let session = self.sessions.iter().find(|session| session.program_step == Some(step.number as i64));
            let note = match (&step.work, uses.iter().find(is_written), session) {
                _ if !holds => continue,
                (StepWork::Launch { .. }, _, Some(session)) => {
                    let earlier = recorder.beside(session.clone())?;
                    match earlier.debugger().follow_inflow(&earlier, &inflow)? {
                        Earlier::Untouched => continue,
                        Earlier::Wrote(mut trail) => {
                            let doubt = (unseen.is_some() || !self.history.sees_all)
                                .then_some(", unless something since wrote the same value");
                            if let Some(first) = trail.links.first_mut() {
                                add_note(first, format!("written in {}{}", step.title(), doubt.unwrap_or_default()));
                            }
                            return Ok(Some(Found::Trail(session, trail)));
                        }
                        Earlier::LeftOther => format!("it had another value after {}", step.title()),
                    }
                }
                (StepWork::Launch { .. }, Some(_), None) => {
                    return Ok(Some(self.not_kept(step, "changed this part of the buffer", symptom_step)));
                }
                (StepWork::Allocate, ..) if unseen.is_none() => {
                    format!("no step has written it since {}", step.title())
                }
                (StepWork::Allocate, ..) => String::new(),
                (_, None, _) => continue,
                (_, Some(used), _) if used.has_gaps => format!("it is among the rows of {}", step.title()),
                (_, Some(used), _) => match (uses.iter().find_map(|source| source.read), used.written) {
                    (Some([from, _]), Some([to, _])) => {
                        inflow.address = from.wrapping_add(inflow.address - to);
                        inflow.copied_by.get_or_insert_with(|| step.title());
                        continue;
                    }
                    _ if step.work == StepWork::Copy => format!("{} brought it from the host", step.title()),
                    _ => format!("{} wrote it", step.title()),
                },
            };
            let through =
                inflow.copied_by.map(|copy| format!("it came by {copy}, and before that ")).unwrap_or_default();
            return Ok(Some(match unseen {
                Some(unseen) => self.not_kept(unseen, "may have written it", symptom_step),
                None => Found::Note(through + &note),
            }));
        }
        Ok(unseen.map(|unseen| self.not_kept(unseen, "may have written it", symptom_step)))
    }

    /// Gives each link with its session's id.
    pub fn extend<'a>(
        &'a self,
        recorder: &SessionRecorder,
        mut session: &'a SessionRow,
        mut trail: Trail,
    ) -> Result<Vec<(i64, ChainLink)>, Error> {
        let step_of = |session: &SessionRow| session.program_step.unwrap_or_default() as u64;
        let symptom_step = step_of(session);
        let mut chain = Vec::new();
        loop {
            chain.extend(trail.links.into_iter().map(|link| (session.id, link)));
            let Some(inflow) = trail.inflow else { return Ok(chain) };
            match self.writer(recorder, step_of(session), inflow, symptom_step)? {
                Some(Found::Trail(earlier, rest)) => {
                    // The store takes the place of the link that only said that the value was there.
                    chain.pop();
                    session = earlier;
                    trail = rest;
                }
                Some(Found::Note(note)) => {
                    chain.last_mut().into_iter().for_each(|(_, link)| add_note(link, note.clone()));
                    return Ok(chain);
                }
                None => return Ok(chain),
            }
        }
    }
}
