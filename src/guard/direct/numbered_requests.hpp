// The channel and the number behind each request. An entry stays until MPI gives out its handle again, so
// completion calls need not look here.
#pragma once

#include <optional>

#include "guard/direct/channel.hpp"
#include "guard/table/invocation.hpp"

namespace mpimedic::guard::direct {

struct NumberedRequest {
  SharedChannel channel;
  std::uint64_t number = 0;
  bool outgoing = false, persistent = false, may_go_direct = false;
};

void file_request(Handle request, NumberedRequest numbered);
// For a repeat, which was numbered without a Posting.
void file_repeat(Handle request, const SharedChannel& channel, std::uint64_t number);
// Before it is freed or started. Gives what was filed, at least if it is persistent.
std::optional<NumberedRequest> forget_request(Handle request);

// False if MPI_Cancel must leave the request alone.
bool allow_cancel(Handle request);

}  // namespace mpimedic::guard::direct
