// What each request stands for, so that a wait can be told as the operations that it waits for.
#pragma once

#include <span>

#include "guard/watch/handle_table.hpp"

namespace mpimedic::guard::watch {

// The call that last made a request with this handle.
struct Request {
  Shared<Key> request, comm;
  Shared<int> peer, tag;
  Shared<const Call*> call;
  Shared<std::uint64_t> number;
  Shared<Word> buffer, count;  // of a message
};

namespace detail {
inline constinit std::array<Request, 4096> request_table{};
}

inline std::span<const Request> requests() { return detail::request_table; }

inline Request& place_of_request(Key request) {
  return detail::request_table[home_in(detail::request_table, request)];
}

inline Request* find_request(Key request) {
  Request& entry = place_of_request(request);
  return entry.request.get() == request && entry.call.get() != nullptr ? &entry : nullptr;
}

// After the call that made it. Of a send and receive in one call, the receive is kept.
template <const Call& call>
[[gnu::always_inline]] inline void note_request(const ThreadCall& thread, const Call& row,
                                                const void* handle) {
  constexpr Roles at = call.at;
  constexpr Index peer = at.source != none ? at.source : at.dest != none ? at.dest : at.root;
  constexpr Index tag = at.source != none ? at.receive_tag : at.send_tag;
  if (handle == nullptr) return;
  const Key key = key_at(handle);
  Request& request = place_of_request(key);
  request.request.set(key);
  request.call.set(&row);
  request.comm.set(at.comm != none ? comm_of(thread, call) : 0);
  if constexpr (peer != none) request.peer.set(thread.integer(peer));
  if constexpr (tag != none) request.tag.set(thread.integer(tag));
  request.number.set(call.kind != Kind::persistent && call.contact != Contact::none ? thread.number.get()
                                                                                    : 0);
  if constexpr (call.contact == Contact::message) {
    request.buffer.set(thread.argument(call.buffers().back().pointer));
    request.count.set(thread.argument(call.buffers().back().count));
  }
}

}  // namespace mpimedic::guard::watch
