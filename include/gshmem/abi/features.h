/* How far this device ABI has grown. `scripts/abi add` writes this file, and goes up a level each
 * time that something has been appended. A library serves modules up to its own level. */
#ifndef GSHMEM_ABI_FEATURES_H
#define GSHMEM_ABI_FEATURES_H

#define GSHMEMI_DEVICE_FEATURES 3

/* clang-format off */
#define GSHMEMI_FEATURE_LEVELS(X) X(1) X(2) X(3)
/* clang-format on */

#endif
