/* A library whose constructor runs before gshmem's, and calls back into held_globals.c. */
void hold_in_library(void);

__attribute__((constructor)) static void on_load(void)
{
    hold_in_library();
}
