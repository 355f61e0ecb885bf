#include "base/settings.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include <gshmem/common.h>

#include "base/error.h"

struct gsh_settings gsh_settings;

enum { NAME_BYTES = 64, VALUE_BYTES = 512 };

#define OPEN_MPI_SIZE "SHMEM_SYMMETRIC_HEAP_SIZE"

/* Parsers take trimmed text that lasts, or NULL when unset. They return NULL, or what they accept.
 */

static const char *parse_presence(const char *text, void *value)
{
    *(bool *)value = text != NULL;
    return NULL;
}

static const char *parse_flag(const char *text, void *value)
{
    static const char *const words[] = {"0", "1", "off", "on", "no", "yes", "false", "true"};
    for (size_t i = 0; i < GSH_COUNT_OF(words); i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *(bool *)value = i % 2;
            return NULL;
        }
    }
    return "1 or 0 (also on/off, yes/no, true/false)";
}

static const char *parse_mode(const char *text, void *value)
{
    bool on;
    if (strcasecmp(text, "auto") == 0)
        *(gsh_setting_mode *)value = GSH_MODE_AUTO;
    else if (parse_flag(text, &on) == NULL)
        *(gsh_setting_mode *)value = on ? GSH_MODE_ON : GSH_MODE_OFF;
    else
        return "auto, on or off";
    return NULL;
}

static const char *parse_multicast(const char *text, void *value)
{
    bool on;
    if (strcasecmp(text, "float") == 0)
        *(gsh_setting_multicast *)value = GSH_MULTICAST_FLOAT;
    else if (parse_flag(text, &on) == NULL)
        *(gsh_setting_multicast *)value = on ? GSH_MULTICAST_ON : GSH_MULTICAST_OFF;
    else
        return "on, off or float";
    return NULL;
}

/* Returns what follows a non-negative decimal number and its blanks, or NULL if there is none.
 * strtod would follow the program's locale, and take "nan" and hexadecimal. */
static const char *scan_number(const char *text, long double *number)
{
    long double digits = 0, divisor = 1;
    bool any = false, fraction = false;
    for (text += *text == '+';; text++) {
        if (*text == '.' && !fraction) {
            fraction = true;
        } else if (isdigit((unsigned char)*text)) {
            any = true;
            digits = digits * 10 + (*text - '0');
            divisor *= fraction ? 10 : 1;
        } else {
            break;
        }
    }
    if (tolower((unsigned char)*text) == 'e') {
        char *end;
        long exponent = strtol(text + 1, &end, 10);
        if (end == text + 1 || exponent < -99 || exponent > 99)
            return NULL;
        for (long i = labs(exponent); i > 0; i--)
            *(exponent < 0 ? &divisor : &digits) *= 10;
        text = end;
    }
    *number = digits / divisor;
    return any ? text + strspn(text, " \t") : NULL;
}

static const char *parse_size(const char *text, void *value)
{
    static const char accepted[] = "a size below 1024T, such as 1048576, 512M or 1.5G";
    static const char multipliers[] = "kmgt";
    *(size_t *)value = SIZE_MAX;
    if (!text)
        return NULL;
    long double bytes;
    const char *unit = scan_number(text, &bytes);
    if (!unit)
        return accepted;
    if (*unit && strcasecmp(unit, "b") != 0) {
        /* The standard ignores whatever follows the multiplier. */
        const char *multiplier = strchr(multipliers, tolower((unsigned char)*unit));
        if (!multiplier)
            return accepted;
        bytes *= (long double)(GSH_KIB << 10 * (multiplier - multipliers));
    }
    if (!(bytes < (long double)(GSH_GIB << 20)))
        return accepted;
    size_t whole = (size_t)bytes;
    *(size_t *)value = whole + ((long double)whole < bytes);
    return NULL;
}

static const char *parse_threshold(const char *text, void *value)
{
    bool on;
    if (parse_flag(text, &on) != NULL)
        return parse_size(text, value) ? "on, off, or the smallest size, such as 64K" : NULL;
    *(size_t *)value = on ? 0 : SIZE_MAX;
    return NULL;
}

