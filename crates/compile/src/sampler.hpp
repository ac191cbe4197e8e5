// Images and their samplers, as the OpenCL specification's section on addressing and filtering defines them.
// It is plain C++ that both clang and nvcc read, so OpenCL's images and CUDA's textures share it.
// The includer defines INLINE and OUTLINE, which qualify functions.

namespace lanewise {

// As the launch crate writes it. Pixels are packed, x fastest; an array's layers are its next axis.
struct Image {
    char *pixels;
    int size[3];
    unsigned order, type;
    int pixel_bytes;
    // A texture object's own sampler, for each axis.
    unsigned sampler[3];
};

enum : unsigned { R = 0x10B0, A, RG, RA, RGB, RGBA, BGRA, ARGB, INTENSITY, LUMINANCE, DEPTH = 0x10BD, ABGR = 0x10C3 };
enum : unsigned {
    SNORM_INT8 = 0x10D0, SNORM_INT16, UNORM_INT8, UNORM_INT16,
    SIGNED_INT8 = 0x10D7, SIGNED_INT16, SIGNED_INT32, UNSIGNED_INT8, UNSIGNED_INT16, UNSIGNED_INT32, HALF_FLOAT, FLOAT
};
enum : unsigned { NORMALIZED = 1, ADDRESSING = 0xe, LINEAR = 0x20 };
enum : unsigned { ADDRESS_NONE = 0, CLAMP_TO_EDGE = 2, CLAMP = 4, REPEAT = 6, MIRRORED_REPEAT = 8 };

// The bits of red, green, blue and alpha: floats, unless the image holds integers.
struct Texel { unsigned bits[4]; };

INLINE float as_float(unsigned bits) { float value; asm("mov.b32 %0, %1;" : "=f"(value) : "r"(bits)); return value; }
INLINE unsigned as_bits(float value) { unsigned bits; asm("mov.b32 %0, %1;" : "=r"(bits) : "f"(value)); return bits; }
INLINE float round_down(float x) { asm("cvt.rmi.f32.f32 %0, %0;" : "+f"(x)); return x; }
INLINE float round_even(float x) { asm("cvt.rni.f32.f32 %0, %0;" : "+f"(x)); return x; }
// Saturates, and turns NaN into zero.
INLINE int to_int(float x) { int whole; asm("cvt.rni.s32.f32 %0, %1;" : "=r"(whole) : "f"(x)); return whole; }
template <class T> INLINE T clamped(T x, T low, T high) { return x < low ? low : x > high ? high : x; }

// A digit for each of red, green, blue and alpha, from the right: the channel that holds it, or ABSENT.
enum : unsigned { ABSENT = 0xf };
INLINE unsigned channel_of(unsigned order, int component) {
    unsigned digits = order == R || order == DEPTH ? 0xfff0 : order == A ? 0x0fff : order == RG ? 0xff10
        : order == RA ? 0x1ff0 : order == BGRA ? 0x3012 : order == ARGB ? 0x0321 : order == ABGR ? 0x0123
        : order == INTENSITY ? 0x0000 : order == LUMINANCE ? 0xf000 : 0x3210;
    return digits >> 4 * component & 0xf;
}

OUTLINE unsigned load_channel(const char *pixel, unsigned channel, unsigned type) {
    if (type == FLOAT || type == SIGNED_INT32 || type == UNSIGNED_INT32) return ((const unsigned *)pixel)[channel];
    if (type == UNORM_INT8) return as_bits(((const unsigned char *)pixel)[channel] / 255.0f);
    if (type == UNORM_INT16) return as_bits(((const unsigned short *)pixel)[channel] / 65535.0f);
    if (type == SNORM_INT8) return as_bits(clamped(((const signed char *)pixel)[channel] / 127.0f, -1.0f, 1.0f));
    if (type == SNORM_INT16) return as_bits(clamped(((const short *)pixel)[channel] / 32767.0f, -1.0f, 1.0f));
    if (type == SIGNED_INT8) return ((const signed char *)pixel)[channel];
    if (type == SIGNED_INT16) return ((const short *)pixel)[channel];
    if (type == UNSIGNED_INT8) return ((const unsigned char *)pixel)[channel];
    unsigned short narrow = ((const unsigned short *)pixel)[channel];
    if (type == UNSIGNED_INT16) return narrow;
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(narrow));
    return as_bits(value);
}

INLINE int scaled(unsigned bits, int low, int high) { return clamped(to_int(as_float(bits) * high), low, high); }

OUTLINE void store_channel(char *pixel, unsigned channel, unsigned type, unsigned bits) {
    unsigned short *shorts = (unsigned short *)pixel;
    if (type == UNORM_INT8) pixel[channel] = scaled(bits, 0, 255);
    else if (type == SNORM_INT8) pixel[channel] = scaled(bits, -128, 127);
    else if (type == SIGNED_INT8) pixel[channel] = clamped((int)bits, -128, 127);
    else if (type == UNSIGNED_INT8) pixel[channel] = bits < 255 ? bits : 255;
    else if (type == UNORM_INT16) shorts[channel] = scaled(bits, 0, 65535);
    else if (type == SNORM_INT16) shorts[channel] = scaled(bits, -32768, 32767);
    else if (type == SIGNED_INT16) shorts[channel] = clamped((int)bits, -32768, 32767);
    else if (type == UNSIGNED_INT16) shorts[channel] = bits < 65535 ? bits : 65535;
    else if (type == HALF_FLOAT) asm("cvt.rn.f16.f32 %0, %1;" : "=h"(shorts[channel]) : "f"(as_float(bits)));
    else ((unsigned *)pixel)[channel] = bits;
}

