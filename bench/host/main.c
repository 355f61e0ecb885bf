/* gshmem-bench: chooses the cells, measures them in rounds and reports. docs/performance.md
 * describes the rows. */
#define _GNU_SOURCE
#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "measure.h"
#include "options.h"

int me, pes, last_pe;

static struct options options;
static struct cell *cells;
static size_t cell_count;

static void *checked(void *block)
{
    if (!block) {
        fprintf(stderr, "gshmem-bench: PE %d: out of memory; use smaller --sizes\n", me);
        shmem_global_exit(1);
    }
    return block;
}

static void name_cell(const struct cell *cell, char name[static 64])
{
    snprintf(name, 64, "%s/%s/%zu", cell->row->name, cell->variant, cell->bytes);
}

static void consider(const struct row *row, const char *memory, size_t bytes, size_t skew)
{
    struct cell cell = {.row = row, .bytes = bytes, .skew = skew};
    char name[64];
    if (row->flags & SKEWED)
        snprintf(cell.variant, sizeof cell.variant, "%s+%zu", memory, skew);
    else
        snprintf(cell.variant, sizeof cell.variant, "%s", memory);
    name_cell(&cell, name);
    if (cell_extent(&cell) > MOST_BYTES + PAGE || regexec(&options.only, name, 0, NULL, 0) != 0 ||
        regexec(&options.except, name, 0, NULL, 0) == 0)
        return;
    cells = checked(realloc(cells, (cell_count + 1) * sizeof cell));
    cells[cell_count++] = cell;
}

static void consider_sizes(const struct row *row, const char *memory, size_t skew)
{
    if (row->least_bytes == row->most_bytes) {
        consider(row, memory, row->least_bytes, skew);
        return;
    }
    for (int i = 0; i < options.size_count; i++) {
        size_t bytes = options.sizes[i];
        /* Beyond the caches, memory sets the pace at any alignment. */
        bool matters = skew == 0 || skew == 16 || bytes <= MIB;
        if (bytes >= row->least_bytes && bytes <= row->most_bytes && matters)
            consider(row, memory, bytes, skew);
    }
}

static bool is_mapped_pair(void)
{
    void *block = checked(shmem_malloc(1));
    bool mapped = maximum_over_pes(pes != 2 || !shmem_ptr(block, 1 - me)) == 0;
    shmem_free(block);
    return mapped;
}

static void choose_cells(void)
{
    static const struct row *const tables[] = {transfer_rows, word_rows,        collective_rows,
                                               beyond_rows,   application_rows, raw_rows};
    /* Within a word and a line, and just either side of a page, where loads and stores alias. */
    static const size_t skews[] = {0, 1, 16, 32, 64, 200, 2048, 4080};
    bool mapped = is_mapped_pair();
    for (size_t table = 0; table < sizeof tables / sizeof tables[0]; table++) {
        for (const struct row *row = tables[table]; row->name; row++) {
            if (row->flags & MAPPED && !mapped)
                continue;
            for (size_t i = 0; i < (row->flags & SKEWED ? sizeof skews / sizeof *skews : 1); i++)
                consider_sizes(row, "heap", skews[i]);
            if (row->flags & ON_GLOBALS)
                consider_sizes(row, "global", 0);
        }
    }
    if (cell_count == 0)
        refuse("no row is left to run; --list shows them");
}

/* One block holds all the objects, so that the heap and the globals are laid out alike. */
#define LAYOUT_BYTES(extent, pe_count)                                                             \
    (3 * (extent) + 3 * PAGE + ((pe_count) + 1) * SYNC_WORDS * sizeof(long))

static struct memory lay_out(char *block, size_t extent)
{
    char *work = block + 2 * extent, *words = work + extent + 2 * PAGE;
    return (struct memory){.source = (long *)block,
                           .dest = (long *)(block + extent),
                           .work = {(double *)work, (double *)(work + extent / 2 + PAGE)},
                           .words = (long *)words,
                           .syncs = (long *)(words + PAGE)};
}

static void *place_cells(void)
{
    static _Alignas(PAGE) char globals[LAYOUT_BYTES(MOST_BYTES + PAGE, MOST_PES)];
    size_t extent = 0;
    for (size_t i = 0; i < cell_count; i++)
        if (cell_extent(&cells[i]) > extent)
            extent = (cell_extent(&cells[i]) + PAGE - 1) / PAGE * PAGE;
    char *heap = checked(shmem_align(PAGE, LAYOUT_BYTES(extent, pes)));
    for (size_t i = 0; i < cell_count; i++)
        cells[i].memory = lay_out(strcmp(cells[i].variant, "global") ? heap : globals, extent);
    return heap;
}

