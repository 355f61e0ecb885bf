#include "transport/cards.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_CARDS = 64, MOST_DEPTH = 64 };

/* The number that a file begins with, or -1. */
static long number_in(const char *folder, const char *name)
{
    char text[PATH_MAX + 64];
    snprintf(text, sizeof text, "%s/%s", folder, name);
    FILE *file = fopen(text, "re");
    if (!file)
        return -1;
    long number = fgets(text, sizeof text, file) ? strtol(text, NULL, 10) : -1;
    fclose(file);
    return number;
}

/* A device's folder lies within those of the bridges that lead to it. */
static long shared_folders(const char *one, const char *other)
{
    long shared = 0;
    for (; *one && *one == *other; one++, other++)
        shared += *one == '/';
    return shared;
}

/* Higher is better: by speed, as a slow card is seldom on the fast network; then by the bridges in
 * common; then by the socket. -1 for a card that is not found. */
static long merit_of(const char *sysfs, const char *card, int length, const char *gpu)
{
    char folder[PATH_MAX], device[PATH_MAX], rate[32];
    int name_length = (int)strcspn(card, ":");
    snprintf(folder, sizeof folder, "%s/class/infiniband/%.*s", sysfs, name_length, card);
    snprintf(rate, sizeof rate, "ports/%.*s/rate", length - name_length - 1,
             card + name_length + 1);
    long speed = number_in(folder, rate);
    strncat(folder, "/device", sizeof folder - strlen(folder) - 1);
    if (speed < 0 || !realpath(folder, device))
        return -1;
    bool same_socket = number_in(device, "numa_node") == number_in(gpu, "numa_node");
    return (speed * MOST_DEPTH + shared_folders(device, gpu)) * 2 + same_socket;
}

bool gsh_cards_choose(const char *sysfs, const char *cards, const char *gpu_bus_id, int rank,
                      char *name, size_t room)
{
    char link[PATH_MAX], gpu[PATH_MAX];
    snprintf(link, sizeof link, "%s/bus/pci/devices/%s", sysfs, gpu_bus_id);
    for (char *digit = strrchr(link, '/'); *digit; digit++)
        *digit = (char)tolower((unsigned char)*digit);
    if (!realpath(link, gpu))
        return false;

    const char *best[MOST_CARDS];
    int equals = 0;
    long highest = 0;
    for (const char *card = cards, *end; (end = strchr(card, ',')); card = end + 1) {
        long merit = merit_of(sysfs, card, (int)(end - card), gpu);
        if (merit > highest)
            highest = merit, equals = 0;
        if (merit == highest && equals < MOST_CARDS)
            best[equals++] = card;
    }
    if (equals > 0)
        snprintf(name, room, "%.*s", (int)strcspn(best[rank % equals], ","), best[rank % equals]);
    return equals > 0;
}
