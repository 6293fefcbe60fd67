/* A CUDA card as a device. */
#include "kernels/device/cuda.cuh"

extern "C" {
#include "kernels/device/backends.h"
}

#include <cstdio>
#include <cstring>

int sheaf_card_count(void)
{
    int count = 0;
    const cudaError_t error = cudaGetDeviceCount(&count);
    if (error == cudaSuccess)
        return count;
    cudaGetLastError();
    int driver = 0;
    cudaDriverGetVersion(&driver);
    sheaf_set_message("%s", driver ? cudaGetErrorString(error) : "no NVIDIA driver is installed");
    return 0;
}

int sheaf_card_current(void)
{
    int ordinal = 0;
    cudaGetDevice(&ordinal);
    return ordinal;
}

sheaf_status sheaf_card_describe(int ordinal, sheaf_card *card)
{
    cudaDeviceProp properties;
    size_t free_bytes = 0, total_bytes = 0;
    SHEAF_CHECK(sheaf_cuda_check(cudaSetDevice(ordinal), "select a card"));
    SHEAF_CHECK(sheaf_cuda_check(cudaGetDeviceProperties(&properties, ordinal), "describe a card"));
    SHEAF_CHECK(sheaf_cuda_check(cudaMemGetInfo(&free_bytes, &total_bytes), "measure a card's memory"));
    snprintf(card->name, sizeof card->name, "%s", properties.name);
    memcpy(card->uuid, properties.uuid.bytes, sizeof card->uuid);
    card->free_bytes = static_cast<int64_t>(free_bytes);
    card->total_bytes = static_cast<int64_t>(total_bytes);
    return SHEAF_OK;
}

const char *sheaf_cuda_version(void)
{
    return "CUDA " SHEAF_CUDA_VERSION;
}

static sheaf_status attach(sheaf_device *device)
{
    return sheaf_cuda_check(cudaSetDevice(device->ordinal), "select a card");
}

static sheaf_status open_device(sheaf_device *device)
{
    cudaStream_t stream;
    cudaEvent_t event;
    SHEAF_CHECK(attach(device));
    SHEAF_CHECK(sheaf_cuda_check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "make a stream"));
    device->stream = stream;
    /* Waiting on the stream itself would spin, on a core that the readers and the writer need. */
    SHEAF_CHECK(sheaf_cuda_check(cudaEventCreateWithFlags(&event, cudaEventBlockingSync | cudaEventDisableTiming),
                                 "make an event"));
    device->event = event;
    return SHEAF_OK;
}

static void close_device(sheaf_device *device)
{
    sheaf_cublas_close(device);
    if (device->event)
        cudaEventDestroy(static_cast<cudaEvent_t>(device->event));
    if (device->stream)
        cudaStreamDestroy(sheaf_stream(device));
}

static cudaEvent_t event_of(const sheaf_device *device)
{
    return static_cast<cudaEvent_t>(device->event);
}

/* A graph that the caller is recording cannot depend on what lies outside it. */
static bool is_recording(const sheaf_device *device)
{
    cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    cudaStreamIsCapturing(sheaf_stream(device), &status);
    return status != cudaStreamCaptureStatusNone;
}

static sheaf_status mark(sheaf_device *device)
{
    return is_recording(device)
               ? SHEAF_OK
               : sheaf_cuda_check(cudaEventRecord(event_of(device), sheaf_stream(device)), "order its work");
}

static sheaf_status follow(sheaf_device *device)
{
    return is_recording(device)
               ? SHEAF_OK
               : sheaf_cuda_check(cudaStreamWaitEvent(sheaf_stream(device), event_of(device)), "order its work");
}

static sheaf_status reach(sheaf_device *device)
{
    return sheaf_cuda_check(cudaEventSynchronize(event_of(device)), "finish its work");
}

static sheaf_status wait(sheaf_device *device)
{
    SHEAF_CHECK(sheaf_cuda_check(cudaEventRecord(event_of(device), sheaf_stream(device)), "finish its work"));
    return reach(device);
}

static sheaf_status is_idle(sheaf_device *device, bool *idle)
{
    const cudaError_t error = cudaStreamQuery(sheaf_stream(device));
    *idle = error == cudaSuccess;
    return error == cudaErrorNotReady ? SHEAF_OK : sheaf_cuda_check(error, "finish its work");
}

