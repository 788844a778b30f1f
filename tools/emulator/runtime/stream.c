/* Streams and events. Work runs only when something waits for it, so that a missing wait shows. */
#include "runtime.h"

#include "common/report.h"

#include <stdalign.h>
#include <stdlib.h>

/* A GPU's queues are finite too: past these sizes a stream catches up. */
enum { MOST_QUEUED_WORK = 16384, MOST_QUEUED_BYTES = 256 << 20 };

typedef struct work {
    struct work *next;
    uint64_t sequence; /* the order of the calls, over all streams */
    emulator_work *run;
    size_t size;
    alignas(max_align_t) char payload[];
} work;

typedef struct CUstream_st {
    struct CUstream_st *next;
    int device;
    bool blocking; /* it and its device's default stream wait for each other */
    work *first, *last;
    size_t queued_work, queued_bytes;
} stream_queue;

/* A place in a stream. */
typedef struct mark {
    stream_queue *stream;
    uint64_t sequence;
} mark;

typedef struct CUevent_st {
    struct CUevent_st *next;
    int device;
    mark recorded;
} event_record;

static stream_queue default_streams[EMULATOR_MAX_DEVICES];
static stream_queue *streams; /* all that exist, the default ones once they are used */
static event_record *events;
static uint64_t last_sequence;

static stream_queue **stream_link(const stream_queue *stream)
{
    stream_queue **link = &streams;
    while (*link && *link != stream)
        link = &(*link)->next;
    return link;
}

static bool is_default(const stream_queue *stream)
{
    return stream == &default_streams[stream->device];
}

static cudaError_t resolve(cudaStream_t handle, stream_queue **stream)
{
    if (handle == cudaStreamPerThread) // NOLINT(performance-no-int-to-ptr)
        return reported(cudaErrorNotSupported, "cudaStreamPerThread is not emulated");
    *stream = handle;
    if (!handle || handle == cudaStreamLegacy) { // NOLINT(performance-no-int-to-ptr)
        *stream = &default_streams[emulator_current_device()];
        (*stream)->device = emulator_current_device();
        (*stream)->blocking = true;
        *stream_link(*stream) = *stream;
    }
    if (!*stream || !*stream_link(*stream))
        return reported(cudaErrorInvalidResourceHandle, "bad stream: %p does not exist",
                        (void *)handle);
    return *device_sticky_error((*stream)->device);
}

/* Runs a stream's work up to `sequence`, and only so much of other streams as that waits for. */
static cudaError_t run_until(stream_queue *stream, uint64_t sequence)
{
    cudaError_t *sticky = device_sticky_error(stream->device);
    while (stream->first && stream->first->sequence <= sequence) {
        work *next = stream->first;
        for (stream_queue *other = streams; stream->blocking && other; other = other->next)
            if (other->blocking && other->device == stream->device &&
                is_default(other) != is_default(stream))
                run_until(other, next->sequence);
        cudaError_t error = *sticky == cudaSuccess ? next->run(next->payload, stream->device) : 0;
        if (*sticky == cudaSuccess)
            *sticky = error;
        stream->first = next->next;
        stream->queued_work--;
        stream->queued_bytes -= next->size;
        free(next);
    }
    return *sticky;
}

cudaError_t stream_finish(cudaStream_t handle)
{
    stream_queue *stream = NULL;
    cudaError_t error = resolve(handle, &stream);
    if (error != cudaSuccess)
        return error;
    emulator_activity_so_far()->waits++;
    for (stream_queue *other = streams; is_default(stream) && other; other = other->next)
        if (other->blocking && other->device == stream->device)
            run_until(other, last_sequence);
    return run_until(stream, last_sequence);
}

/* The stream that was used last goes first, so that it finds unfinished what it never waited for.
 */
cudaError_t device_finish(int device)
{
    emulator_activity_so_far()->waits++;
    for (;;) {
        stream_queue *latest = NULL;
        for (stream_queue *stream = streams; stream; stream = stream->next)
            if (stream->device == device && stream->first &&
                (!latest || stream->last->sequence > latest->last->sequence))
                latest = stream;
        if (!latest)
            return *device_sticky_error(device);
        run_until(latest, last_sequence);
    }
}

void all_devices_finish(void)
{
    for (int device = 0; device < emulator_read_settings()->devices; device++)
        device_finish(device);
}

cudaError_t emulator_check_stream(cudaStream_t handle, const char *caller)
{
    stream_queue *stream = NULL;
    cudaError_t error = resolve(handle, &stream);
    if (error != cudaSuccess || stream->device == emulator_current_device())
        return error;
    return reported(cudaErrorInvalidResourceHandle,
                    "wrong device in %s: the stream is on device %d, but device %d is current",
                    caller, stream->device, emulator_current_device());
}

