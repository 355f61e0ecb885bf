/* The environment variables, declared once in settings.def. */
#ifndef GSH_BASE_SETTINGS_H
#define GSH_BASE_SETTINGS_H

#include <stdio.h>

#include "base/compiler.h"

typedef bool gsh_setting_presence; /* set to anything */
typedef bool gsh_setting_flag;
typedef size_t gsh_setting_size;      /* SIZE_MAX when unset */
typedef size_t gsh_setting_threshold; /* 0 when on, SIZE_MAX when off */
typedef double gsh_setting_seconds;   /* 0 when unset */
typedef int gsh_setting_count;        /* 0 when unset */
typedef const char *gsh_setting_text; /* trimmed, in the user's letter case; NULL when unset */
typedef enum { GSH_MODE_OFF, GSH_MODE_ON, GSH_MODE_AUTO } gsh_setting_mode;
typedef enum { GSH_MULTICAST_OFF, GSH_MULTICAST_ON, GSH_MULTICAST_FLOAT } gsh_setting_multicast;

/* A setting that must have the same value on all PEs. */
#define GSH_JOB_SETTING GSH_SETTING

extern GSH_HIDDEN struct gsh_settings {
#define GSH_SETTING(field, kind, variable, fallback, meaning) gsh_setting_##kind field;
#include "base/settings.def"
#undef GSH_SETTING
} gsh_settings;

/* Returns 0, or names a bad value and returns a status. */
int gsh_settings_read(const char *call);
/* Reads one field of gsh_settings before init, in silence: a bad value leaves the default. */
void gsh_settings_read_early(void *field);

/* For a variable that is unset: the text to take instead or NULL, and whose text that is. */
typedef const char *gsh_setting_stand_in(const char *variable, const char **name);
void gsh_settings_set_stand_in(gsh_setting_stand_in *function);
/* False if the text is none of the words for on and off. */
bool gsh_settings_parse_flag(const char *text, bool *on);

/* Returns the job settings as text, to be freed, for another PE to compare with its own. */
char *gsh_settings_describe_job(void);
/* Returns 0, or names a setting in which that PE differs and returns a status. */
int gsh_settings_compare_job(const char *call, const char *description, int pe);

/* Warns of each variable that seems meant as a setting but is none, and names the nearest. */
void gsh_settings_warn_of_typos(void);

void gsh_settings_print(FILE *out);

#endif
