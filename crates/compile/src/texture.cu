// CUDA's texture objects, on the sampler that OpenCL's images use. A handle is the address of a descriptor.

namespace lanewise {

// As `texture.rs` numbers them.
enum : unsigned { AXES = 3, LAYERED = 4, WHOLE_COORDINATES = 8, GATHERS = 16, COMPONENT_SHIFT = 5 };
// As `lanewise_capture`'s `textures.rs` places descriptors.
constexpr unsigned long long DESCRIPTORS = 0x3c0000000000, DESCRIPTOR_STEP = 256;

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

extern "C" __device__ Texel __lanewise_texture(const Image *image, unsigned form, int layer, unsigned s, unsigned t, unsigned r) {
    // A program that was captured on a GPU holds the driver's handles, which are small numbers.
    if ((unsigned long long)image >> 32 == 0) image = (const Image *)(DESCRIPTORS + (unsigned long long)image * DESCRIPTOR_STEP);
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
