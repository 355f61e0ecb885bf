/* The reductions' loops give the same bits with every width of vector that this CPU can run. */
#include "coll/arithmetic/combine.h"
#include "harness.h"
#include "random.h"
#include "vectors.h"

enum { MOST_ELEMENTS = 300, ROOM = (MOST_ELEMENTS + 2) * 16, MEMBERS = 3 };

/* Floats of many sizes, but finite: which NaN survives depends on the order of the operands. */
#define DEFINE_FILL(op, name, T)                                                                   \
    static void fill_##op##_##name(char *array, uint64_t *random)                                  \
    {                                                                                              \
        for (size_t at = 0; at + sizeof(T) <= ROOM - 8; at += sizeof(T)) {                         \
            T value = (T)(int64_t)random_next(random);                                             \
            value = (T)(value / (T)(1 + random_below(random, 100)));                               \
            memcpy(array + at, &value, sizeof value);                                              \
        }                                                                                          \
    }
#define DEFINE_AVERAGE_FILL(name, sum, T) DEFINE_FILL(avg, name, T)
GSH_COMBINATIONS(DEFINE_FILL)
GSH_AVERAGES(DEFINE_AVERAGE_FILL)

#define ROW(op, name, T) {#op "_" #name, &gsh_operation_##op##_##name, fill_##op##_##name},
#define AVERAGE_ROW(name, sum, T) ROW(avg, name, T)
static const struct row {
    const char *name;
    const struct gsh_operation *operation;
    void (*fill)(char *array, uint64_t *random);
} rows[] = {GSH_COMBINATIONS(ROW) GSH_AVERAGES(AVERAGE_ROW)};

static void apply(const struct gsh_operation *operation, char *out, const char *left,
                  const char *right, size_t count)
{
    operation->combine(out, left, right, count);
    if (operation->divide)
        operation->divide(out, out, count, MEMBERS);
}

/* The result goes to array `out`: over either operand, or apart. All arrays are compared whole, so
 * a stray store shows too. */
static void compare(const struct row *row, size_t count, size_t out, uint64_t *random)
{
    static char actual[3][ROOM], expected[3][ROOM];
    const size_t skew = random_below(random, 8), size = row->operation->size;
    for (int i = 0; i < 3; i++)
        row->fill(actual[i] + skew, random);
    memcpy(expected, actual, sizeof actual);
    for (size_t at = skew; at < skew + count * size; at += size)
        apply(row->operation, expected[out] + at, expected[0] + at, expected[1] + at, 1);
    apply(row->operation, actual[out] + skew, actual[0] + skew, actual[1] + skew, count);
    CASE("%s, vectors of %zu, %zu elements into array %zu", row->name, gsh_cpu.vector_bytes, count,
         out);
    CHECK(memcmp(actual, expected, sizeof actual) == 0);
}

TEST(vectors_give_the_bits_of_single_elements)
{
    uint64_t random = first_seed();
    for (gsh_cpu.vector_bytes = 0; gsh_cpu.vector_bytes <= widest_vector();
         gsh_cpu.vector_bytes += 32) {
        for (size_t row = 0; row < GSH_COUNT_OF(rows); row++)
            for (size_t count = 0; count <= MOST_ELEMENTS; count += 1 + count / 8)
                compare(&rows[row], count, random_below(&random, 3), &random);
        printf("ran vectors of %zu bytes\n", gsh_cpu.vector_bytes);
    }
}
