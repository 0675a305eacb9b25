/* Vector types and primitives: the only C, and all knowledge of instruction sets.
 *
 * vf holds LANES floats, vi LANES int32s, vd HALF doubles, and vm one truth value for each lane.
 * Arithmetic uses the compiler's operators. Everything has a portable form; an instruction set
 * overrides it where it can do better. The result of min and max on NaN is unspecified.
 */
#ifndef KMEANSPP_SIMD_H
#define KMEANSPP_SIMD_H

#include <fenv.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

#if defined(LANES) /* a portable build of a given width, for tests */
#define INTEGER_TILES 1
#elif defined(__AVX512F__)
#define USE_AVX512
#define LANES 16
#define INTEGER_TILES 1
#elif defined(__AVX2__)
#define USE_AVX2
#define LANES 8
#define INTEGER_TILES 1
#elif defined(USE_NEON)
#define LANES 4
#define INTEGER_TILES 1
#else
#define LANES 4
#define INTEGER_TILES 0
#if defined(__SSE2__)
#define USE_SSE2
#endif
#endif

#if defined(USE_AVX512) || defined(USE_AVX2) || defined(USE_SSE2)
#include <immintrin.h>
#elif defined(USE_NEON)
#include <arm_neon.h>
#endif

#define HALF (LANES / 2)
/* The centres in one tile of dot products, which keeps 3 x TILE_WIDTH sums in registers. */
#define TILE_WIDTH (LANES == 16 ? 8 : 4)
/* GATHER_HEIGHT scattered rows are scored against GATHER_SPAN vectors of centres at once, which
 * keeps 8 sums in registers. */
#define GATHER_SPAN (LANES == 4 ? 2 : 1)
#define GATHER_HEIGHT (8 / GATHER_SPAN)
/* The rows in one tile of squared differences. */
#define HEIGHT (TILE_WIDTH / 2)
/* ROW_LEVELS is the largest magnitude of a quantised row value. Without VNNI, pairs of products must
 * fit int16, or on Arm the value with its offset must fit int8. The costs are the time for a product
 * of int16s, or of bytes, relative to floats. Arm's are estimates, from counting instructions. */
#if defined(__AVX512VNNI__) || defined(__AVXVNNI__) || defined(LIKE_VNNI)
#define ROW_LEVELS 127
#define SHORT_COST 0.5
#define BYTE_COST 0.25
#elif defined(USE_NEON)
#define ROW_LEVELS 63
#define SHORT_COST 1.0
#if defined(__ARM_FEATURE_DOTPROD)
#define BYTE_COST 0.3
#else
#define BYTE_COST 0.75
#endif
#else
#define ROW_LEVELS 63
#define SHORT_COST 0.62
#define BYTE_COST 0.53
#endif

#define PRIMITIVE static inline __attribute__((always_inline))
#define EACH(count) for (int i = 0; i < (count); i++)

typedef float vf __attribute__((vector_size(4 * LANES)));
typedef int32_t vi __attribute__((vector_size(4 * LANES)));
typedef uint32_t vu __attribute__((vector_size(4 * LANES)));
typedef double vd __attribute__((vector_size(4 * LANES)));
typedef int64_t vl __attribute__((vector_size(4 * LANES)));
typedef float half_vf __attribute__((vector_size(2 * LANES)));

#if LANES == 16
#define IOTA 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
#define ZIP(o) o, o + 16, o + 1, o + 17, o + 2, o + 18, o + 3, o + 19, \
               o + 4, o + 20, o + 5, o + 21, o + 6, o + 22, o + 7, o + 23
#define ZIP_HALF(o) o, o + 8, o + 1, o + 9, o + 2, o + 10, o + 3, o + 11
#define HALF_LIST(f, o) f(o), f(o + 1), f(o + 2), f(o + 3), f(o + 4), f(o + 5), f(o + 6), f(o + 7)
#elif LANES == 8
#define IOTA 0, 1, 2, 3, 4, 5, 6, 7
#define ZIP(o) o, o + 8, o + 1, o + 9, o + 2, o + 10, o + 3, o + 11
#define ZIP_HALF(o) o, o + 4, o + 1, o + 5
#define HALF_LIST(f, o) f(o), f(o + 1), f(o + 2), f(o + 3)
#else
#define IOTA 0, 1, 2, 3
#define ZIP(o) o, o + 4, o + 1, o + 5
#define ZIP_HALF(o) o, o + 2
#define HALF_LIST(f, o) f(o), f(o + 1)
#endif
#if defined(__clang__)
#define SHUFFLE(index_type, a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(index_type, a, b, ...) __builtin_shuffle(a, b, (index_type){__VA_ARGS__})
#endif

