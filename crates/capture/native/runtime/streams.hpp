// Streams, events and their capture. Work runs in the order of the calls, which every stream order allows.

using Work = std::function<cudaError_t()>;

struct CUgraphNode_st {
    Work work;
    std::vector<cudaGraphNode_t> after;
};

struct CUgraph_st {
    std::deque<CUgraphNode_st> nodes;
    bool is_spoiled = false;

    void append(Work work) {
        nodes.push_back({work});
        if (nodes.size() > 1) nodes.back().after = {&nodes.end()[-2]};
    }
};

struct CUstream_st {
    unsigned flags;
    int priority;
    uint64_t number;
};

struct CUevent_st {
    unsigned flags;
    bool is_recorded = false;
    std::chrono::steady_clock::time_point time;
    cudaGraph_t graph = nullptr;
};

namespace {

struct Streams {
    std::set<cudaStream_t> live{nullptr, cudaStreamLegacy, cudaStreamPerThread};
    std::set<cudaEvent_t> events;
    std::map<cudaStream_t, cudaGraph_t> capturing;
    uint64_t n_made = 0;
};

bool is_default(cudaStream_t stream) { return uintptr_t(stream) <= uintptr_t(cudaStreamPerThread); }

// A thread's own default stream counts as the legacy one, which orders more.
uint64_t number_of(cudaStream_t stream) { return is_default(stream) ? LEGACY_STREAM : stream->number; }

// Gives an error if a graph is being captured, and spoils that graph.
cudaError_t refuse_during_capture() {
    Turn turn;
    for (auto [stream, graph] : the<Streams>().capturing) graph->is_spoiled = true;
    return noted(the<Streams>().capturing.empty() ? cudaSuccess : cudaErrorStreamCaptureUnsupported);
}

cudaGraph_t graph_of(cudaStream_t stream) {
    auto found = the<Streams>().capturing.find(stream);
    return found == the<Streams>().capturing.end() ? nullptr : found->second;
}

template <class Use> cudaError_t with_stream(cudaStream_t stream, Use use) {
    return guarded([&] { return the<Streams>().live.count(stream) ? use() : cudaErrorInvalidResourceHandle; });
}

template <class Use> cudaError_t with_event(cudaEvent_t event, Use use) {
    return guarded([&] { return the<Streams>().events.count(event) ? use() : cudaErrorInvalidResourceHandle; });
}

cudaError_t enqueue(cudaStream_t stream, Work work) {
    return with_stream(stream, [&] {
        if (cudaGraph_t graph = graph_of(stream)) return graph->append(work), cudaSuccess;
        work_in(number_of(stream));
        return the<Context>().unnoticed ? cudaSuccess : work();
    });
}

// The function may tell the host that its stream has got this far.
Work calling(cudaHostFn_t function, void *data) {
    return [=] { return note("stream done", work_stream), synchronize(), function(data), cudaSuccess; };
}

}  // namespace

cudaError_t cudaStreamCreateWithPriority(cudaStream_t *stream, unsigned flags, int priority) {
    return guarded([&] {
        uint64_t number = ++the<Streams>().n_made;
        if (flags & cudaStreamNonBlocking) note("non-blocking", number);
        return give(stream, *the<Streams>().live.insert(new CUstream_st{flags, priority, number}).first);
    });
}
cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) {
    return cudaStreamCreateWithPriority(stream, flags, 0);
}
cudaError_t cudaStreamCreate(cudaStream_t *stream) { return cudaStreamCreateWithFlags(stream, 0); }

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    return guarded([&] {
        if (is_default(stream) || !the<Streams>().live.erase(stream)) return cudaErrorInvalidResourceHandle;
        return delete stream, cudaSuccess;
    });
}

