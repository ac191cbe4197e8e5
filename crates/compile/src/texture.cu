// CUDA's texture objects, on the sampler that OpenCL's images use. A handle is the address of a descriptor.

namespace lanewise {

// As `texture.rs` numbers them.
enum : unsigned { AXES = 3, LAYERED = 4, WHOLE_COORDINATES = 8, GATHERS = 16, COMPONENT_SHIFT = 5, CUBE = 128 };
enum : unsigned { CLAMPS = 8, GIVES_ZERO = 16, BYTES_SHIFT = 8 };
// As `lanewise_capture`'s `textures.rs` places descriptors.
constexpr unsigned long long TEXTURES = 0x3c0000000000, SURFACES = 0x3c8000000000, DESCRIPTOR_STEP = 256;

// A program that was captured on a GPU holds the driver's handles, which are small numbers.
INLINE const Image *described(const Image *handle, unsigned long long descriptors) {
    unsigned long long number = (unsigned long long)handle;
    return number >> 32 ? handle : (const Image *)(descriptors + number * DESCRIPTOR_STEP);
}

INLINE Span texture_span(const Image *image, unsigned form, int axis, int layer, unsigned bits) {
    int axes = form & AXES, size = image->size[axis];
    // The hardware samples a line as a picture one pixel high, at its edge, where a filter takes in the border.
    if (form == 1 && axis == 1) return at_coordinate(0.0f, 1, image->sampler[1]);
    if (axis >= axes) return at_index(axis == axes && (form & LAYERED) ? layer : 0, size, CLAMP_TO_EDGE);
    // `tex1Dfetch` ignores the sampler, and gives zero outside.
    if (form & WHOLE_COORDINATES) return at_index(bits, size, CLAMP);
    Span span = at_coordinate(as_float(bits), size, image->sampler[axis] | (form & GATHERS ? LINEAR : 0));
    bool mirrors = (image->sampler[axis] & (ADDRESSING | NORMALIZED)) == (MIRRORED_REPEAT | NORMALIZED);
    if ((form & GATHERS) && mirrors && (to_int(round_down(as_float(bits))) & 1)) return {span.second, span.first, 0.0f, false};
    // The hardware's weights have eight bits of fraction.
    span.share = round_down(span.share * 256.0f + 0.5f) / 256.0f;
    return span;
}

// OpenCL gives a missing alpha as one, and CUDA as zero.
INLINE Texel as_cuda(const Image *image, Texel texel) {
    if (channel_of(image->order, 3) == ABSENT) texel.bits[3] = 0;
    return texel;
}

// A direction falls on the face of its largest component. Each cube is six layers, and a filter stops at a face's edge.
INLINE Texel on_cube(const Image *image, int cube, float x, float y, float z) {
    float m = fmaxf(fabsf(x), fmaxf(fabsf(y), fabsf(z)));
    int face = fabsf(z) == m ? 4 + (z < 0) : fabsf(y) == m ? 2 + (y < 0) : x < 0;
    float s = face == 0 ? -z : face == 1 ? z : face == 5 ? -x : x, t = face == 2 ? z : face == 3 ? -z : -y;
    Span spans[2];
#pragma unroll
    for (int axis = 0; axis < 2; ++axis) {
        unsigned sampler = (image->sampler[axis] & LINEAR) | NORMALIZED | CLAMP_TO_EDGE;
        spans[axis] = at_coordinate(((axis ? t : s) / m + 1.0f) / 2.0f, image->size[axis], sampler);
        spans[axis].share = round_down(spans[axis].share * 256.0f + 0.5f) / 256.0f;
    }
    int layer = 6 * clamped(cube, 0, image->size[2] / 6 - 1) + face;
    return as_cuda(image, sample(image, spans[0], spans[1], at_index(layer, image->size[2], CLAMP_TO_EDGE)));
}

// The address that a surface's access goes to, or zero where it is outside and is to do nothing. `x` counts bytes.
extern "C" __device__ char *__lanewise_surface(const Image *image, unsigned form, int layer, int x, int y, int z) {
    image = described(image, SURFACES);
    int bytes = form >> BYTES_SHIFT, last_x = image->size[0] * image->pixel_bytes - bytes;
    if (form & LAYERED) ((form & AXES) == 1 ? y : z) = layer;
    if (form & CLAMPS) x = clamped(x, 0, last_x), y = clamped(y, 0, image->size[1] - 1), z = clamped(z, 0, image->size[2] - 1);
    if (x >= 0 && x <= last_x && is_inside(image, 0, y, z)) return pixel_at(image, 0, y, z) + x;
    return form & GIVES_ZERO ? nullptr : pixel_at(image, -1, 0, 0);
}

extern "C" __device__ Texel __lanewise_texture(const Image *image, unsigned form, int layer, unsigned s, unsigned t, unsigned r) {
    image = described(image, TEXTURES);
    if (form & CUBE) return on_cube(image, layer, as_float(s), as_float(t), as_float(r));
    Span x = texture_span(image, form, 0, layer, s), y = texture_span(image, form, 1, layer, t);
    if (!(form & GATHERS)) return as_cuda(image, sample(image, x, y, texture_span(image, form, 2, layer, r)));
    Texel gathered;
#pragma unroll
    for (int corner = 0; corner < 4; ++corner) {
        // Anticlockwise from the lower left.
        int column = corner == 1 || corner == 2 ? x.second : x.first, row = corner < 2 ? y.second : y.first;
        Texel texel = as_cuda(image, fetch(image, column, row, 0, x.has_border || y.has_border));
        unsigned component = form >> COMPONENT_SHIFT;
        gathered.bits[corner] = component == 0 ? texel.bits[0] : component == 1 ? texel.bits[1]
            : component == 2 ? texel.bits[2] : texel.bits[3];
    }
    return gathered;
}

}  // namespace lanewise
