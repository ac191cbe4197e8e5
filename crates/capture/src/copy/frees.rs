//! The memory that a program has freed and not been given again, so that a use of it can be named.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use lanewise_launch::{Argument, Freed, Launch};

use super::gather::words;

const MAX_REMEMBERED: usize = 1 << 16;
/// A larger allocation is not searched for stale pointers. A use of one is then only out of bounds.
const MAX_SEARCHED_BYTES: usize = 1 << 20;

/// By first address. None overlaps another.
#[derive(Default)]
pub struct Frees(BTreeMap<u64, Freed>);

fn overlap(one: &Range<u64>, other: &Range<u64>) -> bool {
    one.start < other.end && other.start < one.end
}

impl Frees {
    pub fn add(&mut self, addresses: Range<u64>, by: &str) {
        self.forget(&addresses);
        if self.0.len() == MAX_REMEMBERED {
            self.0.pop_first();
        }
        self.0.insert(addresses.start, Freed { addresses, by: by.to_owned() });
    }

    /// For addresses that are in use again.
    pub fn forget(&mut self, addresses: &Range<u64>) {
        let earlier = self.0.range(..addresses.end).rev();
        let reused: Vec<u64> =
            earlier.take_while(|(_, freed)| overlap(&freed.addresses, addresses)).map(|(&at, _)| at).collect();
        reused.iter().for_each(|at| drop(self.0.remove(at)));
    }

    /// Gives a launch those that it holds a pointer into.
    pub fn add_to(&self, launch: &mut Launch) {
        let (Some((&lowest, _)), Some((_, highest))) = (self.0.first_key_value(), self.0.last_key_value()) else {
            return;
        };
        let arguments = launch.arguments.iter().filter_map(|argument| match argument {
            Argument::Bytes(bytes) => Some(bytes),
            Argument::Local { .. } => None,
        });
        let contents = launch.allocations.iter().map(|allocation| &allocation.bytes);
        let searched = arguments
            .chain(launch.variables.values())
            .chain(contents.filter(|bytes| bytes.len() <= MAX_SEARCHED_BYTES));
        let pointers =
            searched.flat_map(|bytes| words(bytes)).filter(|word| (lowest..highest.addresses.end).contains(word));
        let start_of = |pointer: u64| {
            let (&start, freed) = self.0.range(..=pointer).next_back()?;
            freed.addresses.contains(&pointer).then_some(start)
        };
        let starts: BTreeSet<u64> = pointers.filter_map(start_of).collect();
        let is_live =
            |freed: &Freed| launch.allocations.iter().any(|live| overlap(&live.addresses(), &freed.addresses));
        launch.freed = starts.iter().map(|start| self.0[start].clone()).filter(|freed| !is_live(freed)).collect();
    }
}

#[cfg(test)]
mod tests {
    use lanewise_launch::Dim3;

    use super::*;

    #[test]
    fn a_launch_gets_the_ranges_that_it_points_into_and_that_were_not_given_out_again() {
        let mut frees = Frees::default();
        [100..200, 200..300, 400..500, 600..700].into_iter().for_each(|addresses| frees.add(addresses, "cudaFree"));
        frees.forget(&(450..460));
        let mut launch = Launch::new("k", Dim3::ONE, Dim3::ONE);
        launch.arguments = [200u64, 299, 300, 400].map(|pointer| Argument::Bytes(pointer.to_le_bytes().into())).into();
        frees.add_to(&mut launch);
        assert_eq!(launch.freed, [Freed { addresses: 200..300, by: "cudaFree".into() }]);
    }
}
