/* The library's own kernels, as one module with one copy of the state. */
#define GSHMEMI_LIBRARY

#include "run_collective.cuh"
#include "run_exchange.cuh"
#include "run_pipe.cuh"
#include "run_stage.cuh"
#include "run_transfer.cuh"
#include "serve_inbox.cuh"