/* ---- Moving values ---- */

PRIMITIVE vf splat(float x) { return x - (vf){0}; }
PRIMITIVE vi splat_i(int32_t x) { return x - (vi){0}; }
PRIMITIVE vd splat_d(double x) { return x - (vd){0}; }
PRIMITIVE vi lane_numbers(void) { return (vi){IOTA}; }
PRIMITIVE vf load(const float *p) { vf v; memcpy(&v, p, sizeof v); return v; }
PRIMITIVE vi load_i(const int32_t *p) { vi v; memcpy(&v, p, sizeof v); return v; }
PRIMITIVE vd load_d(const double *p) { vd v; memcpy(&v, p, sizeof v); return v; }
PRIMITIVE void store(float *p, vf v) { memcpy(p, &v, sizeof v); }
PRIMITIVE void store_i(int32_t *p, vi v) { memcpy(p, &v, sizeof v); }
PRIMITIVE void store_d(double *p, vd v) { memcpy(p, &v, sizeof v); }
PRIMITIVE vi as_int(vf v) { return (vi)v; }
PRIMITIVE vf as_float(vi v) { return (vf)v; }
PRIMITIVE vf doubles_as_float(vd v) { return (vf)v; }
PRIMITIVE vf to_float(vi v) { return __builtin_convertvector(v, vf); }
PRIMITIVE vi to_int(vf v) { return __builtin_convertvector(v, vi); }
PRIMITIVE vi shift_left(vi v, int bits) { return (vi)((vu)v << bits); }
PRIMITIVE vi wrapping_add(vi a, vi b) { return (vi)((vu)a + (vu)b); }
PRIMITIVE int lowest_bit(uint64_t bits) { return __builtin_ctzll(bits); }
/* Prefetches into the L2 cache, which can wait for more lines at once than L1 can. */
PRIMITIVE void prefetch(const void *p) { __builtin_prefetch(p, 0, 2); }

/* Value j of each of LANES, or of HALF, rows. For a few columns this beats transposing. */
#define FLOAT_OF(i) ((const float *)rows[i])[j]
#define DOUBLE_OF(i) ((const double *)rows[i])[j]
PRIMITIVE vf column_at(const char *const *rows, size_t j) {
    return (vf){HALF_LIST(FLOAT_OF, 0), HALF_LIST(FLOAT_OF, HALF)};
}
PRIMITIVE vd column_at_d(const char *const *rows, size_t j) {
    return (vd){HALF_LIST(DOUBLE_OF, 0)};
}

/* Keeps a value in a register, where x86 compilers would load it again for each use. */
#if defined(USE_AVX512) || defined(USE_AVX2)
#define HOLD(v) __asm__("" : "+v"(v))
#else
#define HOLD(v)
#endif
PRIMITIVE vf held(vf v) { HOLD(v); return v; }
PRIMITIVE vd held_d(vd v) { HOLD(v); return v; }

/* The *_first loads read `count` values, at most a vector's, and fill up with zeros. widen reads
 * HALF floats as doubles; narrow rounds two vectors of doubles into one of floats. */
