// OpenCL's image functions. An image argument points at a descriptor, and a sampler is its CLK_ bits.

using lanewise::Image;
using lanewise::Span;

// An array's layer is the coordinate after its last axis.
template <int AXES, bool IS_ARRAY, bool IS_DEPTH> struct Picture { const Image *image; };

#define PICTURE template <int AXES, bool IS_ARRAY, bool IS_DEPTH>
#define READS template <class T, int AXES, bool IS_ARRAY, bool IS_DEPTH, class C>
#define ANY_PICTURE Picture<AXES, IS_ARRAY, IS_DEPTH>

template <int AXIS, int AXES, bool IS_ARRAY, class C> INLINE Span span(const Image *image, uint sampler, C coordinates) {
    if constexpr (AXIS >= AXES + IS_ARRAY) return {};
    else {
        auto s = element(coordinates, AXIS);
        int size = image->size[AXIS];
        if constexpr (!is_float<decltype(s)>) return lanewise::at_index(s, size, AXIS < AXES ? sampler : lanewise::CLAMP_TO_EDGE);
        else if constexpr (AXIS < AXES) return lanewise::at_coordinate(s, size, sampler);
        else return lanewise::at_index(lanewise::to_int(s), size, lanewise::CLAMP_TO_EDGE);
    }
}

READS INLINE auto read_image(ANY_PICTURE picture, uint sampler, C at) {
    const Image *image = picture.image;
    lanewise::Texel texel = lanewise::sample(image, span<0, AXES, IS_ARRAY>(image, sampler, at),
        span<1, AXES, IS_ARRAY>(image, sampler, at), span<2, AXES, IS_ARRAY>(image, sampler, at));
    return build<IS_DEPTH ? 1 : 4>([&](int component) {
        return is_float<T> ? (T)lanewise::as_float(texel.bits[component]) : (T)texel.bits[component];
    });
}

READS INLINE auto read_image(ANY_PICTURE picture, C at) { return read_image<T>(picture, lanewise::ADDRESS_NONE, at); }

template <int AXES, bool IS_ARRAY, bool IS_DEPTH, class C, class V> INLINE void write_image(ANY_PICTURE picture, C at, V colour) {
    auto bits = [=](int component) {
        auto value = element(colour, component);
        return is_float<decltype(value)> ? lanewise::as_bits(value) : (uint)value;
    };
    auto index = [=](int axis) { return axis < AXES + IS_ARRAY ? element(at, axis) : 0; };
    lanewise::put(picture.image, index(0), index(1), index(2), {{bits(0), bits(1), bits(2), bits(3)}});
}

PICTURE INLINE int get_image_width(ANY_PICTURE picture) { return picture.image->size[0]; }
PICTURE INLINE int get_image_height(ANY_PICTURE picture) { return picture.image->size[1]; }
PICTURE INLINE int get_image_depth(ANY_PICTURE picture) { return picture.image->size[2]; }
PICTURE INLINE ulong get_image_array_size(ANY_PICTURE picture) { return picture.image->size[AXES]; }
PICTURE INLINE int get_image_channel_order(ANY_PICTURE picture) { return picture.image->order; }
PICTURE INLINE int get_image_channel_data_type(ANY_PICTURE picture) { return picture.image->type; }
PICTURE INLINE auto get_image_dim(ANY_PICTURE picture) {
    return build<AXES == 3 ? 4 : 2>([=](int axis) { return axis < AXES ? picture.image->size[axis] : 0; });
}
