// One-sided communication: GPU buffers at the origin, and windows on GPU memory at the target.
#include <algorithm>
#include <array>

#include "abi/gpu_claims.hpp"
#include "guard/process/activity.hpp"
#include "guard/process/hash.hpp"
#include "guard/process/settings.hpp"
#include "guard/serve/handlers.hpp"

namespace mpimedic::guard::serve {
namespace {

// Nothing if the hints are silent.
std::optional<bool> may_be_locked(Handle info) {
  if (settings().no_window_locks) return false;
  const std::optional<bool> no_locks = pmpi::hint(info, "no_locks");
  return no_locks ? std::optional(!*no_locks) : std::nullopt;
}

// A dynamic window may have been made before the guard had a reason to look at it.
bool may_be_locked_as_mpi_says(Handle window) {
  abi::HandleSlot info;
  if (pmpi::Win_get_info(window, info.address()) != abi::success) return true;
  const bool lockable = may_be_locked(info.get()).value_or(true);
  pmpi::Info_free(info.address());
  return lockable;
}

bool completes_operations(CallId call) {
  return call != CallId::MPI_Win_post && call != CallId::MPI_Win_start && call != CallId::MPI_Win_wait &&
         call != CallId::MPI_Win_test && call != CallId::MPI_Win_lock && call != CallId::MPI_Win_lock_all &&
         call != CallId::MPI_Win_sync && call != CallId::MPI_Win_set_info;
}

bool opens_passive_epoch(CallId call) {
  return call == CallId::MPI_Win_lock || call == CallId::MPI_Win_lock_all;
}

bool closes_passive_epoch(CallId call) {
  return call == CallId::MPI_Win_unlock || call == CallId::MPI_Win_unlock_all;
}

bool completes_at_target(CallId call) {
  return closes_passive_epoch(call) || call == CallId::MPI_Win_flush || call == CallId::MPI_Win_flush_all;
}

bool is_passive(CallId call) {
  return opens_passive_epoch(call) || completes_at_target(call) || call == CallId::MPI_Win_flush_local ||
         call == CallId::MPI_Win_flush_local_all || call == CallId::MPI_Win_sync;
}

// Of MPI_Win_create or MPI_Win_attach.
Interval memory_of(const Invocation& invocation) {
  const Buffer& memory = invocation.call->buffers().front();
  const Word base = invocation.arguments[memory.pointer];
  return {base, base + invocation.arguments[memory.count]};
}

// Managed memory is, unless a handler of SIGSEGV has to fetch it: the kernel and the network raise no signal.
bool is_its_own_shadow(const device::Allocation& memory) {
  return memory.kind == device::MemoryKind::managed && !record::migrates_by_signal(memory.backend->vendor());
}

// Of managed memory. Nothing but a copy tells whether this driver moves it; with an integrated GPU it does
// not.
bool leaves_the_host(const device::Allocation& memory) {
  std::byte first{};
  if (device::cpu_can_read(memory.begin))
    memory.backend->copy_and_wait(&first, reinterpret_cast<const void*>(memory.begin), 1);
  return !device::cpu_can_read(memory.begin);
}

bool writes_to_target(const Invocation& invocation) {
  const Call& call = *invocation.call;
  return call.buffers().front().access == Access::read &&
         (call.at.op == none || invocation.handle(call.at.op) != abi::predefined().no_op);
}

// The addresses that a one-sided call reaches, if its target wants to be asked about them.
std::optional<Interval> addresses_at_target(const Invocation& invocation, const Targets& targets) {
  const Call& call = *invocation.call;
  const int rank = invocation.integer(call.at.target_rank);
  if (!targets.has(rank)) return std::nullopt;
  const bool is_atomic = call.at.target_count == none;
  const std::int64_t count = is_atomic ? 1 : invocation.number(call.at.target_count, call.large);
  const Handle type = invocation.handle(is_atomic ? call.buffers().front().type : call.at.target_datatype);
  if (count <= 0 || type == 0 || type == abi::predefined().datatype_null) return std::nullopt;
  std::int64_t lower = 0;
  std::int64_t extent = 0;
  std::int64_t width = 0;
  pmpi::Type_get_extent_x(type, &lower, &extent);
  pmpi::Type_get_true_extent_x(type, &lower, &width);
  const std::int64_t last = (count - 1) * extent;
  return targets.addresses_of(
      rank, invocation.arguments[call.at.target_rank + 1],
      {lower + std::min<std::int64_t>(last, 0), lower + width + std::max<std::int64_t>(last, 0)});
}

// Peers may read a result that lies in this rank's window as soon as their own fence has returned, before we
// could deliver it. So MPI writes it to the shadow itself, and it reaches the GPU like a peer's write.
// `attached` is the attachment that it then writes to.
bool redirect_to_shadow(Invocation& invocation, const Buffer& buffer, const device::Allocation& memory,
                        const Window& window, std::shared_ptr<Region>& attached) {
  if (buffer.access != Access::write || !window.in_active_epoch()) return false;
  const Block block = Operand(invocation, buffer).block(0);
  if (block.plan == nullptr) return false;
  const Interval span = block.span();
  if (memory.kind == device::MemoryKind::managed && window.has_managed_memory())
    return memory.holds(span.begin) && memory.holds(span.end - 1);
  if (invocation.call->at.request != none) return false;
  const auto publish_if_inside = [&](const Region& region) {
    const bool inside = span.begin >= region.addresses().begin && span.end <= region.addresses().end;
    if (inside) region.publish(span);
    return inside;
  };
  if (const Region* region = window.region()) {
    if (!publish_if_inside(*region)) return false;
    invocation.arguments[buffer.pointer] +=
        reinterpret_cast<Word>(region->exposed()) - region->addresses().begin;
    return true;
  }
  attached = window.attachment_from(span.begin);
  if (attached && !publish_if_inside(*attached)) attached.reset();
  return attached != nullptr;
}

int issue(Invocation& invocation, GpuBuffers gpu, Window& window) {
  const Call& call = *invocation.call;
  std::shared_ptr<Region> attached;
  for (std::size_t i = 0; i < call.buffer_count; ++i) {
    if (gpu.memory[i] && redirect_to_shadow(invocation, call.buffers()[i], *gpu.memory[i], window, attached))
      gpu.memory[i].reset();
  }
  if (!gpu.any()) activity::count_staged_call();
  if (!gpu.any() && !attached) return invocation.forward();

  clear_request(invocation);
  const SharedOperation operation = Operation::make(invocation, gpu);
  // The program may detach the memory before the result has arrived in it.
  operation->keep(attached);
  const int result = operation->post(invocation);
  if (result != abi::success) return result;
  window.add(invocation.integer(call.at.target_rank), operation);
  if (call.at.request != none) follow_request(invocation, operation);
  return result;
}

// What the ranks of a new window call it, without a message. Nothing if they cannot all be on this node.
std::optional<std::uint64_t> window_key(const Invocation& invocation) {
  constexpr int max_ranks = direct::WindowSlot::max_ranks;
  const ledger::Communicator* comm = ledger::find_communicator(invocation.handle(invocation.call->at.comm));
  if (comm == nullptr || !comm->is_agreed.get() || comm->size.get() == 1 || comm->size.get() > max_ranks ||
      invocation.record->is_inner() || !rank_state().node.can_find_peers()) {
    return std::nullopt;
  }
  return Digest().add(comm->id.get()).add(comm->collectives.get()).value();
}

// They have listed their windows before the call that has just made this one.
void find_targets(Window& window, Handle comm, std::optional<std::uint64_t> key) {
  int own_rank = 0;
  int size = 0;
  pmpi::Comm_rank(comm, &own_rank);
  pmpi::Comm_size(comm, &size);
  window.set_group(own_rank, size);
  for (int rank = 0; key && rank < size; ++rank) {
    const direct::Peer* peer =
        rank != own_rank ? rank_state().node.find_peer(pmpi::world_rank(comm, rank), true) : nullptr;
    if (peer == nullptr) continue;
    direct::WindowBoard& board = peer->board->windows;
    auto* slot =
        std::ranges::find_if(board.slots, [&](const direct::WindowSlot& each) { return each.key == *key; });
    if (slot != board.slots.end()) window.targets().add(rank, *slot, &board);
  }
}

// On UCX, MPICH up to 4.0 rounds a window's base down, and accesses land too early.
Region::Place place_for_shadows() {
  static const bool rounds = [] {
    const std::string version = pmpi::library_version();
    const auto has = [&](const char* words) { return version.find(words) != std::string::npos; };
    return has("ch4:ucx") && (has("Version:\t3.") || has("Version:\t4.0"));
  }();
  return rounds ? Region::Place::aligned : Region::Place::anywhere;
}

// Gives MPI a shadow, where it needs one.
std::shared_ptr<Window> make_window(Invocation& invocation, const GpuBuffers& gpu) {
  constexpr Index disp_unit = 2;
  const Call& call = *invocation.call;
  if (!gpu.any()) return std::make_shared<Window>();
  if (is_its_own_shadow(*gpu.memory[0])) {
    auto window = std::make_shared<Window>();
    window->note_managed_memory();
    activity::count_native_call(call, *gpu.memory[0]);
    return window;
  }
  const std::int64_t unit = invocation.number(disp_unit, call.large);
  auto window = std::make_shared<Window>(
      std::make_unique<Region>(memory_of(invocation), place_for_shadows(), unit), unit);
  activity::count_staged_call();
  invocation.set(call.buffers().front().pointer, window->region()->exposed());
  return window;
}

void finish_all(const std::vector<SharedOperation>& operations) {
  Delivery delivery;
  for (const SharedOperation& operation : operations) delivery.add(operation, {});
  delivery.start();
  delivery.finish();
}

// Forwards a call that synchronises `window`, which is null if the guard has nothing for it.
int synchronise(Invocation& invocation, Window* window) {
  const Index target_rank = invocation.call->at.target_rank;
  const std::optional<int> target =
      target_rank != none ? std::optional(invocation.integer(target_rank)) : std::nullopt;
  const CallId call = id_of(*invocation.call);
  std::vector<SharedOperation> due;
  if (window != nullptr && completes_operations(call)) due = window->pending(target);

  std::vector<Targets::Writes> writes;
  if (window != nullptr && completes_at_target(call)) writes = window->targets().take_writes(target);

  // A passive epoch is served with those of the other windows.
  const Window* own = window != nullptr && is_passive(call) && window->lockable() ? nullptr : window;
  Windows& windows = rank_state().windows;
  // No peer can lock a window that is exposed.
  if (own != nullptr && call != CallId::MPI_Win_wait && call != CallId::MPI_Win_test) own->publish();
  windows.publish_lockable(own);
  if (window != nullptr && closes_passive_epoch(call)) window->publish_for_waiting_origins(target);
  const int result = invocation.forward();
  if (result != abi::success) return result;

  if (window != nullptr) {
    if (call == CallId::MPI_Win_fence || call == CallId::MPI_Win_start) window->set_active_epoch(true);
    if (opens_passive_epoch(call)) window->set_active_epoch(false);
    if (call == CallId::MPI_Win_lock && invocation.integer(0) == abi::constants().lock_exclusive)
      window->targets().note_exclusive_lock(invocation.integer(target_rank));
    if (closes_passive_epoch(call)) window->targets().note_unlock(target);
    window->targets().deliver(writes);
  }
  if (own != nullptr) own->refresh();
  windows.refresh_lockable(own);
  finish_all(due);
  if (window != nullptr) window->drop_finished(target);
  return result;
}

// Peers have finished with the memory, and it stays attached if their writes cannot be delivered.
int detach(Invocation& invocation, Window* window) {
  const Word base = invocation.arguments[1];
  const std::shared_ptr<Region> attachment = window != nullptr ? window->attachment_from(base) : nullptr;
  if (!attachment || attachment->addresses().begin != base) return invocation.forward();
  attachment->refresh(attachment->addresses());
  const int result = invocation.forward();
  if (result == abi::success) window->detach(base);
  return result;
}

}  // namespace

// In a passive epoch MPI may perform the operation at once, and a write may be a flag that announces a store.
int one_sided(Invocation& invocation, const GpuBuffers& gpu) {
  const Call& call = *invocation.call;
  Windows& windows = rank_state().windows;
  const std::shared_ptr<Window> window = windows.find_or_add(invocation.handle(call.at.win));
  const auto issue_it = [&] { return gpu.any() ? issue(invocation, gpu, *window) : invocation.forward(); };
  if (window->in_active_epoch()) return issue_it();

  const bool writes = writes_to_target(invocation);
  if (writes) {
    windows.publish_lockable(nullptr);
  } else if (!window->knows_its_group()) {
    // This rank may be reading its own stores.
    window->publish();
  }
  const int target = invocation.integer(call.at.target_rank);
  const std::optional<Interval> addresses = addresses_at_target(invocation, window->targets());
  // Also before a write: one of the value that the shadow still holds would go unnoticed.
  if (addresses) window->targets().publish(target, *addresses);
  if (addresses && writes) window->targets().note_write(target, *addresses);
  const int result = issue_it();
  if (addresses && writes) window->targets().note_write(target, *addresses);
  return result;
}

int window_create(Invocation& invocation, const GpuBuffers& gpu) {
  const Call& call = *invocation.call;
  RankState& rank = rank_state();
  const std::shared_ptr<Window> window = make_window(invocation, gpu);
  window->set_lockable(may_be_locked(invocation.handle(call.at.info)).value_or(true));
  const std::optional<std::uint64_t> key = window_key(invocation);
  const bool may_get_gpu_memory = call.buffer_count == 0 && device::process_has_context();
  if (key && window->lockable() && (window->region() != nullptr || may_get_gpu_memory) &&
      rank.node.join(true))
    rank.window_server.list(window, *key, rank.node.board().windows);
  const int result = invocation.forward();
  if (result != abi::success) return result;
  find_targets(*window, invocation.handle(call.at.comm), key);
  rank.windows.add(new_window(invocation), window);
  return result;
}

Handle new_window(const Invocation& created) {
  return abi::load_handle(created.pointer(static_cast<Index>(created.call->arity - 1)));
}

int window_attach(Invocation& invocation, const GpuBuffers& gpu) {
  const Call& call = *invocation.call;
  const std::shared_ptr<Window> window = rank_state().windows.find_or_add(invocation.handle(call.at.win));
  const Interval addresses = memory_of(invocation);
  const device::Allocation& memory = *gpu.memory[0];
  const bool is_managed = memory.kind == device::MemoryKind::managed;
  // A GPU-aware MPI asks the driver about the address, and so would pass a shadow by.
  const bool mpi_takes_it = pmpi::claims_gpu(memory.backend->vendor());
  if (is_managed && !mpi_takes_it && !is_its_own_shadow(memory) && leaves_the_host(memory)) {
    throw Failure(
        Reason::unsupported,
        "base is shared memory, which peers cannot reach while the GPU has it, and in a dynamic window "
        "it can have no host copy; use MPI_Win_create, or --gpu=native if this MPI can attach it");
  }
  if (is_managed) window->note_managed_memory();
  if (is_managed || mpi_takes_it || is_open_to_cpu(addresses))
    return pass_through(invocation, gpu, [](Invocation& attach) { return attach.forward(); });
  const auto attachment = std::make_shared<Region>(addresses, Region::Place::at_the_window);
  const int result = invocation.forward();
  if (result != abi::success) return result;

  window->set_lockable(may_be_locked_as_mpi_says(invocation.handle(call.at.win)));
  // Behind a profiler the call comes here twice, since its address is still GPU memory. It counts once.
  if (window->attach(attachment)) activity::count_staged_call();
  return result;
}

// Without a driver the guard would miss the calls that end the epoch.
int window_sync(Invocation& invocation) {
  if (!device::driver_found()) return invocation.forward();
  const std::shared_ptr<Window> window =
      rank_state().windows.find_or_add(invocation.handle(invocation.call->at.win));
  const bool detaches = id_of(*invocation.call) == CallId::MPI_Win_detach;
  return detaches ? detach(invocation, window.get()) : synchronise(invocation, window.get());
}

// It leaves the registry first: afterwards its handle may be another thread's new window.
int window_free(Invocation& invocation) {
  if (invocation.pointer(0) == nullptr) return invocation.forward();
  const Handle handle = abi::load_handle(invocation.pointer(0));
  const std::shared_ptr<Window> window = rank_state().windows.remove(handle);
  const ErrorOwner owner{&pmpi::Win_call_errhandler, handle};
  const ErrorOwner heir = window ? owner.heir(pmpi::Win_get_errhandler) : ErrorOwner::of(invocation);
  int result = abi::success;
  const std::optional<Failure> failure = attempt([&] { result = synchronise(invocation, window.get()); });
  const bool still_there = abi::load_handle(invocation.pointer(0)) == handle;
  if (window && still_there) rank_state().windows.add(handle, window);
  return failure ? fail(*invocation.call, still_there ? owner : heir, *failure) : result;
}

int window_attribute(Invocation& invocation) {
  constexpr Index key = 1;
  constexpr Index value = 2;
  const int result = invocation.forward();
  const std::shared_ptr<Window> window =
      rank_state().windows.find(invocation.handle(invocation.call->at.win));
  if (result != abi::success || !window || window->gpu_bytes() == 0) return result;
  const abi::Abi& constants = abi::constants();
  Word& answer = *invocation.pointer<Word>(value);
  if (invocation.integer(key) == constants.win_base && window->region() != nullptr)
    answer = window->region()->addresses().begin;
  // A shadow is the standard's public copy.
  if (invocation.integer(key) == constants.win_model) answer = abi::to_word(&constants.win_separate);
  return result;
}

int window_info(Invocation& invocation) {
  const std::shared_ptr<Window> window =
      rank_state().windows.find(invocation.handle(invocation.call->at.win));
  if (window) {
    window->set_lockable(
        may_be_locked(invocation.handle(invocation.call->at.info)).value_or(window->lockable()));
  }
  return synchronise(invocation, window.get());
}

}  // namespace mpimedic::guard::serve
