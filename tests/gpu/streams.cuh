/* What the tests of calls on streams share. */
#ifndef GSH_TESTS_GPU_STREAMS_CUH
#define GSH_TESTS_GPU_STREAMS_CUH

#include "support.cuh"

#define ENQUEUE(routine, ...) CHECK_EQ(routine##_on_stream(__VA_ARGS__), 0)

struct Stream {
    cudaStream_t handle = nullptr;
    explicit Stream(int priority = 0)
    {
        CUDA(cudaStreamCreateWithPriority(&handle, cudaStreamNonBlocking, priority));
    }
    Stream(const Stream &) = delete;
    ~Stream() { CUDA(cudaStreamDestroy(handle)); }
    operator cudaStream_t() const { return handle; }
};

template <class Enqueue>
cudaGraph_t capture(cudaStream_t stream, Enqueue enqueue)
{
    cudaGraph_t graph;
    CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    enqueue();
    CUDA(cudaStreamEndCapture(stream, &graph));
    return graph;
}

#endif
