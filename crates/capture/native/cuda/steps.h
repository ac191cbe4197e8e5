// Tells lanewise of a program's copies, memsets and frees, and of all that orders its streams. Where a call's effect is
// in doubt, it counts as ordering more, so that no race is made up.

#pragma once

#include <cupti.h>

#include "driver.h"

#define PARAMETERS(name) ((const name##_params *)call->functionParams)

enum Deed {
    NO_DEED, COPY, COPY_ROWS, OTHER_COPY, SET, SET_ROWS, RELEASE, RELEASE_IN_STREAM, RUN_GRAPH, RECORD, STREAM_WAITS,
    EVENT_DONE, EVENTS_DONE, STREAM_DONE, DEVICE_DONE, UNKNOWN_ORDER,
};

// A call has the deed of the first row that names it. A name with no space after it is a prefix. Calls in one row begin
// with the same parameters, and those with `Async` in their name end with a stream.
static const struct {
    enum Deed deed;
    const char *names[10];
} DEEDS[] = {
    {COPY, {"cuMemcpy ", "cuMemcpyAsync ", "cuMemcpyHtoD", "cuMemcpyDtoH", "cuMemcpyDtoD"}},
    {COPY_ROWS, {"cuMemcpy2D"}},
    {OTHER_COPY, {"cuMemcpy"}},
    {SET_ROWS, {"cuMemsetD2D"}},
    {SET, {"cuMemsetD"}},
    {RELEASE_IN_STREAM, {"cuMemFreeAsync "}},
    {RELEASE, {"cuMemFree ", "cuMemFreeHost ", "cuMemHostUnregister "}},
    {RUN_GRAPH, {"cuGraphLaunch "}},
    {RECORD, {"cuEventRecord"}},
    {STREAM_WAITS, {"cuStreamWaitEvent "}},
    {EVENT_DONE, {"cuEventSynchronize ", "cuEventQuery "}},
    {EVENTS_DONE, {"cuEventElapsedTime "}},
    {STREAM_DONE, {"cuStreamSynchronize ", "cuStreamQuery ", "cuLaunchHostFunc ", "cuStreamAddCallback "}},
    {DEVICE_DONE, {"cuCtxSynchronize ", "cuCtxDestroy ", "cuDevicePrimaryCtxReset ", "cuMemUnmap "}},
    {UNKNOWN_ORDER, {"cuStreamWaitValue", "cuStreamBatchMemOp", "cuWaitExternalSemaphores", "cuIpcOpenEventHandle",
                     "cuCtxRecordEvent", "cuCtxWaitEvent", "cuGreenCtxRecordEvent", "cuGreenCtxWaitEvent"}},
};

// `subject` is the event, the step or the kernel, or else the address that is written or freed.
typedef struct {
    uint64_t stream, is_non_blocking, subject, pitch, source, source_pitch, width, rows;
} Note;

// Versions and per-thread forms of a call do its deed.
static enum Deed deed_of(const char *name) {
    char word[128];
    snprintf(word, sizeof word, "%.*s ", (int)strcspn(name, "_"), name);
    for (size_t row = 0; row < sizeof DEEDS / sizeof *DEEDS; ++row) {
        for (const char *const *known = DEEDS[row].names; *known; ++known) {
            if (!strncmp(word, *known, strlen(*known))) return DEEDS[row].deed;
        }
    }
    return NO_DEED;
}

// In the per-thread forms of calls, the null stream is the thread's own.
static CUstream meant(const CUpti_CallbackData *call, CUstream stream) {
    return stream ?: strstr(call->functionName, "_pt") ? CU_STREAM_PER_THREAD : NULL;
}

