//! Which lane holds which element of a matrix. PTX specifies this for `mma`; for `wmma` it is what sm_80 and sm_90 do.
//!
//! Fragments are made of tiles of eight lines. Each group of four lanes holds one line, a few elements in each lane.

use super::{Element, Fragment, Role, Shape};

#[derive(Clone, Copy, Debug)]
pub struct Layout(pub Fragment);

/// One of a lane's elements, and its row and column.
#[derive(Clone, Copy, Debug)]
pub struct LanePlace {
    pub lane: u32,
    pub index: u32,
    pub position: (u32, u32),
}

impl Layout {
    /// `None` for a shape that is not made of such tiles.
    pub fn of(fragment: Fragment) -> Option<Self> {
        let (Shape { m, n, k }, layout) = (fragment.shape, Self(fragment));
        let is_tiled = [m, n, k].iter().all(|size| size.is_power_of_two()) && m.min(n) >= 8 && m.max(n) <= 32;
        (is_tiled && (fragment.role == Role::Accumulator || k >= 4 * layout.run())).then_some(layout)
    }

    /// How many elements each lane holds. A `wmma` fragment of halves repeats them until it has 16.
    #[expect(clippy::len_without_is_empty, reason = "no fragment is empty")]
    pub fn len(self) -> u32 {
        self.0.size().0 * self.0.size().1 / 32
    }

    pub fn element(self) -> Element {
        self.0.element
    }

    pub fn places(self) -> impl Iterator<Item = LanePlace> {
        let place = move |lane, index| LanePlace { lane, index, position: self.position(lane, index) };
        (0..32).flat_map(move |lane| (0..self.len()).map(move |index| place(lane, index)))
    }

    /// How many neighbouring elements a lane holds of one tile.
    fn run(self) -> u32 {
        if self.0.role == Role::Accumulator { 2 } else { (32 / self.0.element.bits()).max(1) }
    }

    /// The row and column of a lane's element.
    pub fn position(self, lane: u32, index: u32) -> (u32, u32) {
        let (Shape { m, n, k }, run, index) = (self.0.shape, self.run(), index % self.len());
        // The hardware multiplies 16 lines by 8, so it takes a product of 8 by 32 transposed.
        let is_transposed = m < n;
        let (lines, length) = match self.0.role {
            Role::A => (m, k),
            Role::B => (n, k),
            Role::Accumulator => (m.max(n), m.min(n)),
        };
        let is_tall = self.0.role == Role::Accumulator || (self.0.role == Role::A) != is_transposed;
        let (tile, stacked, across) = (index / run, if is_tall { (lines / 8).min(2) } else { 1 }, length / (4 * run));
        let line = lane / 4 + 8 * (tile % stacked + tile / (stacked * across) * stacked);
        let along = index % run + run * (lane % 4 + 4 * (tile / stacked % across));
        if self.0.role == Role::B || self.0.role == Role::Accumulator && is_transposed {
            (along, line)
        } else {
            (line, along)
        }
    }
}
