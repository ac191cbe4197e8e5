// Course code in C++ AMP: bodies under gravity in a class, a histogram in tiles, and a picture of packed colours.
#include <amp.h>
#include <amp_math.h>
#include <amp_short_vectors.h>

#include <limits>
#include <memory>

#include "check.h"

using namespace concurrency;
using namespace concurrency::graphics;

constexpr int BODIES = 16, TILE = 8, BINS = 4;
constexpr float EDGES[BINS - 1] = {0.25f, 0.5f, 0.75f};

struct Body {
    float_3 place, speed;
};

static __forceinline float length(const float_3 &v) restrict(amp) { return fast_math::sqrt(v.x * v.x + v.y * v.y + v.z * v.z); }

class Sky {
    std::unique_ptr<array<Body>> now, next;

public:
    explicit Sky(const std::vector<Body> &bodies)
        : now(new array<Body>(BODIES, bodies.begin())), next(new array<Body>(BODIES)) {}
    array_view<const Body> bodies() const { return *now; }

    void step(float time) {
        const array<Body> &before = *now;
        array<Body> &after = *next;
        parallel_for_each(before.extent.tile<TILE>(), [=, &before, &after](tiled_index<TILE> at) restrict(amp) {
            tile_static float_3 places[TILE];
            Body own = before[at];
            for (int first = 0; first < BODIES; first += TILE) {
                places[at.local[0]] = before[first + at.local[0]].place;
                at.barrier.wait();
                for (const float_3 &other : places) {
                    const float distance = length(other - own.place);
                    if (distance > 0) own.speed += (other - own.place) * (time / (distance * distance * distance));
                }
                at.barrier.wait();
            }
            after[at] = own;
        });
        std::swap(now, next);
    }
};

std::vector<unsigned> count_speeds(array_view<const Body> bodies) {
    std::vector<unsigned> counts(BINS);
    array_view<unsigned> bins(BINS, counts);
    parallel_for_each(bodies.extent.tile<TILE>(), [=](tiled_index<TILE> at) restrict(amp) {
        tile_static unsigned own[BINS];
        if (at.local[0] < BINS) own[at.local[0]] = 0;
        at.barrier.wait();
        int bin = 0;
        while (bin < BINS - 1 && length(bodies[at].speed) > EDGES[bin]) ++bin;
        atomic_fetch_inc(&own[bin]);
        at.barrier.wait();
        if (at.local[0] < BINS) atomic_fetch_add(&bins[at.local], own[at.local[0]]);
    });
    return counts;
}

template <class Shade> void paint(array_view<unsigned, 3> frames, Shade shade) {
    frames.discard_data();
    parallel_for_each(frames.extent, [=](index<3> at) restrict(amp) {
        const uint_4 bytes(float_4(shade(at[0], int_2(at[2], at[1]))) * 255);
        frames[at[0]](at[1], at[2]) = bytes.r | bytes.g << 8 | bytes.b << 16 | bytes.a << 24;
    });
}

int main() {
    std::vector<Body> start(BODIES);
    for (int at = 0; at < BODIES; ++at) start[at].place.x = at;
    Sky sky(start);
    for (int step = 0; step < 2; ++step) sky.step(0.25f);
    const float first = sky.bodies()[0].speed.x, last = sky.bodies()[BODIES - 1].speed.x;
    expect("the ends are pulled inwards", first > 0.79f && first < 0.80f && std::abs(first + last) < 1e-6f);
    expect("speeds", count_speeds(sky.bodies()) == std::vector<unsigned>{12, 2, 0, 2});

    array_view<unsigned, 3> frames(2, 3, 4);
    paint(frames, [](int frame, int_2 at) restrict(amp) { return frame ? unorm_4(at.x, -1, 0.2f, UNORM_MAX) : unorm_4(1.0f); });
    expect("colours", frames(0, 0, 0) == ~0u && frames(1, 2, 3) == 0xff3300ff);

    array_view<double> out(5);
    parallel_for_each(extent<1>(1), [=](index<1>) restrict(amp) {
        int sign;
        out[0] = precise_math::lgamma(-0.5, &sign) * sign;
        out[1] = precise_math::phi(precise_math::probit(0.25));
        out[2] = precise_math::tanpi(0.25f) + precise_math::scalb(1.0, 3.0);
        out[3] = std::min(std::numeric_limits<float>::max(), 2.5f);
        auto halve = [left = 2.0f]() mutable restrict(amp) { return left /= 2; };
        halve();
        out[4] = -norm(unorm(halve()));
    });
    expect("special functions", std::abs(out[0] + 1.2655121) < 1e-6 && std::abs(out[1] - 0.25) < 1e-12 && std::abs(out[2] - 9) < 1e-6);
    expect("limits and norms", out[3] == 2.5 && out[4] == -0.5);
}