// What is recorded into a graph does not run now.
static int is_recording(CUstream stream) {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    DRIVER(cuStreamIsCapturing)(stream, &status);
    return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

static void note(const char *news, CUstream stream, Note about) {
    if (stream && stream != CU_STREAM_LEGACY) {
        if (is_recording(stream)) return;
        unsigned long long id = 0;
        unsigned flags = 0;
        CUstreamCaptureMode mode = exchange_capture_mode(CU_STREAM_CAPTURE_MODE_RELAXED);
        DRIVER(cuStreamGetId)(stream, &id);
        DRIVER(cuStreamGetFlags)(stream, &flags);
        exchange_capture_mode(mode);
        about.stream = id + 1, about.is_non_blocking = flags & CU_STREAM_NON_BLOCKING;
    }
    link_tell_later("note", news, &about, sizeof about);
}

static void note_of(const char *news, CUstream stream, uint64_t subject) { note(news, stream, (Note){.subject = subject}); }

static int is_async(const CUpti_CallbackData *call) { return strstr(call->functionName, "Async") != NULL; }

// `given` is read only where the call has it.
static CUstream stream_of(const CUpti_CallbackData *call, const CUstream *given) { return meant(call, is_async(call) ? *given : NULL); }

// It may be in any stream, or order any.
static void note_unknown(const char *news, CUstream stream) {
    if (is_recording(stream)) return;
    note_of("device done", NULL, 0);
    note_of(news, stream, 0);
    note_of("device done", NULL, 0);
}

static void note_copy(const CUpti_CallbackData *call, CUstream stream, Note rows) {
    if (rows.width && rows.rows) note("copy", stream, rows);
    if (!is_async(call)) note_of("stream done", stream, 0);
}

static void note_copy_of_rows(const CUpti_CallbackData *call) {
    CUstream stream = stream_of(call, &PARAMETERS(cuMemcpy2DAsync_v2)->hStream);
    CUDA_MEMCPY2D copy;
    int is_read = read_safely(&copy, PARAMETERS(cuMemcpy2DAsync_v2)->pCopy, sizeof copy) == sizeof copy;
    if (!is_read || copy.srcMemoryType == CU_MEMORYTYPE_ARRAY || copy.dstMemoryType == CU_MEMORYTYPE_ARRAY) {
        return note_unknown("other copy", stream);
    }
    uint64_t to = copy.dstMemoryType == CU_MEMORYTYPE_HOST ? (uint64_t)copy.dstHost : copy.dstDevice;
    uint64_t from = copy.srcMemoryType == CU_MEMORYTYPE_HOST ? (uint64_t)copy.srcHost : copy.srcDevice;
    note_copy(call, stream, (Note){
        .subject = to + copy.dstY * copy.dstPitch + copy.dstXInBytes, .pitch = copy.dstPitch,
        .source = from + copy.srcY * copy.srcPitch + copy.srcXInBytes, .source_pitch = copy.srcPitch,
        .width = copy.WidthInBytes, .rows = copy.Height,
    });
}

// Even a plain memset returns early, unless the host can read its memory. `rows.width` counts elements.
static void note_set(const CUpti_CallbackData *call, CUstream stream, Note rows) {
    rows.width *= strstr(call->functionName, "D32") ? 4 : strstr(call->functionName, "D16") ? 2 : 1;
    if (rows.width && rows.rows) note("set", stream, rows);
    if (is_async(call)) return;
    unsigned type = 0, is_managed = 0;
    DRIVER(cuPointerGetAttribute)(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, rows.subject);
    DRIVER(cuPointerGetAttribute)(&is_managed, CU_POINTER_ATTRIBUTE_IS_MANAGED, rows.subject);
    if (type != CU_MEMORYTYPE_DEVICE || is_managed) note_of("stream done", stream, 0);
}

// While the memory is still there.
static void before_deed(const CUpti_CallbackData *call, enum Deed deed) {
    if (deed == RELEASE_IN_STREAM) note_of("free", meant(call, PARAMETERS(cuMemFreeAsync)->hStream), PARAMETERS(cuMemFreeAsync)->dptr);
    if (deed != RELEASE) return;
    note_of("device done", NULL, 0);
    note_of("free", NULL, PARAMETERS(cuMemFree_v2)->dptr);
    note_of("device done", NULL, 0);
}

// For a call that succeeded.
static void after_deed(const CUpti_CallbackData *call, enum Deed deed) {
    if (deed == COPY) {
        const cuMemcpyAsync_params *copy = call->functionParams;
        note_copy(call, stream_of(call, &copy->hStream), (Note){.subject = copy->dst, .source = copy->src, .width = copy->ByteCount, .rows = 1});
    }
    if (deed == COPY_ROWS) note_copy_of_rows(call);
    if (deed == OTHER_COPY) note_unknown("other copy", NULL);
    if (deed == SET) {
        const cuMemsetD32Async_params *set = call->functionParams;
        note_set(call, stream_of(call, &set->hStream), (Note){.subject = set->dstDevice, .width = set->N, .rows = 1});
    }
    if (deed == SET_ROWS) {
        const cuMemsetD2D32Async_params *set = call->functionParams;
        Note rows = {.subject = set->dstDevice, .pitch = set->dstPitch, .width = set->Width, .rows = set->Height};
        note_set(call, stream_of(call, &set->hStream), rows);
    }
    if (deed == RUN_GRAPH) note_unknown("graph", meant(call, PARAMETERS(cuGraphLaunch)->hStream));
    if (deed == RECORD) note_of("record", meant(call, PARAMETERS(cuEventRecord)->hStream), (uint64_t)PARAMETERS(cuEventRecord)->hEvent);
    if (deed == STREAM_WAITS) {
        const cuStreamWaitEvent_params *wait = call->functionParams;
        note_of("stream waits", meant(call, wait->hStream), (uint64_t)wait->hEvent);
    }
    if (deed == EVENT_DONE) note_of("event done", NULL, (uint64_t)PARAMETERS(cuEventSynchronize)->hEvent);
    if (deed == EVENTS_DONE) {
        note_of("event done", NULL, (uint64_t)PARAMETERS(cuEventElapsedTime)->hStart);
        note_of("event done", NULL, (uint64_t)PARAMETERS(cuEventElapsedTime)->hEnd);
    }
    if (deed == STREAM_DONE) note_of("stream done", meant(call, PARAMETERS(cuStreamSynchronize)->hStream), 0);
    if (deed == DEVICE_DONE) note_of("device done", NULL, 0);
    if (deed == UNKNOWN_ORDER) note_of("unknown order", NULL, 0);
}