#if defined(USE_AVX512)
/* Masked-off lanes still cost a second cache line, so a count known to be small loads less. */
#define SURELY(condition) (__builtin_constant_p(condition) && (condition))
PRIMITIVE vf load_first(const float *p, int count) {
    if (SURELY(count <= 4)) return _mm512_zextps128_ps512(_mm_maskz_loadu_ps((1u << count) - 1, p));
    return _mm512_maskz_loadu_ps((1u << count) - 1, p);
}
PRIMITIVE vd load_first_d(const double *p, int count) {
    if (SURELY(count <= 4))
        return _mm512_zextpd256_pd512(_mm256_maskz_loadu_pd((1u << count) - 1, p));
    return _mm512_maskz_loadu_pd((1u << count) - 1, p);
}
PRIMITIVE void store_first(float *p, vf v, int count) {
    _mm512_mask_storeu_ps(p, (1u << count) - 1, v);
}
PRIMITIVE vd widen(const float *p) { return _mm512_cvtps_pd(_mm256_loadu_ps(p)); }
PRIMITIVE vd widen_first(const float *p, int count) {
    if (SURELY(count <= 4))
        return _mm512_cvtps_pd(_mm256_zextps128_ps256(_mm_maskz_loadu_ps((1u << count) - 1, p)));
    return _mm512_cvtps_pd(_mm256_maskz_loadu_ps((1u << count) - 1, p));
}
PRIMITIVE vf narrow(vd low, vd high) {
    return _mm512_insertf32x8(_mm512_castps256_ps512(_mm512_cvtpd_ps(low)),
                              _mm512_cvtpd_ps(high), 1);
}
#elif defined(USE_AVX2)
PRIMITIVE vf load_first(const float *p, int count) {
    return _mm256_maskload_ps(p, (__m256i)(lane_numbers() < count));
}
PRIMITIVE vd load_first_d(const double *p, int count) {
    return _mm256_maskload_pd(p, (__m256i)((vi){0, 0, 1, 1, 2, 2, 3, 3} < count));
}
PRIMITIVE void store_first(float *p, vf v, int count) {
    _mm256_maskstore_ps(p, (__m256i)(lane_numbers() < count), v);
}
PRIMITIVE vd widen(const float *p) { return _mm256_cvtps_pd(_mm_loadu_ps(p)); }
PRIMITIVE vd widen_first(const float *p, int count) {
    return _mm256_cvtps_pd(
        _mm_maskload_ps(p, _mm256_castsi256_si128((__m256i)(lane_numbers() < count))));
}
PRIMITIVE vf narrow(vd low, vd high) {
    return _mm256_set_m128(_mm256_cvtpd_ps(high), _mm256_cvtpd_ps(low));
}
#else
PRIMITIVE vf load_first(const float *p, int count) {
    vf v = {0};
    EACH(LANES) if (i < count) v[i] = p[i];
    return v;
}
PRIMITIVE vd load_first_d(const double *p, int count) {
    vd v = {0};
    EACH(HALF) if (i < count) v[i] = p[i];
    return v;
}
PRIMITIVE void store_first(float *p, vf v, int count) { EACH(LANES) if (i < count) p[i] = v[i]; }
PRIMITIVE vd widen(const float *p) {
    half_vf v;
    memcpy(&v, p, sizeof v);
    return __builtin_convertvector(v, vd);
}
PRIMITIVE vd widen_first(const float *p, int count) {
    vd v = {0};
    EACH(HALF) if (i < count) v[i] = p[i];
    return v;
}
PRIMITIVE vf narrow(vd low, vd high) {
    vf v = {0};
    EACH(HALF) { v[i] = (float)low[i]; v[HALF + i] = (float)high[i]; }
    return v;
}
#endif

/* ---- Comparing: false on NaN ---- */

#if defined(USE_AVX512)
typedef __mmask16 vm;
PRIMITIVE vm less(vf a, vf b) { return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ); }
PRIMITIVE vm at_most(vf a, vf b) { return _mm512_cmp_ps_mask(a, b, _CMP_LE_OQ); }
PRIMITIVE vm equal_i(vi a, vi b) { return _mm512_cmpeq_epi32_mask((__m512i)a, (__m512i)b); }
PRIMITIVE vf choose(vm m, vf yes, vf no) { return _mm512_mask_mov_ps(no, m, yes); }
PRIMITIVE vi choose_i(vm m, vi yes, vi no) {
    return (vi)_mm512_mask_mov_epi32((__m512i)no, m, (__m512i)yes);
}
PRIMITIVE unsigned bits_of(vm m) { return m; }
#else
typedef vi vm;
PRIMITIVE vm less(vf a, vf b) { return a < b; }
PRIMITIVE vm at_most(vf a, vf b) { return a <= b; }
PRIMITIVE vm equal_i(vi a, vi b) { return a == b; }
#if defined(USE_AVX2)
PRIMITIVE vf choose(vm m, vf yes, vf no) { return _mm256_blendv_ps(no, yes, (vf)m); }
#else
PRIMITIVE vf choose(vm m, vf yes, vf no) { return (vf)((m & (vi)yes) | (~m & (vi)no)); }
#endif
PRIMITIVE vi choose_i(vm m, vi yes, vi no) { return (vi)choose(m, (vf)yes, (vf)no); }
PRIMITIVE unsigned bits_of(vm m) {
#if defined(USE_AVX2)
    return _mm256_movemask_ps((vf)m);
#elif defined(USE_SSE2)
    return _mm_movemask_ps((vf)m);
#elif defined(USE_NEON)
    return vaddvq_s32((int32x4_t)(m & (vi){1, 2, 4, 8}));
#else
    unsigned bits = 0;
    EACH(LANES) bits |= m[i] & (1u << i);
    return bits;
#endif
}
#endif

