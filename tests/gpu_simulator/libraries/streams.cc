// Streams and events, with a vector clock for each and one for the host.
#include <algorithm>
#include <cstring>
#include <list>

#include "libraries/simulator.h"
#include "ptx/global_memory.h"

namespace simulator {

// For each stream, the latest of its operations that is known to be complete.
class Clock {
 public:
  Operation of(int stream) const { return stream < std::ssize(latest_) ? latest_[stream] : 0; }

  void advance(int stream, Operation operation) {
    if (stream >= std::ssize(latest_)) latest_.resize(stream + 1);
    latest_[stream] = std::max(latest_[stream], operation);
  }

  void join(const Clock& other) {
    for (int stream = 0; stream < std::ssize(other.latest_); ++stream) advance(stream, other.of(stream));
  }

 private:
  std::vector<Operation> latest_;
};

}  // namespace simulator

struct CUstream_st {
  bool is_blocking = true;  // Then it takes turns with the default stream.
  int number = -1;          // Given on first use: LibTorch creates over a hundred, and uses two.
  simulator::Clock clock;
};

struct CUevent_st {
  simulator::Clock clock;
};

namespace simulator {
namespace {

struct Queued {
  int stream;
  const char* name;
};

struct Download {
  Operation operation;
  void* to;
  std::string bytes;
};

struct Upload {
  Operation operation;
  const char* from;
  std::string bytes;
};

struct Queue {
  CUstream_st default_stream{.number = 0};
  std::vector<CUstream_st*> used{&default_stream};
  std::vector<Queued> operations{{0, "nothing"}};
  std::list<Download> downloads;
  std::list<Upload> uploads;
  Clock host;
};

Queue& queue() { return the<Queue>(); }

CUstream_st& stream_of(cudaStream_t stream) {
  if (stream == nullptr || stream == cudaStreamLegacy || stream == cudaStreamPerThread) return queue().default_stream;
  if (stream->number < 0) {
    stream->number = queue().used.size();
    queue().used.push_back(stream);
  }
  return *stream;
}

// All that the next thing queued on this stream comes after.
Clock& clock_of(cudaStream_t handle) {
  CUstream_st& stream = stream_of(handle);
  stream.clock.join(queue().host);
  for (const CUstream_st* other : queue().used) {
    if (stream.is_blocking && other->is_blocking && (stream.number == 0 || other->number == 0))
      stream.clock.join(other->clock);
  }
  return stream.clock;
}

bool has_passed(const Clock& clock, Operation operation) {
  return operation <= clock.of(queue().operations[operation].stream);
}

void host_waits(const Clock& clock) {
  is_watched_memory_intact();
  queue().host.join(clock);
  std::erase_if(queue().uploads, [](const Upload& upload) { return has_passed(queue().host, upload.operation); });
  std::erase_if(queue().downloads, [](const Download& download) {
    if (!has_passed(queue().host, download.operation)) return false;
    std::memcpy(download.to, download.bytes.data(), download.bytes.size());
    return true;
  });
}

// The GPU is taken to run GPU_SIM_QUEUE operations behind the host, as a busy one does. 0 is a GPU that keeps up.
cudaError_t query(const Clock& clock) {
  static const long depth = setting("GPU_SIM_QUEUE", 1024);
  if (const cudaError_t error = enter()) return error;
  for (const CUstream_st* stream : queue().used) {
    const Operation last = clock.of(stream->number);
    if (!has_passed(queue().host, last) && last + depth > current_operation()) return cudaErrorNotReady;
  }
  host_waits(clock);
  return cudaSuccess;
}

}  // namespace

int stream_number(cudaStream_t stream) { return stream_of(stream).number; }
Operation current_operation() { return queue().operations.size() - 1; }

void begin_operation(cudaStream_t stream, const char* name) {
  queue().operations.push_back({stream_number(stream), name});
  clock_of(stream).advance(stream_number(stream), current_operation());
}

bool precedes_current(Operation operation) {
  return has_passed(queue().used[queue().operations.back().stream]->clock, operation);
}

std::string describe(Operation operation) {
  const Queued& queued = queue().operations[operation];
  return std::string(queued.name).substr(0, 120) + " on stream " + std::to_string(queued.stream);
}

void wait_for_all(const char* why) {
  trace("sync\t%s", why);
  for (const CUstream_st* stream : queue().used) host_waits(stream->clock);
}

void wait_for_stream(cudaStream_t stream, const char* why) {
  trace("sync\t%s", why);
  host_waits(clock_of(stream));
}

void watch_until_read(const void* from, size_t bytes) {
  const char* start = static_cast<const char*>(from);
  queue().uploads.push_back({current_operation(), start, {start, bytes}});
}

bool is_watched_memory_intact() {
  return 0 == std::erase_if(queue().uploads, [](const Upload& upload) {
           if (std::memcmp(upload.from, upload.bytes.data(), upload.bytes.size()) == 0) return false;
           complain("the host changed pinned memory that %s may not have read yet", describe(upload.operation).c_str());
           return true;
         });
}

void deliver_later(void* to, const void* from, size_t bytes) {
  std::erase_if(queue().uploads, [start = static_cast<const char*>(to), bytes](const Upload& upload) {
    return upload.from < start + bytes && start < upload.from + upload.bytes.size() &&
           precedes_current(upload.operation);
  });
  queue().downloads.push_back({current_operation(), to, {static_cast<const char*>(from), bytes}});
  std::memset(to, ptx::kPoison, bytes);
}

}  // namespace simulator

