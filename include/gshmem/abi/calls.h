/* How a kernel names the call that it is in, for messages and checks.
 *
 * Each routine has a number from 1, for good (src/api/routine_numbers.txt). A call is that number
 * times GSHMEMI_FORMS, plus its form. So a routine can gain a form, and renumber nothing. */
#ifndef GSHMEM_ABI_CALLS_H
#define GSHMEM_ABI_CALLS_H

#include <gshmem/abi/base.h>

enum gshmemi_form {
    GSHMEMI_FORM_THREAD,
    GSHMEMI_FORM_WARP,
    GSHMEMI_FORM_BLOCK,
    GSHMEMI_FORM_STREAM,
    GSHMEMI_FORMS
};

/* The same routine, called by one thread. */
#define GSHMEMI_PLAIN_FORM(call) ((call) / GSHMEMI_FORMS * GSHMEMI_FORMS)

#endif
