//! Which lane holds which element of a matrix. PTX specifies this for `mma`; for `wmma` it is what sm_80 and sm_90 do.
//!
//! Fragments are made of tiles of eight lines. Each group of four lanes holds one line, a few elements in each lane.

use super::{Element, Fragment, Role, Shape};

const CHUNK_BITS: u32 = 128;

#[derive(Clone, Copy, Debug)]
pub struct Layout(pub Fragment, Order);

#[derive(Clone, Copy, Debug)]
enum Order {
    Tiles,
    /// A factor that a `wgmma` reads from shared memory, as a plan loads it for one warp. Lane `l` holds the 16-byte
    /// chunks `l`, `l + 32` and so on. Chunk `c` is half of line `c / 2`, unless the factor is transposed. Then it is
    /// eight lines from `c / 16 * 8`, at `k = c % 16`. Lanes past the last chunk repeat it.
    Chunks {
        is_transposed: bool,
    },
    /// A warp's 16 rows of a `wgmma`'s accumulator: tiles of eight columns, side by side, each as `mma` has it.
    Band,
}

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
        let (Shape { m, n, k }, layout) = (fragment.shape, Self(fragment, Order::Tiles));
        let is_tiled = [m, n, k].iter().all(|size| size.is_power_of_two()) && m.min(n) >= 8 && m.max(n) <= 32;
        (is_tiled && (fragment.role == Role::Accumulator || k >= 4 * layout.run())).then_some(layout)
    }

    pub fn in_chunks(fragment: Fragment, is_transposed: bool) -> Option<Self> {
        let bits = fragment.element.bits();
        let fits = fragment.shape.k * bits == 2 * CHUNK_BITS && (bits == 16 || !is_transposed);
        fits.then_some(Self(fragment, Order::Chunks { is_transposed }))
    }

    pub fn in_band(fragment: Fragment) -> Option<Self> {
        fragment.shape.n.is_multiple_of(8).then_some(Self(fragment, Order::Band))
    }

    fn n_elements(self) -> u32 {
        self.0.size().0 * self.0.size().1
    }

    fn per_chunk(self) -> u32 {
        CHUNK_BITS / self.0.element.bits()
    }

    fn chunk_of(self, lane: u32, index: u32) -> u32 {
        index / self.per_chunk() * 32 + lane
    }

    /// How many elements each lane holds. A `wmma` fragment of halves repeats them until it has 16.
    #[expect(clippy::len_without_is_empty, reason = "no fragment is empty")]
    pub fn len(self) -> u32 {
        match self.1 {
            Order::Chunks { .. } => self.n_elements().div_ceil(32).next_multiple_of(self.per_chunk()),
            Order::Tiles | Order::Band => self.n_elements() / 32,
        }
    }

    pub fn element(self) -> Element {
        self.0.element
    }

    pub fn places(self) -> impl Iterator<Item = LanePlace> {
        let place = move |lane, index| LanePlace { lane, index, position: self.position(lane, index) };
        let is_repeat = move |place: &LanePlace| {
            matches!(self.1, Order::Chunks { .. })
                && self.chunk_of(place.lane, place.index) * self.per_chunk() >= self.n_elements()
        };
        (0..32)
            .flat_map(move |lane| (0..self.len()).map(move |index| place(lane, index)))
            .filter(move |place| !is_repeat(place))
    }

    /// How many neighbouring elements a lane holds of one tile.
    fn run(self) -> u32 {
        if self.0.role == Role::Accumulator { 2 } else { (32 / self.0.element.bits()).max(1) }
    }

    /// The row and column of a lane's element.
    pub fn position(self, lane: u32, index: u32) -> (u32, u32) {
        match self.1 {
            Order::Tiles => self.position_in_tiles(lane, index),
            Order::Chunks { is_transposed } => self.position_in_chunks(lane, index, is_transposed),
            Order::Band => (lane / 4 + index / 2 % 2 * 8, index / 4 * 8 + lane % 4 * 2 + index % 2),
        }
    }

    fn position_in_chunks(self, lane: u32, index: u32, is_transposed: bool) -> (u32, u32) {
        let per_chunk = self.per_chunk();
        let chunk = self.chunk_of(lane, index).min(self.n_elements() / per_chunk - 1);
        let within = index % per_chunk;
        let k = self.0.shape.k;
        let (line, along) = match is_transposed {
            true => (chunk / k * per_chunk + within, chunk % k),
            false => (chunk / 2, chunk % 2 * per_chunk + within),
        };
        if self.0.role == Role::B { (along, line) } else { (line, along) }
    }

    fn position_in_tiles(self, lane: u32, index: u32) -> (u32, u32) {
        let (Shape { m, n, k }, run, index) = (self.0.shape, self.run(), index % self.len());
        // The hardware multiplies 16 lines by 8, so it takes a product of 8 by 32 transposed.
        let is_transposed = m < n;
        let (lines, length) = match self.0.role {
            Role::A => (m, k),
            Role::B => (n, k),
            Role::Accumulator => (m.max(n), m.min(n)),
        };
        let is_tall = self.0.role == Role::Accumulator || (self.0.role == Role::A) != is_transposed;
        let tile = index / run;
        let stacked = if is_tall { (lines / 8).min(2) } else { 1 };
        let across = length / (4 * run);
        let line = lane / 4 + 8 * (tile % stacked + tile / (stacked * across) * stacked);
        let along = index % run + run * (lane % 4 + 4 * (tile / stacked % across));
        if self.0.role == Role::B || self.0.role == Role::Accumulator && is_transposed {
            (along, line)
        } else {
            (line, along)
        }
    }
}
