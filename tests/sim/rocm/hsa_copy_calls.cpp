// HSA's copies and signals.
#include <cstdio>
#include <cstdlib>

#include "runtime.hpp"

namespace sim {
namespace {

const SignalRef& signal_at(Runtime& state, hsa_signal_t handle) {
  return state.signals.at(pointer_to(handle.handle));
}

struct Order {
  std::uint32_t count;
  const hsa_signal_t* awaited;
  hsa_signal_t sent;
};

// A real GPU would fault, and end the process.
void require_reach(int device, const Allocation* end) {
  if (device == kCpu)
    return require_argument(end == nullptr || (!end->hidden() && end->kind != Kind::registered),
                            "the CPU cannot use this address");
  require_argument(end != nullptr && end->kind != Kind::managed,
                   "host memory must be from a pool, or locked and named by its agent address");
  require_argument(can_reach(device, *end), "the copying agent was given no access to this memory");
}

void enqueue(Runtime& state, const Copy& copy, int device, const Order& order) {
  require_argument((order.count == 0) == (order.awaited == nullptr), "the signals and their number disagree");
  std::vector<SignalRef> awaited(order.count);
  for (size_t i = 0; i < awaited.size(); ++i) awaited[i] = signal_at(state, order.awaited[i]);
  const SignalRef sent = signal_at(state, order.sent);
  // As in the real runtime, an empty copy never sends its signal.
  if (is_empty(copy)) return;
  const Ends ends = locate_ends(state, copy);
  require_reach(device, ends.to);
  require_reach(device, ends.from);
  Tasks::add(std::move(awaited), work_of(state, copy, admit(state, copy)), {sent});
}

Placement placement_of(const hsa_pitched_ptr_t& array, const hsa_dim3_t& corner, const hsa_dim3_t& range) {
  require_argument((address_of(array.base) | array.pitch | array.slice) % 4 == 0,
                   "a base, a pitch or a slice is not divisible by 4");
  require_argument(size_t{corner.x} + range.x <= array.pitch, "a pitch is below the width");
  require_argument(array.slice == 0
                       ? range.z <= 1
                       : size_t{corner.y} + range.y <= array.slice / std::max<size_t>(array.pitch, 1),
                   "a slice has fewer rows than the copy");
  return {Place::any, address_of(array.base), array.pitch, corner.x, corner.y, corner.z, array.slice};
}

unsigned direction_of(const Ends& ends) {
  if (on_gpu(ends.from)) return on_gpu(ends.to) ? hsaDeviceToDevice : hsaDeviceToHost;
  return on_gpu(ends.to) ? hsaHostToDevice : hsaHostToHost;
}

bool meets(hsa_signal_value_t value, unsigned condition, hsa_signal_value_t other) {
  switch (condition) {
    case HSA_SIGNAL_CONDITION_EQ: return value == other;
    case HSA_SIGNAL_CONDITION_NE: return value != other;
    case HSA_SIGNAL_CONDITION_LT: return value < other;
    default: return value >= other;
  }
}

// These calls have no status, and a real runtime would follow the handle.
SignalRef signal_or_abort(Runtime& state, const char* call, hsa_signal_t handle) {
  try {
    return signal_at(state, handle);
  } catch (const Error& error) {
    std::fprintf(stderr, "hip-sim: %s: %s\n", call, error.reason);
    std::abort();
  }
}

// An injected failure drops the signal's work, and so leaves it negative.
template <class Body>
hsa_signal_value_t read_signal(const char* call, hsa_signal_t handle, Body body) {
  hsa_signal_value_t value = -1;
  const auto read = [&](Runtime& state) {
    const SignalRef signal = signal_or_abort(state, call, handle);
    body(state, signal);
    value = signal->value;
  };
  run_call(runtime(), call, read, [&](Runtime& state) { Tasks::drop_work(signal_at(state, handle)); });
  return value;
}

hsa_signal_value_t load(const char* call, hsa_signal_t handle) {
  return read_signal(call, handle, [](Runtime& state, const SignalRef& signal) { state.tasks.poll(signal); });
}

hsa_signal_value_t wait_for(const char* call, hsa_signal_t handle, unsigned condition,
                            hsa_signal_value_t other, std::uint64_t nanoseconds) {
  return read_signal(call, handle, [&](Runtime& state, const SignalRef& signal) {
    ++state.counters.waits;
    state.tasks.wait(
        signal, [&] { return signal->value < 0 || meets(signal->value, condition, other); }, nanoseconds);
  });
}

enum class Change { store, add };

void change(const char* call, hsa_signal_t handle, Change kind, hsa_signal_value_t value) {
  const std::lock_guard lock(runtime().mutex);
  ++runtime().counters.calls;
  const SignalRef signal = signal_or_abort(runtime(), call, handle);
  signal->value = value + (kind == Change::add ? signal->value : 0);
}

hsa_status_t create_signal(const char* call, hsa_signal_value_t value, hsa_signal_t* signal) {
  return hsa_call(call, [&](Runtime& state) {
    hsa_signal_t& result = pointee(signal);
    result = {address_of(state.signals.add(std::make_shared<Signal>(Signal{value})))};
  });
}

}  // namespace

extern "C" {

hsa_status_t hsa_memory_copy(void* to, const void* from, size_t bytes) {
  return hsa_call(__func__, [&](Runtime& state) {
    const Copy copy = flat_copy(to, from, bytes);
    work_of(state, copy, admit(state, copy))();
  });
}

hsa_status_t hsa_amd_memory_fill(void* start, std::uint32_t value, size_t count) {
  return hsa_call(__func__, [&](Runtime& state) {
    require_argument(start != nullptr && address_of(start) % sizeof value == 0,
                     "the address is null or not divisible by 4");
    const size_t bytes = checked_multiply_add(count, sizeof value, 0);
    if (bytes > 0) fill_target(state, address_of(start), bytes, HSA_STATUS_ERROR_INVALID_ALLOCATION);
    work_of_fill(state, address_of(start), bytes, &value, sizeof value)();
  });
}

hsa_status_t hsa_amd_memory_async_copy(void* to, hsa_agent_t to_agent, const void* from,
                                       hsa_agent_t from_agent, size_t bytes, std::uint32_t count,
                                       const hsa_signal_t* awaited, hsa_signal_t sent) {
  return hsa_call(__func__, [&](Runtime& state) {
    require_argument(to != nullptr && from != nullptr, "a copy from or to null");
    const int source = state.device_of(from_agent), destination = state.device_of(to_agent);
    enqueue(state, flat_copy(to, from, bytes), source != kCpu ? source : destination, {count, awaited, sent});
  });
}

hsa_status_t hsa_amd_memory_async_copy_rect(const hsa_pitched_ptr_t* to, const hsa_dim3_t* to_corner,
                                            const hsa_pitched_ptr_t* from, const hsa_dim3_t* from_corner,
                                            const hsa_dim3_t* range, hsa_agent_t agent, unsigned direction,
                                            std::uint32_t count, const hsa_signal_t* awaited,
                                            hsa_signal_t sent) {
  return hsa_call(__func__, [&](Runtime& state) {
    require_argument(direction != hsaHostToHost, "it makes no copy within the host");
    const int device = state.device_of(agent);
    require(device != kCpu, HSA_STATUS_ERROR_INVALID_AGENT, "the copying agent must be a GPU");
    require(state.has_sdma, kOutOfMemory, "HSA_ENABLE_SDMA is 0");
    const hsa_dim3_t& size = pointee(range);
    const Copy copy = copy_between(placement_of(pointee(to), pointee(to_corner), size),
                                   placement_of(pointee(from), pointee(from_corner), size),
                                   {size.x, size.y, size.z}, state.settings.quirk);
    require_argument(is_empty(copy) || direction == direction_of(locate_ends(state, copy)),
                     "the direction is not true");
    enqueue(state, copy, device, {count, awaited, sent});
  });
}

hsa_status_t hsa_signal_create(hsa_signal_value_t value, std::uint32_t /*count*/,
                               const hsa_agent_t* /*consumers*/, hsa_signal_t* signal) {
  return create_signal(__func__, value, signal);
}

hsa_status_t hsa_amd_signal_create(hsa_signal_value_t value, std::uint32_t /*count*/,
                                   const hsa_agent_t* /*consumers*/, std::uint64_t /*attributes*/,
                                   hsa_signal_t* signal) {
  return create_signal(__func__, value, signal);
}

hsa_status_t hsa_signal_destroy(hsa_signal_t signal) {
  return hsa_call(__func__, [&](Runtime& state) { state.signals.remove(pointer_to(signal.handle)); });
}

hsa_signal_value_t hsa_signal_load_scacquire(hsa_signal_t signal) { return load(__func__, signal); }
hsa_signal_value_t hsa_signal_load_relaxed(hsa_signal_t signal) { return load(__func__, signal); }

hsa_signal_value_t hsa_signal_wait_scacquire(hsa_signal_t signal, unsigned condition,
                                             hsa_signal_value_t other, std::uint64_t ticks,
                                             unsigned /*manner*/) {
  return wait_for(__func__, signal, condition, other, ticks);
}

hsa_signal_value_t hsa_signal_wait_relaxed(hsa_signal_t signal, unsigned condition, hsa_signal_value_t other,
                                           std::uint64_t ticks, unsigned /*manner*/) {
  return wait_for(__func__, signal, condition, other, ticks);
}

void hsa_signal_store_screlease(hsa_signal_t signal, hsa_signal_value_t value) {
  change(__func__, signal, Change::store, value);
}
void hsa_signal_store_relaxed(hsa_signal_t signal, hsa_signal_value_t value) {
  change(__func__, signal, Change::store, value);
}
void hsa_signal_add_screlease(hsa_signal_t signal, hsa_signal_value_t value) {
  change(__func__, signal, Change::add, value);
}
void hsa_signal_add_relaxed(hsa_signal_t signal, hsa_signal_value_t value) {
  change(__func__, signal, Change::add, value);
}
void hsa_signal_subtract_screlease(hsa_signal_t signal, hsa_signal_value_t value) {
  change(__func__, signal, Change::add, -value);
}
void hsa_signal_subtract_relaxed(hsa_signal_t signal, hsa_signal_value_t value) {
  change(__func__, signal, Change::add, -value);
}

}  // extern "C"
}  // namespace sim
