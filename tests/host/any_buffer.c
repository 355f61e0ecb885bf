/* Collectives on memory that is not symmetric. */
#include <gshmem.h>
#include <math.h>

#include "support.h"

#define WORLD GSHMEM_TEAM_WORLD

/* Around the end of the eager algorithms, and of one piece and several. */
static const size_t lengths[] = {0, 1, 57, KIB, KIB + 1, 40001, (size_t)256 * KIB, 1300003};

/* Each PE's lies at another alignment, and has guards. */
static char *buffer_of(size_t bytes)
{
    char *memory = malloc(bytes + (size_t)3 * GUARD_BYTES);
    CHECK(memory != NULL);
    blank_with_guards(memory + GUARD_BYTES + me, bytes);
    return memory + GUARD_BYTES + me;
}

static void check_and_free(char *buffer, size_t bytes)
{
    check_guards(buffer, bytes);
    free(buffer - GUARD_BYTES - me);
}

TEST(blocks_reach_their_places)
{
    for (size_t i = 0; i < COUNT(lengths); i++) {
        size_t bytes = lengths[i], all = bytes * (size_t)n_pes, own = bytes * (size_t)me;
        int root = (int)i % n_pes;
        CASE("%zu bytes", bytes);
        char *source = buffer_of(all), *dest = buffer_of(all);
        fill_pattern(source, me, 0, all);
        const char *at_root = me == root ? source : NULL;

        CHECK_EQ(gshmem_any_broadcast(WORLD, dest, at_root, bytes, root), 0);
        check_pattern(dest, root, 0, bytes);
        CHECK_EQ(gshmem_any_scatter(WORLD, dest, at_root, bytes, root), 0);
        check_pattern(dest, root, own, bytes);
        CHECK_EQ(gshmem_any_gather(WORLD, me == root ? dest : NULL, source, bytes, root), 0);
        for (int pe = 0; me == root && pe < n_pes; pe++)
            check_pattern(dest + (size_t)pe * bytes, pe, 0, bytes);
        CHECK_EQ(gshmem_any_alltoall(WORLD, dest, source, bytes), 0);
        for (int pe = 0; pe < n_pes; pe++)
            check_pattern(dest + (size_t)pe * bytes, pe, own, bytes);
        CHECK_EQ(gshmem_any_fcollect(WORLD, dest, source, bytes), 0);
        for (int pe = 0; pe < n_pes; pe++)
            check_pattern(dest + (size_t)pe * bytes, pe, 0, bytes);
        CHECK_EQ(gshmem_any_fcollect(WORLD, source, source + own, bytes), 0);
        for (int pe = 0; pe < n_pes; pe++)
            check_pattern(source + (size_t)pe * bytes, pe, (size_t)pe * bytes, bytes);
        check_and_free(source, all);
        check_and_free(dest, all);
    }
}

static uint32_t term(int pe, size_t index)
{
    return (uint32_t)scramble((uint64_t)pe, index);
}

static void check_sums(const char *sums, size_t first, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint32_t expected = 0, actual;
        for (int pe = 0; pe < n_pes; pe++)
            expected += term(pe, first + i);
        memcpy(&actual, sums + i * sizeof actual, sizeof actual);
        if (actual != expected)
            CHECK_EQ(actual, expected);
    }
}

TEST(sums_are_right_apart_and_in_place)
{
    for (size_t i = 0; i < 2 * COUNT(lengths); i++) {
        size_t count = (lengths[i / 2] + 3) / 4, all = count * (size_t)n_pes;
        size_t own = count * (size_t)me;
        bool in_place = i % 2;
        CASE("%zu elements%s", count, in_place ? " in place" : "");
        char *source = buffer_of(4 * all), *apart = buffer_of(4 * count);
        for (int scatters = 0; scatters < 2; scatters++) {
            for (size_t at = 0; at < (scatters ? all : count); at++)
                memcpy(source + 4 * at, &(uint32_t){term(me, at)}, 4);
            char *dest = !in_place ? apart : scatters ? source + 4 * own : source;
            CHECK_EQ((scatters ? gshmem_any_reduce_scatter : gshmem_any_reduce)(
                         WORLD, dest, source, count, GSHMEM_UINT32, GSHMEM_SUM),
                     0);
            check_sums(dest, scatters ? own : 0, count);
        }
        check_and_free(source, 4 * all);
        check_and_free(apart, 4 * count);
    }
}