PRIMITIVE vd if_less_d(vd a, vd b, vd yes, vd no) {
    return (vd)(((vl)(a < b) & (vl)yes) | (~(vl)(a < b) & (vl)no));
}

/* `v` in the lanes where a equals b, and zero in the others. */
PRIMITIVE vf where_equal(vf a, vf b, vf v) { return (vf)((a == b) & (vi)v); }
PRIMITIVE vd where_equal_d(vd a, vd b, vd v) { return (vd)((vl)(a == b) & (vl)v); }

PRIMITIVE int any_nonzero(vd v) {
    return bits_of(equal_i((vi)v, splat_i(0))) != (1u << LANES) - 1;
}

#if defined(USE_AVX512)
PRIMITIVE int all_above(vd a, vd b) { return _mm512_cmp_pd_mask(a, b, _CMP_GT_OQ) == 255; }
#else
PRIMITIVE int all_above(vd a, vd b) { return bits_of((vi)(a > b)) == (1u << LANES) - 1; }
#endif

/* ---- Arithmetic. mul_add is c + a * b and mul_sub is c - a * b, fused where that is free. ---- */

#if defined(USE_AVX512)
#define X86(operation) _mm512_##operation
#elif defined(USE_AVX2)
#define X86(operation) _mm256_##operation
#elif defined(USE_SSE2)
#define X86(operation) _mm_##operation
#endif

#if defined(X86)
PRIMITIVE vf minimum(vf a, vf b) { return X86(min_ps)(a, b); }
PRIMITIVE vf maximum(vf a, vf b) { return X86(max_ps)(a, b); }
PRIMITIVE vf root(vf a) { return X86(sqrt_ps)(a); }
#elif defined(USE_NEON)
PRIMITIVE vf minimum(vf a, vf b) { return vminq_f32(a, b); }
PRIMITIVE vf maximum(vf a, vf b) { return vmaxq_f32(a, b); }
PRIMITIVE vf root(vf a) { return vsqrtq_f32(a); }
#else
PRIMITIVE vf minimum(vf a, vf b) { return choose(a < b, a, b); }
PRIMITIVE vf maximum(vf a, vf b) { return choose(a > b, a, b); }
PRIMITIVE vf root(vf a) { EACH(LANES) a[i] = sqrtf(a[i]); return a; }
#endif
#if defined(X86)
PRIMITIVE vd minimum_d(vd a, vd b) { return X86(min_pd)(a, b); }
PRIMITIVE vd maximum_d(vd a, vd b) { return X86(max_pd)(a, b); }
PRIMITIVE vd root_d(vd a) { return X86(sqrt_pd)(a); }
#else
PRIMITIVE vd minimum_d(vd a, vd b) { return (vd)choose((vi)(a < b), (vf)a, (vf)b); }
PRIMITIVE vd maximum_d(vd a, vd b) { return (vd)choose((vi)(a > b), (vf)a, (vf)b); }
PRIMITIVE vd root_d(vd a) { EACH(HALF) a[i] = sqrt(a[i]); return a; }
#endif
PRIMITIVE vf magnitude(vf a) { return (vf)((vi)a & 0x7fffffff); }
PRIMITIVE vd magnitude_d(vd a) { return (vd)((vl)a & INT64_MAX); }

#if defined(USE_AVX512) || defined(USE_AVX2)
#define FUSED
PRIMITIVE vf mul_add(vf a, vf b, vf c) { return X86(fmadd_ps)(a, b, c); }
PRIMITIVE vf mul_sub(vf a, vf b, vf c) { return X86(fnmadd_ps)(a, b, c); }
PRIMITIVE vd mul_add_d(vd a, vd b, vd c) { return X86(fmadd_pd)(a, b, c); }
#elif defined(USE_NEON)
#define FUSED
PRIMITIVE vf mul_add(vf a, vf b, vf c) { return vfmaq_f32(c, a, b); }
PRIMITIVE vf mul_sub(vf a, vf b, vf c) { return vfmsq_f32(c, a, b); }
PRIMITIVE vd mul_add_d(vd a, vd b, vd c) { return vfmaq_f64(c, a, b); }
#else
PRIMITIVE vf mul_add(vf a, vf b, vf c) { return c + a * b; }
PRIMITIVE vf mul_sub(vf a, vf b, vf c) { return c - a * b; }
PRIMITIVE vd mul_add_d(vd a, vd b, vd c) { return c + a * b; }
#endif

