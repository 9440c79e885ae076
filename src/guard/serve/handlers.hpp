// One handler for each kind of call in the table. Each forwards the call and gives MPI's return code, or
// throws what `attempt` catches.
#pragma once

#include "guard/direct/job_name.hpp"
#include "guard/requests/operation.hpp"

namespace mpimedic::guard::serve {

// data_calls.cpp
int blocking(Invocation& invocation, const GpuBuffers& gpu, direct::Posting& posting);
int with_request(Invocation& invocation, const GpuBuffers& gpu, direct::Posting& posting);
int split_begin(Invocation& invocation, const GpuBuffers& gpu);
int split_end(Invocation& invocation);
// Before a call that may make a request: after a user's error handler, MPICH 5 reports success without one.
void clear_request(const Invocation& invocation);
// After the call has made a request for `operation`.
void follow_request(const Invocation& invocation, const SharedOperation& operation);

// completion.cpp
int completion(Invocation& invocation);

// direct_calls.cpp
void start_direct(const direct::JobName& job);
// Runs the handler, and keeps the numbers of the messages right around it.
using Handler = int (*)(Invocation&, direct::Posting&);
int numbered(Invocation& invocation, Handler handler);
int forward_after_direct_send(Invocation& invocation, direct::Posting& posting);
// For a persistent send that MPI has accepted.
void make_empty_twin(const Invocation& invocation, Operation& operation, direct::Posting& posting);

// start_calls.cpp
int start(Invocation& invocation);

// request_calls.cpp
int request_free(Invocation& invocation);
int comm_free(Invocation& invocation);
int comm_disconnect(Invocation& invocation);
int partition_ready(Invocation& invocation);
int partition_arrived(Invocation& invocation);

// window_calls.cpp
int one_sided(Invocation& invocation, GpuBuffers gpu);
int window_create(Invocation& invocation, const GpuBuffers& gpu);
Handle new_window(const Invocation& created);
int window_attach(Invocation& invocation, const GpuBuffers& gpu);
int window_sync(Invocation& invocation);
int window_free(Invocation& invocation);
int window_attribute(Invocation& invocation);
int window_info(Invocation& invocation);

// attached_buffers.cpp
int buffer_attach(Invocation& invocation);
int buffer_detach(Invocation& invocation);

// lifecycle.cpp
int init(Invocation& invocation);
int finalize(Invocation& invocation);
int session_finalize(Invocation& invocation);
int abort(Invocation& invocation);
int gpu_query(Invocation& invocation);
// For programs that start MPI in another way than MPI_Init.
void announce_unless_starting();

}  // namespace mpimedic::guard::serve
