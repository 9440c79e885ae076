#include "guard/watch/noted_requests.hpp"

namespace mpimedic::guard::watch {
namespace {

constinit std::array<Request, 4096> request_table{};

}  // namespace

// Of a send and receive in one call, the receive is kept.
void note_request(const ThreadCall& thread, const Call& call) {
  const auto* handle = reinterpret_cast<const void*>(thread.argument(call.at.request));
  if (handle == nullptr) return;
  const Key key = key_at(handle);
  Request& request = request_table[home_in(request_table, key)];
  request.request.set(key);
  request.call.set(&call);
  request.comm.set(call.at.comm != none ? comm_of(thread, call) : 0);
  const bool sends = call.at.source == none && call.at.dest != none;
  if (sends || call.at.source != none) {
    request.peer.set(thread.integer(sends ? call.at.dest : call.at.source));
    request.tag.set(thread.integer(sends ? call.at.send_tag : call.at.receive_tag));
  }
  if (call.at.root != none) request.peer.set(thread.integer(call.at.root));
  const bool counted = call.kind != Kind::persistent && call.contact != Contact::none;
  request.number.set(counted ? thread.number.get() : 0);
  const Buffer* buffer = call.contact == Contact::message ? &call.buffers().back() : nullptr;
  request.buffer.set(buffer != nullptr ? thread.argument(buffer->pointer) : 0);
  request.count.set(buffer != nullptr ? thread.argument(buffer->count) : 0);
}

std::span<const Request> requests() { return request_table; }

Request* find_request(Key request) {
  Request& entry = request_table[home_in(request_table, request)];
  return entry.request.get() == request && entry.call.get() != nullptr ? &entry : nullptr;
}

}  // namespace mpimedic::guard::watch
