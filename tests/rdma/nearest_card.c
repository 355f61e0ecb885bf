/* nearest_card SYSFS CARDS GPU RANK: prints the card that gshmem would choose, or "none". */
#include <stdio.h>
#include <stdlib.h>

#include "transport/cards.h"

int main(int argc, char **argv)
{
    char name[64];
    if (argc != 5)
        return 2;
    int rank = (int)strtol(argv[4], NULL, 10);
    puts(gsh_cards_choose(argv[1], argv[2], argv[3], rank, name, sizeof name) ? name : "none");
    return 0;
}
