#include "guard/watch/pending.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "record/format.hpp"

namespace mpimedic::guard::watch {

using Role = Pending::Role;

PendingList::PendingList(const ThreadCall& thread) {
  const Call* call = thread.call.get();
  const abi::Library* library = abi::find_library();
  if (call == nullptr || library == nullptr || library->abi == nullptr) return;
  if (call->kind == Kind::completion) {
    add_requests(thread, *call);
  } else {
    add_own(thread, *call);
  }
}

void PendingList::add_own(const ThreadCall& thread, const Call& call) {
  const Roles& at = call.at;
  const Communicator* communicator =
      at.comm != none ? find_communicator(static_cast<Key>(thread.argument(at.comm))) : nullptr;
  // A call that should return at once is not waiting for its peer, and neither is a buffered send.
  const bool blocks =
      at.request == none && !call.polls && !std::string_view(call.name).starts_with("MPI_Bsend");
  const auto if_blocking = [&](const Shared<std::uint64_t>& number) { return blocks ? number.get() : 0; };

  if (at.source != none) {
    add({&call, Role::receive, communicator, thread.integer(at.source), thread.integer(at.receive_tag),
         if_blocking(thread.number)});
  }
  if (at.dest != none) {
    add({&call, Role::send, communicator, thread.integer(at.dest), thread.integer(at.send_tag),
         if_blocking(thread.send_number)});
  }
  if (call.contact == Contact::collective)
    add({&call, Role::collective, communicator, 0, 0, if_blocking(thread.number)});
}

void PendingList::add_requests(const ThreadCall& thread, const Call& call) {
  const Roles& at = call.at;
  if (at.polled != none) return add_request(abi::to_handle(thread.argument(at.polled)));
  any_will_do_ = at.index != none || at.outcount != none;

  // Through the kernel, since the array is gone if the call has just returned.
  std::array<Handle, 1024> handles{};
  const std::size_t wanted = at.requests != none ? std::max(0, thread.integer(at.count)) : 1;
  const std::size_t handle_size = abi::constants().handle_size;
  const int memory = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
  const ssize_t bytes = pread(memory, handles.data(), std::min(wanted, handles.size()) * handle_size,
                              thread.argument(at.requests != none ? at.requests : at.request));
  if (memory >= 0) close(memory);

  const std::size_t count = bytes > 0 ? bytes / handle_size : 0;
  cut_short_ = count < wanted;
  for (std::size_t i = 0; i < count; ++i) add_request(abi::load_handle(handles.data(), i));
}

void PendingList::add_request(Handle handle) {
  if (handle == abi::predefined().request_null) return;
  const Request* request = find_request(static_cast<Key>(handle));
  if (request == nullptr) return add({});
  const Call& call = *request->call.get();
  const Role role = call.at.source != none                ? Role::receive
                    : call.at.dest != none                ? Role::send
                    : call.contact == Contact::collective ? Role::collective
                                                          : Role::unknown;
  add({&call, role, find_communicator(request->comm.get()), request->peer.get(), request->tag.get(),
       request->number.get()});
}

void PendingList::add(Pending item) {
  const bool has_peer = item.role == Role::receive || item.role == Role::send;
  if (has_peer && item.peer == abi::constants().proc_null) return;
  item.peer = has_peer ? std::max(item.peer, record::any) : 0;
  item.tag = has_peer ? std::max(item.tag, record::any) : 0;
  if (size_ < items_.size()) {
    items_[size_++] = item;
  } else {
    cut_short_ = true;
  }
}

}  // namespace mpimedic::guard::watch