using namespace simulator;

EXPORT cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  return *least = 0, *greatest = -5, cudaSuccess;
}

EXPORT cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return *stream = new CUstream_st{.is_blocking = (flags & cudaStreamNonBlocking) == 0}, enter();
}

EXPORT cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int) {
  return cudaStreamCreateWithFlags(stream, flags);
}

EXPORT cudaError_t cudaStreamDestroy(cudaStream_t) { return enter(); }

EXPORT cudaError_t cudaStreamQuery(cudaStream_t stream) {
  LOCKED;
  return query(clock_of(stream));
}

EXPORT cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  LOCKED;
  return wait_for_stream(stream, "cudaStreamSynchronize"), enter("stream_sync");
}

EXPORT cudaError_t cudaDeviceSynchronize() {
  LOCKED;
  return wait_for_all("cudaDeviceSynchronize"), enter("device_sync");
}

EXPORT cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode*) { return cudaSuccess; }

EXPORT cudaError_t cudaStreamIsCapturing(cudaStream_t, cudaStreamCaptureStatus* capture) {
  return *capture = cudaStreamCaptureStatusNone, cudaSuccess;
}

EXPORT cudaError_t cudaStreamGetCaptureInfo(cudaStream_t, cudaStreamCaptureStatus* capture, unsigned long long*,
                                            cudaGraph_t*, const cudaGraphNode_t**, const cudaGraphEdgeData**, size_t*) {
  return *capture = cudaStreamCaptureStatusNone, cudaSuccess;
}

EXPORT cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) {
  trace("event\tcreate");
  return *event = new CUevent_st, enter();
}

EXPORT cudaError_t cudaEventCreate(cudaEvent_t* event) { return cudaEventCreateWithFlags(event, 0); }
EXPORT cudaError_t cudaEventDestroy(cudaEvent_t event) { return delete event, enter(); }

EXPORT cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned) {
  LOCKED;
  trace("event\trecord\t%d", stream_number(stream));
  event->clock = clock_of(stream);
  return enter("event_record");
}

EXPORT cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return cudaEventRecordWithFlags(event, stream, 0);
}

EXPORT cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
  LOCKED;
  trace("event\twait\t%d", stream_number(stream));
  if (!is_dropped("stream_wait")) clock_of(stream).join(event->clock);
  return enter();
}

EXPORT cudaError_t cudaEventQuery(cudaEvent_t event) {
  LOCKED;
  trace("event\tquery");
  return query(event->clock);
}

EXPORT cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  LOCKED;
  trace("sync\tcudaEventSynchronize");
  if (!is_dropped("event_sync")) host_waits(event->clock);
  return enter("event_sync");
}
