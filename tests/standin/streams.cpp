// Streams, events and graphs. Work runs as late as it may: when something waits for it.
#include <deque>
#include <map>
#include <set>
#include <vector>

#include "standin.hpp"

struct CUevent_st {
    CUstream stream;
    uint64_t position; // how much of the stream's work comes before it
};

struct CUgraph_st {
    std::vector<std::function<void()>> work;
    bool spoilt;
};

struct CUstream_st {
    struct Step {
        std::vector<CUevent_st> after;
        std::function<void()> work;
    };
    CUcontext context;
    bool blocking; // takes turns with the legacy stream
    std::deque<Step> steps = {};
    uint64_t done = 0;
    CUgraph capture = nullptr;

    CUevent_st end()
    {
        return {this, done + steps.size()};
    }
};

namespace
{

// A destroyed stream leaves the set but is not deleted, since events may still name it.
auto &streams = *new std::set<CUstream>;
auto &defaults = *new std::map<std::pair<CUcontext, CUstream>, CUstream>;
thread_local CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

CUstream resolve(CUstream handle)
{
    if (handle > CU_STREAM_PER_THREAD)
        return streams.count(handle) && handle->context == current_context() ? handle : nullptr;
    CUstream &stream = defaults[{current_context(), handle ? handle : CU_STREAM_LEGACY}];
    if (!stream)
        streams.insert(stream = new CUstream_st{current_context(), true});
    return stream;
}

// What work on `stream` follows without being told to.
std::vector<CUevent_st> implied(CUstream stream)
{
    CUstream legacy = resolve(CU_STREAM_LEGACY);
    std::vector<CUevent_st> after;
    for (CUstream other : streams)
        if (other != stream && other->context == stream->context && other->blocking &&
            stream->blocking && (stream == legacy || other == legacy))
            after.push_back(other->end());
    return after;
}

void reach(CUevent_st event)
{
    for (CUstream stream = event.stream; stream && stream->done < event.position; stream->done++) {
        CUstream_st::Step step = stream->steps.front();
        for (CUevent_st earlier : step.after)
            reach(earlier);
        if (step.work && !stream->context->sticky)
            if (CUresult fault = with_memory(stream->context->device, step.work))
                stream->context->sticky = fault;
        stream->steps.pop_front();
    }
}

} // namespace

#define RESOLVE(stream)                                                                            \
    if (!(stream = resolve(stream)))                                                               \
    return CUDA_ERROR_INVALID_HANDLE

CUresult enqueue(CUstream stream, std::function<void()> work)
{
    RESOLVE(stream);
    if (stream->capture)
        stream->capture->work.push_back(std::move(work));
    else
        stream->steps.push_back({implied(stream), std::move(work)});
    return CUDA_SUCCESS;
}

CUresult refuse_if_capturing()
{
    CUresult result = CUDA_SUCCESS;
    for (CUstream stream : streams) {
        if (stream->capture && capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED) {
            stream->capture->spoilt = true;
            result = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
        }
    }
    return result;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags)
{
    ENTER(context);
    streams.insert(*stream = new CUstream_st{current_context(), flags != CU_STREAM_NON_BLOCKING});
    count_resource(1);
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream)
{
    ENTER(context);
    RESOLVE(stream);
    reach(stream->end());
    streams.erase(stream);
    count_resource(-1);
    return CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream stream)
{
    ENTER(context);
    RESOLVE(stream);
    return stream->steps.empty() ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuStreamSynchronize(CUstream stream)
{
    ENTER(context);
    RESOLVE(stream);
    if (CUresult refused = refuse_if_capturing())
        return refused;
    reach(stream->end());
    return stream->context->sticky;
}

CUresult cuCtxSynchronize()
{
    ENTER(context);
    if (CUresult refused = refuse_if_capturing())
        return refused;
    for (CUstream stream : streams)
        if (stream->context == current_context())
            reach(stream->end());
    return current_context()->sticky;
}

// Tests use this only to hold a stream back, and here every stream is held back already.
CUresult cuLaunchHostFunc(CUstream stream, CUhostFn, void *)
{
    ENTER(context);
    return enqueue(stream, [] {});
}

CUresult cuEventCreate(CUevent *event, unsigned)
{
    ENTER(context);
    *event = new CUevent_st{};
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event)
{
    ENTER(context);
    delete event;
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    ENTER(context);
    RESOLVE(stream);
    *event = stream->end();
    return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned)
{
    ENTER(context);
    RESOLVE(stream);
    stream->steps.push_back({{*event}, nullptr});
    return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    ENTER(init);
    std::swap(*mode, capture_mode);
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode)
{
    ENTER(context);
    RESOLVE(stream);
    stream->capture = new CUgraph_st{};
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph)
{
    ENTER(context);
    RESOLVE(stream);
    *graph = stream->capture;
    stream->capture = nullptr;
    return (*graph)->spoilt ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *instance, CUgraph graph, unsigned long long)
{
    ENTER(context);
    *instance = reinterpret_cast<CUgraphExec>(graph);
    return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec instance, CUstream stream)
{
    ENTER(context);
    return enqueue(stream, [instance] {
        for (auto &work : reinterpret_cast<CUgraph>(instance)->work)
            work();
    });
}
