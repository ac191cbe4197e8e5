//! printf's output as lines. A line may take several calls, and is never made of two threads' text.

use rustc_hash::FxHashMap;

use super::overview::{Output, PrintedText};
use crate::{Debugger, Error, Recorder};

impl Debugger {
    /// A page of the lines that have `search` in them, in any case. Each has the place of the call that began it.
    pub fn printed_lines(
        &self,
        recorder: &dyn Recorder,
        search: &str,
        start: usize,
        count: usize,
    ) -> Result<Output, Error> {
        let calls = self.output(recorder, 0, usize::MAX)?;
        let mut lines: Vec<PrintedText> = Vec::new();
        let mut unfinished = FxHashMap::default();
        for call in &calls.printed {
            let printer = (call.block, call.thread);
            for piece in call.text.split_inclusive('\n') {
                let index = unfinished.remove(&printer).unwrap_or_else(|| {
                    lines.push(PrintedText { text: String::new(), moment: call.moment.clone(), ..*call });
                    lines.len() - 1
                });
                lines[index].text += piece;
                if !piece.ends_with('\n') {
                    unfinished.insert(printer, index);
                }
            }
        }
        let search = search.to_lowercase();
        lines.retain(|line| line.text.to_lowercase().contains(&search));
        Ok(Output {
            total: lines.len(),
            lost: calls.lost,
            printed: lines.into_iter().skip(start).take(count).collect(),
        })
    }
}
