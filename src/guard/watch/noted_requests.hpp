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
  Shared<Word> buffer, count;
};

// After the call that made it.
void note_request(const ThreadCall& thread, const Call& call);

std::span<const Request> requests();
Request* find_request(Key request);

}  // namespace mpimedic::guard::watch