INLINE bool is_inside(const Image *image, int x, int y, int z) {
    return (unsigned)x < image->size[0] && (unsigned)y < image->size[1] && (unsigned)z < image->size[2];
}

// A pixel outside the image is put just past the last, where the guards report it.
INLINE char *pixel_at(const Image *image, int x, int y, int z) {
    if (!is_inside(image, x, y, z)) x = 0, y = 0, z = image->size[2];
    return image->pixels + (((long)z * image->size[1] + y) * image->size[0] + x) * image->pixel_bytes;
}

OUTLINE Texel fetch(const Image *image, int x, int y, int z, bool has_border) {
    bool is_border = has_border && !is_inside(image, x, y, z);
    const char *pixel = pixel_at(image, x, y, z);
    unsigned type = image->type, one = type >= SIGNED_INT8 && type <= UNSIGNED_INT32 ? 1 : 0x3f800000;
    Texel texel;
#pragma unroll
    for (int component = 0; component < 4; ++component) {
        unsigned channel = channel_of(image->order, component), fallback = component == 3 ? one : 0;
        texel.bits[component] = channel == ABSENT ? fallback : is_border ? 0 : load_channel(pixel, channel, type);
    }
    return texel;
}

OUTLINE void put(const Image *image, int x, int y, int z, Texel texel) {
    char *pixel = pixel_at(image, x, y, z);
#pragma unroll
    for (int component = 0; component < 4; ++component) {
        unsigned channel = channel_of(image->order, component);
        bool repeats_red = component > 0 && channel == channel_of(image->order, 0);
        if (channel != ABSENT && !repeats_red) store_channel(pixel, channel, image->type, texel.bits[component]);
    }
}

// The one or two pixels that a coordinate falls on along one axis, and the second's share.
struct Span {
    int first, second;
    float share;
    bool has_border;
};

INLINE Span at_index(int index, int size, unsigned sampler) {
    unsigned addressing = sampler & ADDRESSING;
    if (addressing != ADDRESS_NONE && addressing != CLAMP) index = clamped(index, 0, size - 1);
    return {index, index, 0.0f, addressing == CLAMP};
}

INLINE Span at_coordinate(float s, int size, unsigned sampler) {
    unsigned addressing = sampler & ADDRESSING;
    if (sampler & NORMALIZED) {
        if (addressing == REPEAT) s -= round_down(s);
        if (addressing == MIRRORED_REPEAT) s -= 2.0f * round_even(0.5f * s), s = s < 0.0f ? -s : s;
        s *= size;
    }
    // Beyond this every coordinate means the same, and the sums below cannot overflow.
    s = clamped(s, -2.0f, size + 2.0f) - (sampler & LINEAR ? 0.5f : 0.0f);
    int first = to_int(round_down(s)), second = first + 1;
    float share = sampler & LINEAR ? s - round_down(s) : 0.0f;
    if (addressing == REPEAT && (sampler & NORMALIZED)) {
        return {(first + size) % size, (second + size) % size, share, false};
    }
    // A filter at the very edge has a neighbour outside, which is no fault of the kernel's.
    if (addressing == ADDRESS_NONE && (sampler & LINEAR) && s >= -0.5f && s <= size - 0.5f) sampler = CLAMP_TO_EDGE;
    return {at_index(first, size, sampler).first, at_index(second, size, sampler).first, share, addressing == CLAMP};
}

INLINE Texel sample(const Image *image, Span x, Span y, Span z) {
    bool has_border = x.has_border || y.has_border || z.has_border;
    int filtered = (x.share != 0.0f) | (y.share != 0.0f) << 1 | (z.share != 0.0f) << 2;
    if (!filtered) return fetch(image, x.first, y.first, z.first, has_border);
    float sums[4] = {};
    int corner = 0;
    // Visits each subset of the axes that have a second pixel.
    do {
        Texel texel = fetch(image, corner & 1 ? x.second : x.first, corner & 2 ? y.second : y.first,
                            corner & 4 ? z.second : z.first, has_border);
        float weight = (corner & 1 ? x.share : 1.0f - x.share) * (corner & 2 ? y.share : 1.0f - y.share) *
                       (corner & 4 ? z.share : 1.0f - z.share);
#pragma unroll
        for (int component = 0; component < 4; ++component) sums[component] += weight * as_float(texel.bits[component]);
        corner = (corner - filtered) & filtered;
    } while (corner != 0);
    return {{as_bits(sums[0]), as_bits(sums[1]), as_bits(sums[2]), as_bits(sums[3])}};
}

}  // namespace lanewise