static const char *parse_seconds(const char *text, void *value)
{
    long double seconds = 0;
    bool on;
    if (text && (parse_flag(text, &on) != NULL || on)) {
        const char *unit = scan_number(text, &seconds);
        if (!unit || (*unit && strcasecmp(unit, "s") != 0) || !(seconds <= 1e6))
            return "a number of seconds up to a million, such as 30 or 0.5, or off";
    }
    *(double *)value = (double)seconds;
    return NULL;
}

static const char *parse_count(const char *text, void *value)
{
    long double count = 0;
    const char *rest = text ? scan_number(text, &count) : "";
    if (!rest || *rest || !(count <= INT_MAX) || count != (int)count)
        return "a whole number, such as 16";
    *(gsh_setting_count *)value = (int)count;
    return NULL;
}

static const char *parse_text(const char *text, void *value)
{
    for (const char *letter = text; letter && *letter; letter++)
        if (iscntrl((unsigned char)*letter) || letter - text == VALUE_BYTES - 1)
            return "one line of at most 511 characters";
    *(gsh_setting_text *)value = text;
    return NULL;
}

static const struct setting {
    const char *variable, *fallback, *meaning;
    const char *(*parse)(const char *text, void *value);
    void *value;
    bool of_job;
} table[] = {
#undef GSH_JOB_SETTING
#define GSH_SETTING(field, kind, variable, fallback, meaning)                                      \
    {variable, fallback, meaning, parse_##kind, &gsh_settings.field, false},
#define GSH_JOB_SETTING(field, kind, variable, fallback, meaning)                                  \
    {variable, fallback, meaning, parse_##kind, &gsh_settings.field, true},
#include "base/settings.def"
#undef GSH_SETTING
};

bool gsh_settings_parse_flag(const char *text, bool *on)
{
    return parse_flag(text, on) == NULL;
}

static gsh_setting_stand_in *stand_in;

void gsh_settings_set_stand_in(gsh_setting_stand_in *function)
{
    stand_in = function;
}

/* Finds a setting's text under any of its names, and gives the name that was used. */
static const char *look_up(const struct setting *setting, char name[NAME_BYTES])
{
    snprintf(name, NAME_BYTES, "%s", setting->variable);
    if (!getenv(name) && strncmp(name, "SHMEM_", 6) == 0)
        snprintf(name, NAME_BYTES, "SMA_%s", setting->variable + 6);
    if (!getenv(name) && setting->value == &gsh_settings.symmetric_size)
        snprintf(name, NAME_BYTES, OPEN_MPI_SIZE);
    if (getenv(name) || !stand_in)
        return getenv(name);
    const char *other = setting->variable, *text = stand_in(setting->variable, &other);
    snprintf(name, NAME_BYTES, "%s", other);
    return text;
}

static char *trimmed_copy(const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    size_t length = strlen(text);
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        length--;
    return memcpy(gsh_xcalloc(length + 1, 1), text, length);
}

int gsh_settings_read(const char *call)
{
    static char *texts[GSH_COUNT_OF(table)];
    for (size_t i = 0; i < GSH_COUNT_OF(table); i++) {
        const struct setting *setting = &table[i];
        char name[NAME_BYTES];
        const char *given = look_up(setting, name);
        char *text = given ? trimmed_copy(given) : NULL;
        bool use_text = text && (*text || setting->parse == parse_presence);
        const char *accepted = setting->parse(use_text ? text : setting->fallback, setting->value);
        if (accepted) {
            free(text);
            return gsh_error(GSHMEM_ERR_INVALID, call, "%s=\"%.100s\" is not valid; use %s", name,
                             given, accepted);
        }
        free(texts[i]);
        texts[i] = text;
    }
    gsh_error_debugs = gsh_settings.debug;
    return 0;
}

void gsh_settings_read_early(void *field)
{
    const struct setting *setting = table;
    while (setting->value != field)
        setting++;
    char name[NAME_BYTES];
    const char *given = look_up(setting, name);
    char *text = given ? trimmed_copy(given) : NULL;
    if (!text || setting->parse(text, field) != NULL)
        setting->parse(setting->fallback, field);
    free(text);
}

/* Spells each value in one way, however it was given. */
static void spell(const struct setting *setting, char text[VALUE_BYTES])
{
    static const char *const modes[] = {
        [GSH_MODE_OFF] = "off", [GSH_MODE_ON] = "on", [GSH_MODE_AUTO] = "auto"};
    static const char *const multicasts[] = {
        [GSH_MULTICAST_OFF] = "off", [GSH_MULTICAST_ON] = "on", [GSH_MULTICAST_FLOAT] = "float"};
    const void *value = setting->value;
    snprintf(text, VALUE_BYTES, "unset");
    if (setting->parse == parse_flag || (setting->parse == parse_presence && *(const bool *)value))
        snprintf(text, VALUE_BYTES, "%d", *(const bool *)value);
    else if (setting->parse == parse_mode)
        snprintf(text, VALUE_BYTES, "%s", modes[*(const gsh_setting_mode *)value]);
    else if (setting->parse == parse_multicast)
        snprintf(text, VALUE_BYTES, "%s", multicasts[*(const gsh_setting_multicast *)value]);
    else if (setting->parse == parse_threshold && *(const size_t *)value % SIZE_MAX == 0)
        snprintf(text, VALUE_BYTES, "%s", *(const size_t *)value ? "off" : "on");
    else if ((setting->parse == parse_size || setting->parse == parse_threshold) &&
             *(const size_t *)value != SIZE_MAX)
        snprintf(text, VALUE_BYTES, "%zu", *(const size_t *)value);
    else if (setting->parse == parse_seconds && *(const double *)value > 0)
        snprintf(text, VALUE_BYTES, "%g", *(const double *)value);
    else if (setting->parse == parse_count)
        snprintf(text, VALUE_BYTES, "%d", *(const int *)value);
    else if (setting->parse == parse_text && *(const gsh_setting_text *)value)
        snprintf(text, VALUE_BYTES, "%s", *(const gsh_setting_text *)value);
}

char *gsh_settings_describe_job(void)
{
    char *description = gsh_xcalloc(GSH_COUNT_OF(table), VALUE_BYTES + 1), *end = description;
    for (const struct setting *setting = table; setting < table + GSH_COUNT_OF(table); setting++) {
        if (!setting->of_job)
            continue;
        spell(setting, end);
        end += strlen(end);
        *end++ = '\n';
        *end = '\0';
    }
    return description;
}

int gsh_settings_compare_job(const char *call, const char *description, int pe)
{
    for (const struct setting *setting = table; setting < table + GSH_COUNT_OF(table); setting++) {
        if (!setting->of_job)
            continue;
        char mine[VALUE_BYTES];
        spell(setting, mine);
        size_t length = strcspn(description, "\n");
        if (length != strlen(mine) || strncasecmp(description, mine, length) != 0)
            return gsh_error(GSHMEM_ERR_INVALID, call,
                             "%s is %.200s here and %.*s on PE %d; give all PEs the same value "
                             "(oshrun and prterun pass a variable on with -x)",
                             setting->variable, mine, (int)gsh_min(length, 200), description, pe);
        description += length + (description[length] != '\0');
    }
    return 0;
}

/* Insertions, deletions, replacements and swaps of neighbours (Damerau-Levenshtein), ignoring the
 * case of `a`. Both are shorter than NAME_BYTES. */
static size_t edit_distance(const char *a, size_t a_length, const char *b)
{
    size_t b_length = strlen(b), rows[3][NAME_BYTES] = {{0}};
    for (size_t j = 0; j <= b_length; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        size_t *row = rows[i % 3], *above = rows[(i - 1) % 3], *two_above = rows[(i + 1) % 3];
        int letter = toupper((unsigned char)a[i - 1]);
        row[0] = i;
        for (size_t j = 1; j <= b_length; j++) {
            row[j] =
                gsh_min(above[j - 1] + (letter != b[j - 1]), gsh_min(above[j], row[j - 1]) + 1);
            if (i > 1 && j > 1 && letter == b[j - 2] &&
                toupper((unsigned char)a[i - 2]) == b[j - 1])
                row[j] = gsh_min(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

/* A name's first word may be mistyped too. */
static bool resembles_a_prefix(const char *name, size_t length)
{
    return edit_distance(name, length, "GSHMEM") <= 1 ||
           edit_distance(name, length, "SHMEM") <= 1 || edit_distance(name, length, "SMA") == 0;
}

static bool is_a_setting(const char *name)
{
    for (const struct setting *setting = table; setting < table + GSH_COUNT_OF(table); setting++)
        if (strcmp(name, setting->variable) == 0 ||
            (strncmp(name, "SMA_", 4) == 0 && strncmp(setting->variable, "SHMEM_", 6) == 0 &&
             strcmp(name + 4, setting->variable + 6) == 0))
            return true;
    return strcmp(name, OPEN_MPI_SIZE) == 0;
}

struct suggestion {
    const struct setting *setting;
    size_t distance, length; /* of the parts after the prefixes */
};

static void consider(struct suggestion *best, const char *rest, const char *spelling,
                     const struct setting *setting)
{
    const char *its_rest = strchr(spelling, '_') + 1;
    size_t distance = edit_distance(rest, strlen(rest), its_rest);
    if (distance < best->distance)
        *best = (struct suggestion){setting, distance, strlen(its_rest)};
}

/* The compiler wrappers and the project's scripts use the prefix too, and sites name paths with it,
 * as in GSHMEM_ROOT. */
static bool belongs_to_a_script(const char *entry)
{
    static const char *const starts[] = {"CC=",     "CXX=",     "NVCC=",      "MPICC=", "JOBS=",
                                         "OSHRUN=", "PRTERUN=", "BUILD_DIR=", "TEST_",  "BENCH_"};
    for (size_t i = 0; i < GSH_COUNT_OF(starts); i++)
        if (strncmp(entry + strlen("GSHMEM_"), starts[i], strlen(starts[i])) == 0)
            return true;
    return strchr(entry, '/') != NULL;
}

/* Every GSHMEM_ name is meant for us. Other libraries have many SHMEM_ names of their own, so one
 * with any other prefix must be close to a setting. */
void gsh_settings_warn_of_typos(void)
{
    for (char **entry = environ; entry && *entry; entry++) {
        char name[NAME_BYTES];
        snprintf(name, sizeof name, "%.*s", (int)strcspn(*entry, "="), *entry);
        size_t prefix = strcspn(name, "_");
        bool ours = strncasecmp(name, "GSHMEM_", 7) == 0;
        if (!name[prefix] || prefix > 7 || !resembles_a_prefix(name, prefix) ||
            is_a_setting(name) || (ours && belongs_to_a_script(*entry)))
            continue;
        struct suggestion best = {.distance = SIZE_MAX};
        for (const struct setting *setting = table; setting < table + GSH_COUNT_OF(table);
             setting++) {
            consider(&best, name + prefix + 1, setting->variable, setting);
            if (setting->value == &gsh_settings.symmetric_size) {
                consider(&best, name + prefix + 1, OPEN_MPI_SIZE, setting);
                consider(&best, name + prefix + 1, "SHMEM_HEAP_SIZE", setting);
            }
        }
        if (ours || best.distance <= (best.length + 2) / 5)
            gsh_error_warn(NULL, "%s is not a setting; did you mean %s?", name,
                           best.setting->variable);
    }
}

void gsh_settings_print(FILE *out)
{
    for (const struct setting *setting = table; setting < table + GSH_COUNT_OF(table); setting++) {
        char value[VALUE_BYTES];
        spell(setting, value);
        fprintf(out, "  %-21s %-11s %s\n", setting->variable, value, setting->meaning);
    }
}