static void pin(void)
{
    cpu_set_t allowed, chosen;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return;
    CPU_ZERO(&chosen);
    for (int cpu = 0, skip = me % CPU_COUNT(&allowed); CPU_COUNT(&chosen) == 0; cpu++)
        if (CPU_ISSET(cpu, &allowed) && skip-- == 0)
            CPU_SET(cpu, &chosen);
    if (sched_setaffinity(0, sizeof chosen, &chosen) != 0)
        perror("gshmem-bench: --pin");
}

static FILE *open_csv(void)
{
    FILE *csv = NULL;
    if (me == 0 && options.csv)
        csv = strcmp(options.csv, "-") ? fopen(options.csv, "w") : stdout;
    int error = errno;
    if (maximum_over_pes(me == 0 && options.csv && !csv) > 0)
        refuse("cannot write %s: %s", options.csv, strerror(error));
    if (csv)
        fputs("row,memory,bytes,pes,iterations,ns,distance_before_ns,distance_after_ns\n", csv);
    return csv;
}

static int by_time(const void *a, const void *b)
{
    double first = ((const struct sample *)a)->nanoseconds;
    double second = ((const struct sample *)b)->nanoseconds;
    return (first > second) - (first < second);
}

static void print_table(struct sample *samples)
{
    char library[SHMEM_MAX_NAME_LEN], name[64];
    shmem_info_get_name(library);
    printf("%s, %d PEs, median of %d; every result was right\n", library, pes, options.rounds);
    printf("%-36s %13s %13s %9s %8s %9s\n", "row/memory/bytes", "ns", "least ns", "Mops/s", "GB/s",
           "distance");
    for (size_t i = 0; i < cell_count; i++, samples += options.rounds) {
        qsort(samples, options.rounds, sizeof *samples, by_time);
        struct sample median = samples[(options.rounds - 1) / 2];
        name_cell(&cells[i], name);
        printf("%-36s %13.2f %13.2f %9.3f %8.2f %9.0f\n", name, median.nanoseconds,
               samples[0].nanoseconds, 1e3 / median.nanoseconds,
               (double)cells[i].bytes / median.nanoseconds, median.distance_after);
    }
}

static void run_rounds(void)
{
    FILE *csv = open_csv();
    void *heap = place_cells();
    struct sample *samples = checked(calloc(cell_count * options.rounds + 1, sizeof *samples));
    if (options.pin)
        pin();
    measure_start();
    for (int round = 0; round < options.rounds; round++) {
        for (size_t i = 0; i < cell_count; i++) {
            struct cell *cell = &cells[i];
            /* In two parts, so that the file names the row in which a library crashed. */
            if (csv) {
                fprintf(csv, "%s,%s,%zu,", cell->row->name, cell->variant, cell->bytes);
                fflush(csv);
            }
            struct sample sample = measure(cell, options.seconds);
            samples[i * options.rounds + round] = sample;
            if (csv) {
                fprintf(csv, "%d,%ld,%.3f,%.0f,%.0f\n", pes, cell->iterations, sample.nanoseconds,
                        sample.distance_before, sample.distance_after);
                fflush(csv);
            }
        }
    }
    if (me == 0 && csv != stdout)
        print_table(samples);
    if (csv && csv != stdout && (ferror(csv) || fclose(csv) != 0)) {
        fprintf(stderr, "gshmem-bench: could not write all of %s\n", options.csv);
        shmem_global_exit(1);
    }
    free(samples);
    shmem_free(heap);
}

int main(int argc, char **argv)
{
    shmem_init();
    me = shmem_my_pe();
    pes = shmem_n_pes();
    last_pe = pes - 1;
    parse_options(argc, argv, &options);
    if (!options.list && (pes < 2 || pes > MOST_PES))
        refuse("needs 2 to %d PEs, not %d; start it with oshrun -n 2", MOST_PES, pes);
    choose_cells();
    if (!options.list)
        run_rounds();
    for (size_t i = 0; options.list && me == 0 && i < cell_count; i++) {
        char name[64];
        name_cell(&cells[i], name);
        puts(name);
    }
    fflush(stdout);
    shmem_finalize();
    return 0;
}