cudaError_t cudaStreamGetFlags(cudaStream_t stream, unsigned *flags) {
    return with_stream(stream, [&] { return give(flags, is_default(stream) ? 0 : stream->flags); });
}
cudaError_t cudaStreamGetPriority(cudaStream_t stream, int *priority) {
    return with_stream(stream, [&] { return give(priority, is_default(stream) ? 0 : stream->priority); });
}
cudaError_t cudaStreamGetId(cudaStream_t stream, unsigned long long *id) {
    return with_stream(stream, [&] { return give(id, uintptr_t(stream ?: cudaStreamLegacy)); });
}
cudaError_t cudaStreamGetDevice(cudaStream_t stream, int *device) {
    return with_stream(stream, [&] { return give(device, 0); });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    return with_stream(stream, [&] {
        return graph_of(stream) ? cudaErrorStreamCaptureUnsupported : (note("stream done", number_of(stream)), synchronize());
    });
}
cudaError_t cudaStreamQuery(cudaStream_t stream) { return cudaStreamSynchronize(stream); }
cudaError_t cudaStreamAttachMemAsync(cudaStream_t, void *, size_t, unsigned) { return nothing_to_do(); }
cudaError_t cudaStreamSetAttribute(cudaStream_t, cudaStreamAttrID, const cudaStreamAttrValue *) { return nothing_to_do(); }

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
    return with_event(event, [&] {
        // Waiting for a captured event draws the stream into that capture.
        if (event->graph) the<Streams>().capturing[stream] = event->graph;
        return with_stream(stream, [&] { return note("stream waits", number_of(stream), event), cudaSuccess; });
    });
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void *data) {
    return enqueue(stream, calling(function, data));
}
cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t function, void *data, unsigned) {
    return with_stream(stream, [&] {
        return note("stream done", number_of(stream)), function(stream, synchronize(), data), cudaSuccess;
    });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) {
    return guarded([&] { return give(event, *the<Streams>().events.insert(new CUevent_st{flags}).first); });
}
cudaError_t cudaEventCreate(cudaEvent_t *event) { return cudaEventCreateWithFlags(event, 0); }

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    return with_event(event, [&] { return the<Streams>().events.erase(event), delete event, cudaSuccess; });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    return with_event(event, [&] {
        *event = {event->flags, true, std::chrono::steady_clock::now(), graph_of(stream)};
        return with_stream(stream, [&] { return note("record", number_of(stream), event), cudaSuccess; });
    });
}
cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned) {
    return cudaEventRecord(event, stream);
}
cudaError_t cudaEventSynchronize(cudaEvent_t event) {
    return with_event(event, [&] { return note("event done", 0, event), synchronize(); });
}
cudaError_t cudaEventQuery(cudaEvent_t event) { return cudaEventSynchronize(event); }

cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end) {
    return guarded([&] {
        for (cudaEvent_t event : {start, end}) {
            bool is_timed = the<Streams>().events.count(event) && !(event->flags & cudaEventDisableTiming);
            if (!is_timed || !event->is_recorded) return cudaErrorInvalidResourceHandle;
        }
        return give(milliseconds, std::chrono::duration<float, std::milli>(end->time - start->time).count());
    });
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode) {
    return with_stream(stream, [&] {
        if (!stream || stream == cudaStreamLegacy) return cudaErrorStreamCaptureUnsupported;
        if (graph_of(stream)) return cudaErrorIllegalState;
        return give(&the<Streams>().capturing[stream], new CUgraph_st);
    });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *result) {
    return with_stream(stream, [&] {
        cudaGraph_t graph = graph_of(stream);
        if (!graph) return cudaErrorIllegalState;
        auto &capturing = the<Streams>().capturing;
        for (auto at = capturing.begin(); at != capturing.end();) at = at->second == graph ? capturing.erase(at) : ++at;
        for (cudaEvent_t event : the<Streams>().events) {
            if (event->graph == graph) event->graph = nullptr;
        }
        if (graph->is_spoiled) return give(result, nullptr), delete graph, cudaErrorStreamCaptureInvalidated;
        return give(result, graph);
    });
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus *status) {
    return with_stream(stream, [&] {
        return give(status, graph_of(stream) ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone);
    });
}
