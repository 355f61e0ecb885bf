/* What the generated functions call. */
#ifndef GSH_API_CORE_H
#define GSH_API_CORE_H

#include <gshmem.h>
#include <pshmem.h>

#include "base/error.h"
#include "base/trace.h"
#include "coll/any/any.h"
#include "coll/coll.h"
#include "gpu/modules.h"
#include "rma/atomic.h"
#include "rma/await.h"
#include "rma/exchange.h"
#include "rma/lock.h"
#include "rma/pipe.h"
#include "rma/short_atomic.h"
#include "rma/stream_pipe.h"
#include "rma/strided.h"
#include "rma/transfer.h"
#include "runtime/adopted.h"
#include "runtime/attach.h"
#include "runtime/lifecycle.h"
#include "runtime/memory.h"
#include "runtime/query.h"
#include "runtime/shutdown.h"
#include "team/active_set.h"
#include "team/context.h"
#include "team/split.h"

/* For a body that many routines share. GCC would copy it for each constant argument. */
#if __has_attribute(noclone)
#define GSH_ONE_COPY static __attribute__((noinline, noclone))
#else
#define GSH_ONE_COPY static __attribute__((noinline))
#endif

#endif
