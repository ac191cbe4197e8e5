//! Merges two people's edits of one note. It never drops a word that either of them added.

use std::ops::Range;
use std::time::Duration;

use super::diff::stretches;

const DIFF_PATIENCE: Duration = Duration::from_millis(200);

/// Some words of the original, by their indices, and the text that takes their place.
struct Change {
    replaced: Range<usize>,
    text: String,
}

/// Every word and every character between words.
fn words(text: &str) -> Vec<&str> {
    let pieces = text.split_inclusive(char::is_whitespace).flat_map(|piece| {
        let (word, space) = piece.split_at(piece.trim_end().len());
        [word, space]
    });
    pieces.filter(|piece| !piece.is_empty()).collect()
}

fn changes(original: &[&str], edited: &str) -> Vec<Change> {
    let edited = words(edited);
    let changed = stretches(original, &edited, DIFF_PATIENCE).into_iter().filter(|stretch| stretch.is_changed);
    changed.map(|stretch| Change { replaced: stretch.old, text: edited[stretch.new].concat() }).collect()
}

/// Both texts for one place. Where one has the other already, the same typing was sent twice.
fn both(first: &str, second: &str) -> String {
    if first.starts_with(second) || first.ends_with(&format!("\n{}", second.trim_start())) {
        first.to_owned()
    } else if second.starts_with(first) {
        second.to_owned()
    } else if second.starts_with('\n') {
        format!("{first}{second}")
    } else if first.starts_with('\n') {
        format!("{second}{first}")
    } else {
        format!("{first}\n{}", second.trim_start())
    }
}

impl Change {
    fn collides_with(&self, later: &Self) -> bool {
        later.replaced.start < self.replaced.end || later.replaced == self.replaced
    }
}

/// `original` with the changes that made `kept` of it, and those that made `edited`.
pub fn merge_notes(original: &str, kept: &str, edited: &str) -> String {
    if kept == original || kept == edited {
        return edited.to_owned();
    }
    let original = words(original);
    let mut all: Vec<Change> = [kept, edited].iter().flat_map(|text| changes(&original, text)).collect();
    all.sort_by_key(|change| (change.replaced.start, change.replaced.end));
    all.dedup_by(|later, earlier| {
        let collides = earlier.collides_with(later);
        if collides {
            earlier.text = both(&earlier.text, &later.text);
            earlier.replaced.end = earlier.replaced.end.max(later.replaced.end);
        }
        collides
    });
    let mut merged = String::new();
    let mut next = 0;
    for change in all {
        merged += &original[next..change.replaced.start].concat();
        merged += &change.text;
        next = change.replaced.end;
    }
    merged + &original[next..].concat()
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::merge_notes;

    #[test]
    fn both_edits_last() {
        for (original, kept, edited, merged) in [
            ("", "lane 3 is NaN", "só no bloco 2", "lane 3 is NaN\nsó no bloco 2"),
            ("a race on tile", "a data race on tile", "a race on tile[33]", "a data race on tile[33]"),
            ("one two three", "one three", "one two three four", "one three four"),
            ("it is low", "it is high", "it is zero", "it is high\nzero"),
            ("lane 3", "lane 3\nblock 2", "lane 3 is NaN", "lane 3 is NaN\nblock 2"),
            ("block 2", "lane 3\nblock 2", "block 23", "lane 3\nblock 23"),
        ] {
            assert_eq!(merge_notes(original, kept, edited), merged);
        }
    }

    #[test]
    fn edits_of_two_lines_are_both_taken_exactly() {
        let mut random = StdRng::seed_from_u64(1);
        let mut line_of = |words: [&str; 3]| -> String {
            (0..random.random_range(1..8)).map(|_| words[random.random_range(0..3)]).collect()
        };
        for _ in 0..2000 {
            let [first, new_first] = [(); 2].map(|()| line_of(["a", "b", " "]));
            let [last, new_last] = [(); 2].map(|()| line_of(["x", "y", "\t"]));
            let note = |first: &str, last: &str| format!("{first}\n-\n{last}");
            let merged = merge_notes(&note(&first, &last), &note(&first, &new_last), &note(&new_first, &last));
            assert_eq!(merged, note(&new_first, &new_last), "from {first:?} and {last:?}");
        }
    }

    #[test]
    fn an_edit_that_is_sent_again_counts_once() {
        let merged = merge_notes("see", "see below", "see above");
        assert_eq!(merge_notes("see", "see lane", "see lane 3"), "see lane 3");
        assert_eq!(merged, "see below\nabove");
        assert_eq!(merge_notes("see", &merged, "see above"), merged);
    }
}
