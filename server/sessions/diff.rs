//! How one list of words or lines became another.

use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

/// A run of the old list, and the run of the new one that stands in its place.
pub struct Stretch {
    pub is_changed: bool,
    pub old: Range<usize>,
    pub new: Range<usize>,
}

/// They cover both lists, in order. Past `patience`, they are coarser and still right.
pub fn stretches(old: &[&str], new: &[&str], patience: Duration) -> Vec<Stretch> {
    let steps = capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(Instant::now() + patience));
    // `similar` 2.7 moves insertions and deletions without updating their indices, so only lengths are used.
    let mut stretches: Vec<Stretch> = Vec::new();
    for step in steps {
        let (old_start, new_start) = stretches.last().map_or((0, 0), |last| (last.old.end, last.new.end));
        stretches.push(Stretch {
            is_changed: step.tag() != DiffTag::Equal,
            old: old_start..old_start + step.old_range().len(),
            new: new_start..new_start + step.new_range().len(),
        });
    }
    stretches
}
