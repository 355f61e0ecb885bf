#include "coll/families.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"

#define FAMILY(pattern, name, family, title, traits) &gsh_##family##_family,
const struct gsh_family *const gsh_families[] = {GSHMEMI_SHAPES(FAMILY)};

struct word {
    const char *text;
    size_t length;
};

/* A hyphen may stand for an underscore. */
static bool spells(struct word word, const char *name)
{
    if (!name || strlen(name) != word.length)
        return false;
    for (size_t i = 0; i < word.length; i++)
        if ((word.text[i] == '-' ? '_' : tolower((unsigned char)word.text[i])) != name[i])
            return false;
    return true;
}

static struct gsh_forced named(const struct gsh_family *family, struct word name)
{
    struct gsh_forced found = {0};
    for (int row = 0; row < GSH_MOST_ALGORITHMS; row++)
        if (spells(name, family->host[row].name))
            found.host = &family->host[row];
    for (int row = 0; row < GSH_MOST_GPU_ALGORITHMS && family->gpu[row]; row++)
        if (spells(name, family->gpu[row]->name))
            found.gpu = family->gpu[row];
    return found;
}

/* On the host, on the GPU, or on both if both have an algorithm of that name. */
static bool force(struct word family, struct word name)
{
    struct gsh_forced found = {0};
    for (int pattern = 0; pattern < GSHMEMI_PATTERN_COUNT; pattern++) {
        if (!spells(family, gsh_families[pattern]->name))
            continue;
        found = named(gsh_families[pattern], name);
        gsh_forced[pattern].host = found.host ? found.host : gsh_forced[pattern].host;
        gsh_forced[pattern].gpu = found.gpu ? found.gpu : gsh_forced[pattern].gpu;
    }
    return found.host || found.gpu;
}

static void list_algorithms(FILE *list, const struct gsh_family *family)
{
    fputs(family->name, list);
    for (int row = 0; row < GSH_MOST_ALGORITHMS && family->host[row].name; row++)
        fprintf(list, "%c%s", row > 0 ? '|' : '=', family->host[row].name);
    for (int row = 0; row < GSH_MOST_GPU_ALGORITHMS && family->gpu[row]; row++) {
        const char *name = family->gpu[row]->name;
        if (!named(family, (struct word){name, strlen(name)}).host)
            fprintf(list, "|%s", name);
    }
}

_Noreturn static void refuse_setting(const char *call)
{
    char names[512];
    FILE *list = fmemopen(names, sizeof names, "w");
    for (int pattern = 0; list && pattern < GSHMEMI_PATTERN_COUNT; pattern++) {
        int first = 0;
        while (gsh_families[first] != gsh_families[pattern])
            first++;
        if (first < pattern)
            continue;
        fputs(pattern > 0 ? ", " : "", list);
        list_algorithms(list, gsh_families[pattern]);
    }
    gsh_error_fatal(call, "GSHMEM_COLL_ALGORITHMS=\"%.100s\" is not valid; use a list of %s",
                    gsh_settings.coll_algorithms,
                    list && fclose(list) == 0 ? names : "collective=algorithm");
}

void gsh_families_read_setting(const char *call)
{
    static const char blanks[] = " \t", between[] = " \t,", ends[] = " \t,=";
    memset(gsh_forced, 0, sizeof gsh_forced);
    const char *text = gsh_settings.coll_algorithms ? gsh_settings.coll_algorithms : "";
    while (*(text += strspn(text, between))) {
        struct word family = {text, strcspn(text, ends)};
        const char *equals = text + family.length + strspn(text + family.length, blanks);
        if (*equals != '=')
            refuse_setting(call);
        text = equals + 1 + strspn(equals + 1, blanks);
        struct word name = {text, strcspn(text, ends)};
        if (!force(family, name))
            refuse_setting(call);
        text += name.length;
    }
    const struct gsh_algorithm *barrier = gsh_forced[GSHMEMI_SYNC].host;
    gsh_forced_barrier = barrier ? (int)(barrier - gsh_sync_family.host) : -1;
}