/* a - b, computed on the multiply-add units. Zen has separate adders, which long runs of sums
 * would otherwise overload. */
PRIMITIVE vd spare_difference(vd a, vd b) {
#if defined(USE_AVX512) || defined(USE_AVX2)
    vd one = splat_d(1);
    HOLD(one);
    return X86(fnmadd_pd)(b, one, a);
#else
    return a - b;
#endif
}

/* The rounding error of product = a * b. Without FMA, this is Dekker's (1971) method, which
 * splits each factor into halves of 26 bits. */
PRIMITIVE vd product_error(vd a, vd b, vd product) {
#if defined(FUSED)
    return mul_add_d(a, b, -product);
#else
    vd a_split = a * 134217729.0, a_high = a_split - (a_split - a), a_low = a - a_high;
    vd b_split = b * 134217729.0, b_high = b_split - (b_split - b), b_low = b - b_high;
    return a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low;
#endif
}

#if defined(USE_NEON)
/* The lanes' low 16 bits, and then their high ones. A tile does this once for each operand. */
PRIMITIVE int16x8_t halves_apart(vi v) {
    const uint8x16_t order = {0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15};
    return (int16x8_t)vqtbl1q_u8((uint8x16_t)v, order);
}
#endif

/* sum + the dot product of each lane's four bytes; `row` is unsigned, up to 2 ROW_LEVELS + 1. */
PRIMITIVE vi dot4(vi sum, vi row, vi center) {
#if defined(USE_AVX512) && defined(__AVX512VNNI__)
    /* With the intrinsic, GCC copies the sum to another register and back each time. */
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(row), "v"(center));
    return sum;
#elif defined(USE_AVX512)
    __m512i pairs = _mm512_maddubs_epi16((__m512i)row, (__m512i)center);
    return sum + (vi)_mm512_madd_epi16(pairs, _mm512_set1_epi16(1));
#elif defined(USE_AVX2) && defined(__AVXVNNI__)
    __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(row), "x"(center));
    return sum;
#elif defined(USE_NEON) && defined(__ARM_FEATURE_DOTPROD)
    return (vi)vdotq_s32((int32x4_t)sum, (int8x16_t)row, (int8x16_t)center);
#elif defined(USE_NEON)
    int8x16_t x = (int8x16_t)halves_apart(row), c = (int8x16_t)halves_apart(center);
    int16x8_t pairs = vmlal_high_s8(vmull_s8(vget_low_s8(x), vget_low_s8(c)), x, c);
    return (vi)vpadalq_s16((int32x4_t)sum, pairs);
#elif defined(USE_AVX2)
    __m256i pairs = _mm256_maddubs_epi16((__m256i)row, (__m256i)center);
    return sum + (vi)_mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
#else
    EACH(4) sum += ((row >> 8 * i) & 255) * (shift_left(center, 24 - 8 * i) >> 24);
    return sum;
#endif
}