/* Small whole numbers, so that the order of the terms does not matter. */
#define AS_THE_TYPED_ROUTINE(T, name, type, op, OP)                                                \
    for (size_t count = 5; count < 20000; count *= 3001) {                                         \
        static T symmetric[20000], own[20000];                                                     \
        CASE("%s of %zu %s", #op, count, #name);                                                   \
        for (size_t i = 0; i < count; i++)                                                         \
            symmetric[i] = own[i] = (T)((int)(term(me, i) % 7) - 3);                               \
        CHECK_EQ(gshmem_##name##_##op##_reduce(WORLD, symmetric, symmetric, count), 0);            \
        CHECK_EQ(gshmem_any_reduce(WORLD, own, own, count, GSHMEM_##type, GSHMEM_##OP), 0);        \
        CHECK_BYTES(own, symmetric, count * sizeof(T));                                            \
    }
#define ARITHMETIC(T, name, type)                                                                  \
    AS_THE_TYPED_ROUTINE(T, name, type, max, MAX)                                                  \
    AS_THE_TYPED_ROUTINE(T, name, type, min, MIN)                                                  \
    AS_THE_TYPED_ROUTINE(T, name, type, sum, SUM)                                                  \
    AS_THE_TYPED_ROUTINE(T, name, type, prod, PROD)                                                \
    AS_THE_TYPED_ROUTINE(T, name, type, avg, AVG)
#define INTEGER(name, type)                                                                        \
    TEST(reduces_##name##_as_the_typed_routines_do)                                                \
    {                                                                                              \
        ARITHMETIC(name##_t, name, type)                                                           \
        AS_THE_TYPED_ROUTINE(name##_t, name, type, and, AND)                                       \
        AS_THE_TYPED_ROUTINE(name##_t, name, type, or, OR)                                         \
        AS_THE_TYPED_ROUTINE(name##_t, name, type, xor, XOR)                                       \
    }
INTEGER(int8, INT8)
INTEGER(int16, INT16)
INTEGER(int32, INT32)
INTEGER(int64, INT64)
INTEGER(uint8, UINT8)
INTEGER(uint16, UINT16)
INTEGER(uint32, UINT32)
INTEGER(uint64, UINT64)

TEST(reduces_floats_as_the_typed_routines_do)
{
    ARITHMETIC(float, float, FLOAT)
    ARITHMETIC(double, double, DOUBLE)
    static gshmem_half_t halves[2][9001];
    static gshmem_bfloat16_t bfloats[2][9001];
    for (size_t i = 0; i < COUNT(halves[0]); i++) {
        halves[0][i].bits = halves[1][i].bits = (uint16_t)(0x3c00 + term(me, i) % 0x800);
        bfloats[0][i].bits = bfloats[1][i].bits = (uint16_t)(0x3f80 + term(me, i) % 0x100);
    }
    CHECK_EQ(gshmem_half_avg_reduce(WORLD, halves[0], halves[0], 9001), 0);
    CHECK_EQ(gshmem_any_reduce(WORLD, halves[1], halves[1], 9001, GSHMEM_HALF, GSHMEM_AVG), 0);
    CHECK_BYTES(halves[1], halves[0], sizeof halves[0]);
    CHECK_EQ(gshmem_bfloat16_sum_reduce(WORLD, bfloats[0], bfloats[0], 9001), 0);
    CHECK_EQ(gshmem_any_reduce(WORLD, bfloats[1], bfloats[1], 9001, GSHMEM_BFLOAT16, GSHMEM_SUM),
             0);
    CHECK_BYTES(bfloats[1], bfloats[0], sizeof bfloats[0]);
}

static double fp8_value(int mantissa_bits, unsigned byte)
{
    int exponent = (int)(byte & 0x7f) >> mantissa_bits, bias = mantissa_bits == 3 ? 7 : 15;
    double fraction = ldexp(byte & ((1U << mantissa_bits) - 1), -mantissa_bits);
    double size = exponent ? ldexp(1 + fraction, exponent - bias) : ldexp(fraction, 1 - bias);
    return byte & 0x80 ? -size : size;
}

/* By search, among the finite numbers. A tie goes to the even one. */
static double nearest_fp8(int mantissa_bits, unsigned largest, double value)
{
    unsigned below = 0;
    for (unsigned step = 64; step > 0; step /= 2)
        if (below + step < largest && fp8_value(mantissa_bits, below + step) <= fabs(value))
            below += step;
    double low = fp8_value(mantissa_bits, below), high = fp8_value(mantissa_bits, below + 1);
    double middle = (low + high) / 2;
    return copysign(fabs(value) < middle || (fabs(value) == middle && below % 2 == 0) ? low : high,
                    value);
}

TEST(every_pair_of_fp8_numbers_is_summed_and_rounded_once)
{
    static uint8_t terms[1 << 16], sums[1 << 16];
    for (int bits = 2; bits <= 3; bits++) {
        unsigned largest = bits == 3 ? 0x7e : 0x7b;
        int type = bits == 3 ? GSHMEM_FP8_E4M3 : GSHMEM_FP8_E5M2;
        for (unsigned i = 0; i < COUNT(terms); i++)
            terms[i] = (uint8_t)(me == 0 ? i : me == n_pes - 1 ? i >> 8 : 0);
        CHECK_EQ(gshmem_any_reduce(WORLD, sums, terms, COUNT(terms), type, GSHMEM_SUM), 0);
        CHECK_EQ(gshmem_any_reduce(WORLD, sums + 700, terms + 700, 99, type, GSHMEM_SUM), 0);
        for (unsigned i = 0; i < COUNT(terms); i++) {
            unsigned first = i & 0xff, second = n_pes > 1 ? i >> 8 : 0;
            if ((first & 0x7f) > largest || (second & 0x7f) > largest) {
                bool has_nan = (first & 0x7f) > largest + (bits == 2);
                CHECK(!has_nan || sums[i] == 0x7f);
                continue;
            }
            double exact = fp8_value(bits, first) + fp8_value(bits, second);
            if (fp8_value(bits, sums[i]) != nearest_fp8(bits, largest, exact))
                CHECK_EQ(i, -1);
        }
    }
}

static size_t count_between(int sender, int receiver, size_t scale)
{
    return scramble((uint64_t)sender, (uint64_t)receiver + scale) % 3 * (scale + (size_t)sender);
}

TEST(alltoallv_takes_uneven_blocks_packed_or_placed)
{
    enum { SIZE = 3, MOST = 8 };
    for (size_t scale = 1; scale < 300000; scale *= 500) {
        size_t out[MOST], in[MOST], places[MOST], sent = 0, received = 0;
        for (int pe = n_pes - 1; pe >= 0; pe--) { /* dest is in reverse order, with gaps */
            sent += out[pe] = count_between(me, pe, scale);
            places[pe] = received;
            received += (in[pe] = count_between(pe, me, scale)) + 1;
        }
        char *source = buffer_of(SIZE * sent), *dest = buffer_of(SIZE * received), *at = source;
        for (int pe = 0; pe < n_pes; at += SIZE * out[pe++])
            fill_pattern(at, me * MOST + pe, 0, SIZE * out[pe]);
        CHECK_EQ(gshmem_any_alltoallv(WORLD, dest, in, places, source, out, NULL, SIZE), 0);
        for (int pe = 0; pe < n_pes; pe++) {
            check_pattern(dest + SIZE * places[pe], pe * MOST + me, 0, SIZE * in[pe]);
            check_blank(dest + SIZE * (places[pe] + in[pe]), SIZE);
        }
        check_and_free(source, SIZE * sent);
        check_and_free(dest, SIZE * received);
    }
}

TEST(teams_beyond_the_first_have_smaller_stages)
{
    enum { TEAMS = 70 };
    gshmem_team_t teams[TEAMS];
    for (size_t i = 0; i < TEAMS; i++)
        teams[i] = split(WORLD, 0, 1, n_pes);
    uint32_t sums[9000];
    for (size_t i = 0; i < COUNT(sums); i++)
        sums[i] = term(me, i);
    CHECK_EQ(
        gshmem_any_reduce(teams[TEAMS - 1], sums, sums, COUNT(sums), GSHMEM_UINT32, GSHMEM_SUM), 0);
    check_sums((char *)sums, 0, COUNT(sums));
    for (size_t i = 0; i < TEAMS; i++)
        gshmem_team_destroy(teams[i]);
}

TEST(mistakes_give_a_status_and_change_nothing)
{
    long words[64] = {7};
    CHECK_EQ(gshmem_any_reduce(WORLD, words, words, 1, GSHMEM_SUM, GSHMEM_INT64),
             GSHMEM_ERR_INVALID);
    CHECK_EQ(gshmem_any_reduce(WORLD, words, words, 1, GSHMEM_FLOAT, GSHMEM_XOR),
             GSHMEM_ERR_INVALID);
    CHECK_EQ(gshmem_any_reduce(WORLD, words, words + 1, 2, GSHMEM_INT64, GSHMEM_SUM),
             GSHMEM_ERR_INVALID);
    CHECK_EQ(gshmem_any_fcollect(WORLD, NULL, words, 8), GSHMEM_ERR_INVALID);
    CHECK_EQ(gshmem_any_fcollect(WORLD, words, words, (size_t)-8), GSHMEM_ERR_INVALID);
    CHECK_EQ(gshmem_any_broadcast(WORLD, words, words, 8, n_pes), GSHMEM_ERR_INVALID);
    CHECK_EQ(gshmem_any_alltoall(GSHMEM_TEAM_INVALID, words, words + 32, 8), GSHMEM_ERR_INVALID);
    size_t ones[8] = {1, 1, 1, 1, 1, 1, 1, 1}, expected[8] = {2, 1, 1, 1, 1, 1, 1, 1};
    words[32 + me] = 9;
    CHECK_EQ(gshmem_any_alltoallv(WORLD, words, expected, NULL, words + 32, ones, NULL, 8),
             GSHMEM_ERR_INVALID);
    CHECK_EQ(words[0], 7);
    CHECK(me == 0 || words[1 + me] == 9);
}
