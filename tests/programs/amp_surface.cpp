// Uses the parts of C++ AMP that real programs use most, and checks each result on the host.
#include <amp.h>
#include <amp_math.h>
#include <amp_short_vectors.h>
#include <tchar.h>

#include <iostream>
#include <numeric>

using namespace concurrency;
using namespace concurrency::graphics;
using std::vector;

static void expect(const char *what, bool holds) { std::cout << what << (holds ? " ok\n" : " WRONG\n"); }

int where() restrict(cpu) { return 1; }
int where() restrict(amp) { return 2; }

struct Scaled {
    array_view<int, 1> values;
    int factor;
    void operator()(index<1> at) const restrict(amp) { values[at] *= factor; }
};

template <typename T, int Tile> T total(array<T, 1> &values) {
    array<T, 1> sums(values.extent.template tile<Tile>().pad()[0] / Tile);
    parallel_for_each(values.extent.template tile<Tile>().pad(), [&values, &sums](tiled_index<Tile> at) restrict(amp) {
        tile_static T partial[Tile];
        const int seat = at.local[0];
        partial[seat] = values.extent.contains(at) ? values[at] : T();
        for (int gap = Tile / 2; gap > 0; gap /= 2) {
            at.barrier.wait_with_tile_static_memory_fence();
            if (seat < gap) partial[seat] += partial[seat + gap];
        }
        if (seat == 0) sums[at.tile] = partial[0];
    });
    vector<T> parts = sums;
    return std::accumulate(parts.begin(), parts.end(), T());
}

void views() {
    vector<int> cells(24);
    std::iota(cells.begin(), cells.end(), 0);
    array_view<int, 2> grid(4, 6, cells);
    array_view<int, 2> corner = grid.section(1, 2, 2, 3);
    array_view<const int, 1> top = grid[0];
    parallel_for_each(accelerator().default_view, corner.extent, [=](index<2> at) restrict(amp) {
        corner[at] = 100 * where() + top(at[1]) + grid[3][at[0]];
    });
    grid.synchronize_async().wait();
    expect("sections", cells[8] == 218 && cells[16] == 221 && cells[7] == 7 && where() == 1);

    array_view<int, 1> flat(cells);
    parallel_for_each(extent<1>(2), Scaled{flat.section(22, 2), -1});
    expect("functors", flat.view_as(extent<3>(2, 3, 4))(1, 2, 3) == -23 && flat.reinterpret_as<short>().extent[0] == 48);
}

void copies() {
    using namespace std;
    int source[] = {1, 2, 3, 4, 5, 6};
    concurrency::array<int, 2> first(2, 3, source, source + 6, accelerator().create_view());
    concurrency::array<int, 2> second(first.extent);
    array_view<int, 2> third(2, 3);
    vector<int> back(6);
    copy(first, second);
    copy_async(second, third).get();
    copy(third.section(concurrency::extent<2>(2, 1)), back.begin());
    copy(back.begin(), back.begin() + 2, second);
    expect("copies", back[1] == 4 && second(0, 1) == 4 && first(0, 1) == 2 && min(1, 2) == 1);
}

struct Scale {
    float by;
    Scale() restrict(cpu, amp) : by(0) {}
};

void arithmetic() {
    array_view<float, 1> out(4);
    array_view<unsigned, 1> counts(3);
    parallel_for_each(extent<2>(4, 4).tile<2, 4>(), [=](tiled_index<2, 4> at) restrict(amp) {
        tile_static float_4 shared[2];
        tile_static Scale scales[8];
        Scale &scale = scales[4 * at.local[0] + at.local[1]];
        scale.by = 2;
        float_4 colour;
        colour.zw = float_2(3, 4);
        colour.g += 2;
        if (at.local[1] == 0) shared[at.local[0]] = colour.wzyx * scale.by + 1.0f;
        at.barrier.wait();
        atomic_fetch_inc(&counts[0]);
        atomic_fetch_max(&counts[1], concurrency::direct3d::countbits(at.global[0] * 4 + at.global[1]));
        unsigned expected = 0;
        atomic_compare_exchange(&counts[2], &expected, 7u);
        all_memory_fence(at.barrier);
        if (at.global == index<2>(3, 3)) {
            out[0] = shared[0].x + shared[1].w + unorm(2.5f);
            out[1] = fast_math::sqrt(16) + fast_math::powf(2, 3) + max(at.tile_origin[0], 1.5f);
            out[2] = float(precise_math::atan2(1.0, 1.0) * 4);
            out[3] = concurrency::direct3d::clamp(5.0f, 0.0f, 2.0f) + at.tile_extent[1];
        }
    });
    expect("vectors", out[0] == 11);
    expect("math", out[1] == 14 && precise_math::fabs(out[2] - 3.1415927f) < 1e-6f && out[3] == 6);
    expect("atomics", counts[0] == 16 && counts[1] == 4 && counts[2] == 7);
}

int _tmain(int, _TCHAR *[]) {
    views();
    copies();
    arithmetic();
    vector<double> ones(100, 1.5);
    array<double, 1> values(100, ones.begin());
    expect("tiles", total<double, 32>(values) == 150);
    expect("accelerators", !accelerator::get_all()[0].description.empty() && accelerator(accelerator::cpu_accelerator).is_emulated);
    try {
        parallel_for_each(extent<1>(5).tile<2>(), [](tiled_index<2>) restrict(amp) {});
    } catch (const invalid_compute_domain &) {
        expect("domains", extent<1>(5).tile<2>().truncate()[0] == 4);
    }
}