cudaError_t emulator_enqueue(cudaStream_t handle, emulator_work *run, size_t size, void **payload)
{
    stream_queue *stream = NULL;
    cudaError_t error = resolve(handle, &stream);
    if (error == cudaSuccess &&
        (stream->queued_work >= MOST_QUEUED_WORK || stream->queued_bytes >= MOST_QUEUED_BYTES))
        error = run_until(stream, last_sequence);
    if (error != cudaSuccess)
        return error;
    work *fresh = malloc(sizeof *fresh + size);
    if (!fresh)
        return cudaErrorMemoryAllocation;
    *fresh = (work){.sequence = ++last_sequence, .run = run, .size = size};
    *(stream->first ? &stream->last->next : &stream->first) = fresh;
    stream->last = fresh;
    stream->queued_work++;
    stream->queued_bytes += size;
    *payload = fresh->payload;
    return cudaSuccess;
}

static cudaError_t create_stream(cudaStream_t *created, unsigned flags)
{
    if (!created || flags > cudaStreamNonBlocking)
        return cudaErrorInvalidValue;
    *created = emulator_new_thing(sizeof **created);
    if (!*created)
        return cudaErrorMemoryAllocation;
    **created = (stream_queue){streams, emulator_current_device(), .blocking = !flags};
    streams = *created;
    return cudaSuccess;
}

static cudaError_t destroy_stream(cudaStream_t stream)
{
    if (!*stream_link(stream) || is_default(stream))
        return cudaErrorInvalidResourceHandle;
    cudaError_t error = run_until(stream, last_sequence);
    *stream_link(stream) = stream->next;
    emulator_free_thing(stream);
    return error;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags)
{
    return EMULATOR_CALL(create_stream(stream, flags));
}

cudaError_t cudaStreamCreate(cudaStream_t *stream)
{
    return cudaStreamCreateWithFlags(stream, cudaStreamDefault);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream)
{
    return EMULATOR_CALL(destroy_stream(stream));
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    return EMULATOR_CALL(stream_finish(stream));
}

/* A query does the work, or a loop that polls would never end. */
cudaError_t cudaStreamQuery(cudaStream_t stream)
{
    return cudaStreamSynchronize(stream);
}

cudaError_t cudaDeviceSynchronize(void)
{
    return EMULATOR_CALL(device_finish(emulator_current_device()));
}

static event_record **event_link(const event_record *event)
{
    event_record **link = &events;
    while (*link && *link != event)
        link = &(*link)->next;
    return link;
}

/* A stream that was destroyed has finished, and one made at its address has only later work. */
static cudaError_t reach_mark(void *payload, int device)
{
    const mark *place = payload;
    (void)device;
    return *stream_link(place->stream) ? run_until(place->stream, place->sequence) : cudaSuccess;
}

static cudaError_t enqueue_wait(cudaStream_t stream, mark place)
{
    void *payload = NULL;
    cudaError_t error = emulator_enqueue(stream, reach_mark, sizeof place, &payload);
    if (payload)
        *(mark *)payload = place;
    return error;
}

static cudaError_t create_event(cudaEvent_t *created)
{
    *created = emulator_new_thing(sizeof **created);
    if (!*created)
        return cudaErrorMemoryAllocation;
    **created = (event_record){.next = events, .device = emulator_current_device()};
    events = *created;
    return cudaSuccess;
}

static cudaError_t destroy_event(cudaEvent_t event)
{
    *event_link(event) = event->next;
    emulator_free_thing(event);
    return cudaSuccess;
}

static cudaError_t record_event(cudaEvent_t event, cudaStream_t handle)
{
    stream_queue *stream = NULL;
    cudaError_t error = resolve(handle, &stream);
    if (error != cudaSuccess)
        return error;
    if (stream->device != event->device)
        return reported(cudaErrorInvalidResourceHandle,
                        "wrong device in cudaEventRecord: the event is on %d and the stream on %d",
                        event->device, stream->device);
    /* Work that does nothing still waits for what the stream would wait for. */
    error = enqueue_wait(handle, (mark){0});
    event->recorded = (mark){stream, last_sequence};
    return error;
}

#define EVENT_CALL(event, work) \
    EMULATOR_CALL(*event_link(event) ? (work) : cudaErrorInvalidResourceHandle)

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags)
{
    unsigned known = cudaEventBlockingSync | cudaEventDisableTiming;
    return EMULATOR_CALL(event && !(flags & ~known) ? create_event(event) : cudaErrorInvalidValue);
}

cudaError_t cudaEventCreate(cudaEvent_t *event)
{
    return cudaEventCreateWithFlags(event, cudaEventDefault);
}

cudaError_t cudaEventDestroy(cudaEvent_t event)
{
    return EVENT_CALL(event, destroy_event(event));
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
    return EVENT_CALL(event, record_event(event, stream));
}

static cudaError_t wait_for_event(cudaEvent_t event)
{
    emulator_activity_so_far()->waits++;
    return reach_mark(&event->recorded, event->device);
}

cudaError_t cudaEventSynchronize(cudaEvent_t event)
{
    return EVENT_CALL(event, wait_for_event(event));
}

cudaError_t cudaEventQuery(cudaEvent_t event)
{
    return cudaEventSynchronize(event);
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags)
{
    return EVENT_CALL(event, flags ? cudaErrorInvalidValue : enqueue_wait(stream, event->recorded));
}