static sheaf_status allocate(int64_t bytes, void **memory)
{
    if (sheaf_cuda_check(cudaMalloc(memory, sheaf_max(bytes, 1)), "allocate") == SHEAF_OK)
        return SHEAF_OK;
    return sheaf_fail(SHEAF_FAILED, "%s (%lld bytes were wanted); lower --device-memory", sheaf_message(),
                      static_cast<long long>(bytes));
}

static void release(void *memory)
{
    cudaFree(memory);
}

static sheaf_status allocate_pinned(int64_t bytes, void **memory)
{
    return sheaf_cuda_check(cudaMallocHost(memory, sheaf_max(bytes, 1)), "pin host memory");
}

static void release_pinned(void *memory)
{
    cudaFreeHost(memory);
}

static sheaf_status clear(sheaf_device *device, void *memory, int64_t bytes)
{
    return sheaf_cuda_check(cudaMemsetAsync(memory, 0, bytes, sheaf_stream(device)), "clear memory");
}

static sheaf_status copy(sheaf_device *device, void *target, const void *source, int64_t bytes)
{
    return sheaf_cuda_check(cudaMemcpyAsync(target, source, bytes, cudaMemcpyDefault, sheaf_stream(device)), "copy");
}

static sheaf_status copy_rows(sheaf_device *device, const sheaf_rows *rows)
{
    if (rows->count > 1 && sheaf_max(rows->target_step, rows->source_step) <= INT32_MAX)
        return sheaf_cuda_check(cudaMemcpy2DAsync(rows->target, rows->target_step, rows->source, rows->source_step,
                                                  rows->bytes, rows->count, cudaMemcpyDefault, sheaf_stream(device)),
                                "copy");
    for (int64_t row = 0; row < rows->count; row++)
        SHEAF_CHECK(
            copy(device, rows->target + row * rows->target_step, rows->source + row * rows->source_step, rows->bytes));
    return SHEAF_OK;
}

static sheaf_status record(sheaf_device *device, sheaf_routine *routine)
{
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t recording = nullptr;
    SHEAF_CHECK(sheaf_cuda_check(cudaStreamBeginCapture(sheaf_stream(device), cudaStreamCaptureModeThreadLocal),
                                 "record a graph"));
    sheaf_status status = routine->run(routine->argument);
    const cudaError_t ending = cudaStreamEndCapture(sheaf_stream(device), &graph);
    if (status == SHEAF_OK)
        status = sheaf_cuda_check(ending == cudaSuccess ? cudaGraphInstantiate(&recording, graph) : ending,
                                  "record a graph");
    if (graph)
        cudaGraphDestroy(graph);
    routine->recording = recording;
    return status;
}

static sheaf_status repeat(sheaf_device *device, sheaf_routine *routine)
{
    if (!routine->recording)
        SHEAF_CHECK(record(device, routine));
    return sheaf_cuda_check(cudaGraphLaunch(static_cast<cudaGraphExec_t>(routine->recording), sheaf_stream(device)),
                            "run a graph");
}

static void forget(sheaf_routine *routine)
{
    if (routine->recording)
        cudaGraphExecDestroy(static_cast<cudaGraphExec_t>(routine->recording));
    routine->recording = nullptr;
}

const sheaf_device_ops sheaf_cuda_device = {
    .open = open_device,
    .close = close_device,
    .attach = attach,
    .wait = wait,
    .mark = mark,
    .follow = follow,
    .reach = reach,
    .is_idle = is_idle,
    .allocate = allocate,
    .release = release,
    .allocate_pinned = allocate_pinned,
    .release_pinned = release_pinned,
    .clear = clear,
    .copy = copy,
    .copy_rows = copy_rows,
    .fft_create = sheaf_cufft_create,
    .fft_run = sheaf_cufft_run,
    .fft_destroy = sheaf_cufft_destroy,
    .sort = sheaf_cuda_sort,
    .rank = sheaf_cuda_rank,
    .multiply = sheaf_cublas_multiply,
    .repeat = repeat,
    .forget = forget,
};