/* sum + the dot product of each lane's two signed 16-bit halves. */
PRIMITIVE vi dot2(vi sum, vi row, vi center) {
#if defined(USE_AVX512) && defined(__AVX512VNNI__)
    __asm__("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(row), "v"(center));
    return sum;
#elif defined(USE_AVX512)
    return wrapping_add(sum, (vi)_mm512_madd_epi16((__m512i)row, (__m512i)center));
#elif defined(USE_AVX2) && defined(__AVXVNNI__)
    __asm__("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sum) : "x"(row), "x"(center));
    return sum;
#elif defined(USE_NEON)
    int16x8_t x = halves_apart(row), c = halves_apart(center);
    return (vi)vmlal_high_s16(vmlal_s16((int32x4_t)sum, vget_low_s16(x), vget_low_s16(c)), x, c);
#elif defined(USE_AVX2)
    return wrapping_add(sum, (vi)_mm256_madd_epi16((__m256i)row, (__m256i)center));
#else
    EACH(2) {
        vi product = (shift_left(row, 16 * i) >> 16) * (shift_left(center, 16 * i) >> 16);
        sum = wrapping_add(sum, product);
    }
    return sum;
#endif
}

/* The same, reading `row` from memory. On AVX2 the product needs a register of its own, and a tile
 * that spilled one of its sums to make room would run at half the speed. */
PRIMITIVE vi dot2_at(vi sum, const vf *row, vi center) {
#if defined(USE_AVX2) && !defined(__AVXVNNI__)
    __asm__("vpmaddwd %2, %1, %0" : "=x"(center) : "x"(center), "m"(*row));
    return wrapping_add(sum, center);
#else
    return dot2(sum, (vi)*row, center);
#endif
}

/* Variants that differ only in the above share the modules that do not use it. If one of those does,
 * its build fails: add it to `integer_modules` in meson.build. */
#if defined(SHARED_BY_VARIANTS)
int not_in_integer_modules(void) __attribute__((error("see integer_modules in meson.build")));
#undef ROW_LEVELS
#undef SHORT_COST
#undef BYTE_COST
#define ROW_LEVELS not_in_integer_modules()
#define SHORT_COST not_in_integer_modules()
#define BYTE_COST not_in_integer_modules()
#define dot4(sum, row, center) (sum + not_in_integer_modules())
#define dot2 dot4
#define dot2_at dot4
#endif

/* add_byte_gaps adds to each 64-bit lane the absolute differences between its eight bytes in
 * `points` and the eight at `row`. interleave takes the low halves of two such sums in turn. */
#define HAS_BYTE_GAPS (LANES > 4) /* the portable form is slower than floats, and only for tests */
PRIMITIVE vi add_byte_gaps(vi sum, const void *row, vi points) {
    int64_t bytes;
    memcpy(&bytes, row, sizeof bytes);
    vl repeated = bytes + (vl){0};
#if defined(USE_AVX512)
    return sum + (vi)_mm512_sad_epu8((__m512i)repeated, (__m512i)points);
#elif defined(USE_AVX2)
    return sum + (vi)_mm256_sad_epu8((__m256i)repeated, (__m256i)points);
#else
    EACH(8) {
        vl gap = (repeated >> 8 * i & 255) - ((vl)points >> 8 * i & 255);
        sum += (vi)((gap ^ gap >> 63) - (gap >> 63));
    }
    return sum;
#endif
}
PRIMITIVE vi interleave(vi even, vi odd) { return even | (vi)((vl)odd << 32); }

/* ---- Across lanes ---- */

PRIMITIVE vf zip_low(vf a, vf b) { return SHUFFLE(vi, a, b, ZIP(0)); }
PRIMITIVE vf zip_high(vf a, vf b) { return SHUFFLE(vi, a, b, ZIP(HALF)); }
PRIMITIVE vd zip_low_d(vd a, vd b) { return SHUFFLE(vl, a, b, ZIP_HALF(0)); }
PRIMITIVE vd zip_high_d(vd a, vd b) { return SHUFFLE(vl, a, b, ZIP_HALF(HALF / 2)); }

/* Transposes LANES vectors in place. The compiler drops the work for outputs that go unused. */
PRIMITIVE void transpose(vf *v) {
    vf t[LANES];
#if defined(USE_AVX2) /* only the last round crosses the 128-bit halves */
    EACH(4) {
        t[2 * i] = _mm256_unpacklo_ps(v[2 * i], v[2 * i + 1]);
        t[2 * i + 1] = _mm256_unpackhi_ps(v[2 * i], v[2 * i + 1]);
    }
    vf u[LANES];
    EACH(4) {
        int from = i / 2 * 4 + i % 2;
        u[2 * i] = _mm256_shuffle_ps(t[from], t[from + 2], 0x44);
        u[2 * i + 1] = _mm256_shuffle_ps(t[from], t[from + 2], 0xee);
    }
    EACH(4) {
        v[i] = _mm256_permute2f128_ps(u[i], u[i + 4], 0x20);
        v[i + 4] = _mm256_permute2f128_ps(u[i], u[i + 4], 0x31);
    }
#else
    for (int round = 1; round < LANES; round *= 2) {
        EACH(HALF) {
            t[2 * i] = zip_low(v[i], v[i + HALF]);
            t[2 * i + 1] = zip_high(v[i], v[i + HALF]);
        }
        EACH(LANES) v[i] = t[i];
    }
#endif
}

/* The same for HALF vectors of doubles. */
PRIMITIVE void transpose_d(vd *v) {
    vd t[HALF];
    for (int round = 1; round < HALF; round *= 2) {
        EACH(HALF / 2) {
            t[2 * i] = zip_low_d(v[i], v[i + HALF / 2]);
            t[2 * i + 1] = zip_high_d(v[i], v[i + HALF / 2]);
        }
        EACH(HALF) v[i] = t[i];
    }
}

/* Lane i of the result is the minimum, or the sum, of v[i]. Both overwrite v. */
PRIMITIVE vf minimum_of_each(vf *v) {
    for (int round = 1; round < LANES; round *= 2)
        EACH(HALF / round) {
            vf other = v[i + HALF / round];
            v[i] = minimum(zip_low(v[i], other), zip_high(v[i], other));
        }
    return v[0];
}
PRIMITIVE vd sum_of_each(vd *v) {
    for (int round = 1; round < HALF; round *= 2)
        EACH(HALF / 2 / round) {
            vd other = v[i + HALF / 2 / round];
            v[i] = zip_low_d(v[i], other) + zip_high_d(v[i], other);
        }
    return v[0];
}

/* Each round folds the upper half of the lanes onto the lower. On x86, in ever shorter vectors. */
#if defined(USE_AVX512) || defined(USE_AVX2)
#if defined(USE_AVX512)
#define PART(v, i) _mm512_extractf32x8_ps((vf)(v), i)
#define TO_256(fold, type, v) _mm256_##fold((type)PART(v, 0), (type)PART(v, 1))
#else
#define TO_256(fold, type, v) v
#endif
#define TO_128(fold, kind, v) _mm_##fold##_##kind(_mm256_extractf128_##kind(v, 0), \
                                                  _mm256_extractf128_##kind(v, 1))
PRIMITIVE float min_lane(vf v) {
    __m256 eight = TO_256(min_ps, __m256, v);
    __m128 four = TO_128(min, ps, eight), two = _mm_min_ps(four, _mm_movehl_ps(four, four));
    return _mm_min_ps(two, _mm_movehdup_ps(two))[0];
}
PRIMITIVE float sum_lanes(vf v) {
    __m256 eight = TO_256(add_ps, __m256, v);
    __m128 four = TO_128(add, ps, eight), two = four + _mm_movehl_ps(four, four);
    return two[0] + two[1];
}
PRIMITIVE double sum_lanes_d(vd v) {
    __m256d four = TO_256(add_pd, __m256d, v);
    __m128d two = TO_128(add, pd, four);
    return two[0] + two[1];
}
#else
PRIMITIVE float min_lane(vf v) {
    for (int round = 1; round < LANES; round *= 2) v = minimum(zip_low(v, v), zip_high(v, v));
    return v[0];
}
PRIMITIVE float sum_lanes(vf v) {
    for (int round = 1; round < LANES; round *= 2) v = zip_low(v, v) + zip_high(v, v);
    return v[0];
}
PRIMITIVE double sum_lanes_d(vd v) {
    for (int round = 1; round < HALF; round *= 2) v = zip_low_d(v, v) + zip_high_d(v, v);
    return v[0];
}
#endif
PRIMITIVE float max_lane(vf v) { return -min_lane(-v); }
PRIMITIVE float first_lane(vf v) { return v[0]; }
PRIMITIVE double first_lane_d(vd v) { return v[0]; }

/* Writes the lanes that `bits` names to the start of `out`, which needs room for a whole vector,
 * and returns their number. */
PRIMITIVE int store_chosen(int32_t *out, vi v, unsigned bits) {
#if defined(USE_AVX512)
    store_i(out, (vi)_mm512_maskz_compress_epi32(bits, (__m512i)v));
    return __builtin_popcount(bits);
#elif defined(USE_AVX2) /* each nibble of an entry is the number of a set bit */
    static const uint16_t set_bits[16] = {0, 0, 0x1, 0x10, 0x2, 0x20, 0x21, 0x210, 0x3, 0x30,
                                          0x31, 0x310, 0x32, 0x320, 0x321, 0x3210};
    uint32_t high = (set_bits[bits >> 4] + 0x4444u) << 4 * __builtin_popcount(bits & 15);
    vi order = splat_i(set_bits[bits & 15] | high) >> (lane_numbers() * 4);
    store_i(out, (vi)_mm256_permutevar8x32_epi32((__m256i)v, (__m256i)order));
    return __builtin_popcount(bits);
#else
    int count = 0;
    EACH(LANES) { out[count] = v[i]; count += bits >> i & 1; }
    return count;
#endif
}

/* table[index[i] % 16] in lane i. */
PRIMITIVE vf pick(const float *table, vi index) {
#if defined(USE_AVX512)
    return _mm512_permutexvar_ps((__m512i)index, load(table));
#elif defined(USE_AVX2)
    return choose(shift_left(index, 28), _mm256_permutevar8x32_ps(load(table + 8), (__m256i)index),
                  _mm256_permutevar8x32_ps(load(table), (__m256i)index));
#else
    vf v = {0};
    EACH(LANES) v[i] = table[index[i] & 15];
    return v;
#endif
}

/* table[index[i]] in lane i. The table has `size` entries, and room for 4 LANES or more. */
PRIMITIVE vf look_up(const float *table, const int32_t *index, int size) {
#if defined(USE_AVX512)
    if (size <= 64) {
        __m512i at = (__m512i)load_i(index);
        vf low = _mm512_permutex2var_ps(load(table), at, load(table + 16));
        vf high = _mm512_permutex2var_ps(load(table + 32), at, load(table + 48));
        return choose(_mm512_test_epi32_mask(at, _mm512_set1_epi32(32)), high, low);
    }
#elif defined(USE_AVX2)
    if (size <= 16) return pick(table, load_i(index));
#endif
    (void)size;
    vf v = {0};
    EACH(LANES) v[i] = table[index[i]];
    return v;
}

/* ---- The thread's floating-point mode ----
 *
 * Error bounds, and the lane numbers kept in the scores' last bits, assume IEEE 754's default:
 * round to nearest, keep subnormal numbers, and trap nothing. */

/* Returns false if the mode is unknown. Reading the register is quicker than fegetenv. */
PRIMITIVE int is_default_float_mode(void) {
#if defined(__x86_64__)
    unsigned mxcsr;
    __asm__ volatile("stmxcsr %0" : "=m"(mxcsr));
    return (mxcsr & ~0x3fu) == 0x1f80; /* the low bits only record past exceptions */
#elif defined(__aarch64__)
    uint64_t fpcr;
    __asm__ volatile("mrs %0, fpcr" : "=r"(fpcr));
    return fpcr == 0;
#else
    return 0;
#endif
}

typedef struct { int was_default; fenv_t environment; } SavedFloatMode;

PRIMITIVE void enter_default_float_mode(SavedFloatMode *saved) {
    saved->was_default = is_default_float_mode();
    if (!saved->was_default) { fegetenv(&saved->environment); fesetenv(FE_DFL_ENV); }
}
PRIMITIVE void restore_float_mode(const SavedFloatMode *saved) {
    if (!saved->was_default) fesetenv(&saved->environment);
    else if (!is_default_float_mode()) fesetenv(FE_DFL_ENV);
}

/* ---- What this CPU and its operating system run, by features and whoever made it ---- */

enum { RUNS_AVX2 = 1, RUNS_AVX_VNNI = 2, RUNS_AVX512 = 4, RUNS_AVX512_VNNI = 8, RUNS_DOTPROD = 16 };

#if defined(__x86_64__)
#include <cpuid.h>
/* The bits are those of Intel's Software Developer's Manual, volume 2, under CPUID and XGETBV. */
static inline int cpu_features(void) {
#define HAS(word, bits) (((word) & (bits)) == (bits))
    unsigned a, b, c, d, saved, last_subleaf;
    if (!__get_cpuid(1, &a, &b, &c, &d)) return 0;
    if (!HAS(c, 1u << 12 | 1u << 23 | 1u << 27 | 1u << 28)) return 0; /* FMA POPCNT OSXSAVE AVX */
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0)); /* the registers that the OS saves */
    if (!HAS(saved, 0x6) || !__get_cpuid_count(7, 0, &last_subleaf, &b, &c, &d)) return 0;
    if (!HAS(b, 1u << 5)) return 0;
    int features = RUNS_AVX2;
    if (HAS(saved, 0xe0) && HAS(b, 1u << 16 | 1u << 17 | 1u << 30 | 1u << 31)) /* F DQ BW VL */
        features |= RUNS_AVX512 | (HAS(c, 1u << 11) ? RUNS_AVX512_VNNI : 0);
    if (last_subleaf && __get_cpuid_count(7, 1, &a, &b, &c, &d) && HAS(a, 1u << 4))
        features |= RUNS_AVX_VNNI;
    return features;
}
#elif defined(__aarch64__) && defined(__APPLE__)
#include <sys/sysctl.h>
static inline int cpu_features(void) {
    int has = 0;
    size_t size = sizeof has;
    sysctlbyname("hw.optional.arm.FEAT_DotProd", &has, &size, NULL, 0);
    return has ? RUNS_DOTPROD : 0;
}
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
static inline int cpu_features(void) {
    return getauxval(AT_HWCAP) & HWCAP_ASIMDDP ? RUNS_DOTPROD : 0;
}
#else
static inline int cpu_features(void) { return 0; }
#endif

#endif
