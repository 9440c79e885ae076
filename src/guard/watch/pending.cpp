#include "guard/watch/pending.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "record/format.hpp"

namespace mpimedic::guard::watch {

namespace {

using Role = Pending::Role;

// Through the kernel, since it is gone if the call has just returned.
ssize_t read_others_memory(void* to, std::size_t bytes, Word address) {
  const int memory = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
  if (memory < 0) return -1;
  const ssize_t got = pread(memory, to, bytes, address);
  close(memory);
  return got;
}

}  // namespace

// The program's next calls then overwrite the wrapper's return address.
bool has_jumped_out([[maybe_unused]] const ThreadCall& thread) {
#if defined(__x86_64__) || defined(__aarch64__)
  std::uintptr_t saved = 0;
  const auto place = static_cast<Word>(thread.frame.get() + sizeof saved);
  // Arm may sign the upper bits.
  return thread.inside() && read_others_memory(&saved, sizeof saved, place) > 0 &&
         (saved ^ thread.caller.get()) << 16 != 0;
#elif defined(__powerpc64__)
  // A frame starts with the address of its caller's, whose third word is the return address.
  Word callers = 0;
  std::uintptr_t saved = 0;
  if (!thread.inside() ||
      read_others_memory(&callers, sizeof callers, static_cast<Word>(thread.frame.get())) <= 0)
    return false;
  return read_others_memory(&saved, sizeof saved, callers + 2 * Word{sizeof saved}) <= 0 ||
         saved != thread.caller.get();
#else
  return false;
#endif
}

PendingList::PendingList(const ThreadCall& thread) {
  const Call* call = thread.call.get();
  if (call == nullptr || !abi::is_known()) return;
  if (call->kind == Kind::completion) {
    add_requests(thread, *call);
  } else {
    add_own(thread, *call);
  }
}

void PendingList::add_own(const ThreadCall& thread, const Call& call) {
  const Roles& at = call.at;
  const Communicator* communicator =
      at.comm != none ? ledger::find_communicator(abi::to_handle(thread.argument(at.comm))) : nullptr;
  // A call that should return at once is not waiting for its peer, and neither is a buffered send.
  const bool blocks =
      at.request == none && !call.polls && !std::string_view(call.name).starts_with("MPI_Bsend");
  const std::uint64_t number = blocks ? thread.number.get() : 0;

  if (at.source != none) {
    add({&call, Role::receive, communicator, thread.integer(at.source), thread.integer(at.receive_tag),
         number});
  }
  if (at.dest != none) {
    add({&call, Role::send, communicator, thread.integer(at.dest), thread.integer(at.send_tag),
         blocks ? thread.send_number.get() : 0});
  }
  if (call.contact == Contact::collective)
    add({&call, Role::collective, communicator, at.root != none ? thread.integer(at.root) : 0, 0, number});
  if (const ledger::Group* group =
          is_collective_on_file_or_window(call) ? thread.file_or_window.get() : nullptr)
    add({&call, Role::collective, group, 0, 0, number});
}

void PendingList::add_requests(const ThreadCall& thread, const Call& call) {
  const Roles& at = call.at;
  if (at.polled != none) return add_request(abi::to_handle(thread.argument(at.polled)));
  any_will_do_ = at.index != none || at.outcount != none;

  std::array<Handle, 1024> handles{};
  const std::size_t wanted = at.requests != none ? std::max(0, thread.integer(at.count)) : 1;
  const std::size_t handle_size = abi::constants().handle_size;
  const ssize_t bytes = read_others_memory(handles.data(), std::min(wanted, handles.size()) * handle_size,
                                           thread.argument(at.requests != none ? at.requests : at.request));

  const std::size_t count = bytes > 0 ? bytes / handle_size : 0;
  cut_short_ = count < wanted;
  for (std::size_t i = 0; i < count; ++i) add_request(abi::load_handle(handles.data(), i));
}

void PendingList::add_request(Handle handle) {
  if (handle == abi::predefined().request_null) return;
  const ledger::Request* request = ledger::find_request(handle);
  if (request == nullptr || request->call.get() == nullptr) return add({});
  const Call& call = *request->call.get();
  const Role role = call.at.source != none                ? Role::receive
                    : call.at.dest != none                ? Role::send
                    : call.contact == Contact::collective ? Role::collective
                                                          : Role::unknown;
  const Communicator* communicator = request->own_communicator();
  if (communicator != nullptr && !communicator->is_alive.get()) communicator = nullptr;
  add({&call, role, communicator, request->peer.get(), request->tag.get(), request->number.get()});
}

void PendingList::add(Pending item) {
  const bool has_peer = item.role == Role::receive || item.role == Role::send;
  if (has_peer && item.peer == abi::constants().proc_null) return;
  const bool has_root = item.role == Role::collective && item.call->at.root != none;
  item.peer = has_peer || has_root ? std::max(item.peer, record::any) : 0;
  item.tag = has_peer ? std::max(item.tag, record::any) : 0;
  if (size_ < items_.size()) {
    items_[size_++] = item;
  } else {
    cut_short_ = true;
  }
}

}  // namespace mpimedic::guard::watch
