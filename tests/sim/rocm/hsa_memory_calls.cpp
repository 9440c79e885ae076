// HSA's allocations, locks, pointer queries and IPC.
#include <algorithm>
#include <bit>

#include "runtime.hpp"

namespace sim {
namespace {

static_assert(sizeof(IpcName) == sizeof(hsa_amd_ipc_memory_t));

// No agents stand for all.
std::uint64_t devices_among(const Runtime& state, const hsa_agent_t* agents, size_t count) {
  require_argument((agents == nullptr) == (count == 0), "the agents and their number disagree");
  std::uint64_t devices = count == 0 ? kAllDevices : 0;
  for (size_t i = 0; i < count; ++i) devices |= bit_of(state.device_of(agents[i]));
  return devices;
}

Allocation& from_pool(Runtime& state, const void* pointer, int otherwise) {
  Allocation* found = state.memory.find(address_of(pointer));
  if (!is_from_pool(found)) throw Error{otherwise, "this is not memory from a pool"};
  return *found;
}

hsa_status_t free_pool_memory(const char* call, void* pointer) {
  return hsa_call(call, [&](Runtime& state) {
    if (pointer == nullptr) return;
    from_pool(state, pointer, HSA_STATUS_ERROR_INVALID_ALLOCATION);
    state.free_soon(state.memory.starting_at(address_of(pointer), HSA_STATUS_ERROR_INVALID_ALLOCATION));
  });
}

hsa_agent_t owner_of(const Runtime& state, const Allocation& found) {
  if (!found.on_gpu()) return agent_of(kCpu);
  const int device = found.kind == Kind::imported ? found.shared->name().device : found.device;
  // Another process's device may be hidden from this one.
  return std::ranges::count(state.hsa_devices, device) > 0 ? agent_of(device) : hsa_agent_t{};
}

unsigned pointer_type_of(const Runtime& state, const Allocation& found) {
  switch (found.kind) {
    case Kind::managed:
      return state.version < 7 ? HSA_EXT_POINTER_TYPE_UNKNOWN : HSA_EXT_POINTER_TYPE_RESERVED_ADDR;
    case Kind::mapped: return state.version < 7 ? +HSA_EXT_POINTER_TYPE_UNKNOWN : kHsaPointerTypeMapped;
    case Kind::imported: return HSA_EXT_POINTER_TYPE_IPC;
    case Kind::registered: return HSA_EXT_POINTER_TYPE_LOCKED;
    default: return HSA_EXT_POINTER_TYPE_HSA;
  }
}

hsa_amd_pointer_info_t describe(const Runtime& state, const Allocation* found, Address address) {
  hsa_amd_pointer_info_t info{};
  if (found != nullptr) info.type = pointer_type_of(state, *found);
  if (info.type == HSA_EXT_POINTER_TYPE_UNKNOWN) return info;
  info.sizeInBytes = found->hidden() ? state.reported_range(*found).bytes : found->bytes;
  // Any address in a mapping is called its base. The host address does not tell whether the CPU may use it.
  std::byte* base = pointer_to(found->kind == Kind::mapped ? address : found->base);
  info.hostBaseAddress = found->kind == Kind::registered ? found->contents : base;
  if (found->kind == Kind::managed) return info;
  info.agentBaseAddress = base;
  info.agentOwner = owner_of(state, *found);
  info.global_flags = found->on_gpu() ? HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED
                                      : HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED;
  return info;
}

std::vector<hsa_agent_t> agents_with_access(const Runtime& state, const Allocation* found) {
  std::vector<hsa_agent_t> agents;
  for (const int device : state.hsa_devices) {
    if (found != nullptr && can_reach(device, *found)) agents.push_back(agent_of(device));
  }
  return agents;
}

void lock_for(Runtime& state, void* host, size_t bytes, const hsa_agent_t* agents, int count,
              void** agent_address) {
  void*& result = pointee(agent_address);
  require_argument(count >= 0, "a negative number of agents");
  result = pointer_to(state.lock(address_of(host), bytes, devices_among(state, agents, count)));
}

}  // namespace

extern "C" {

hsa_status_t hsa_amd_memory_pool_allocate(hsa_amd_memory_pool_t handle, size_t bytes, std::uint32_t /*flags*/,
                                          void** pointer) {
  return hsa_call(__func__, [&](Runtime& state) {
    void*& result = pointee(pointer);
    const Pool pool = state.pool(handle);
    require(pool.segment == HSA_AMD_SEGMENT_GLOBAL, HSA_STATUS_ERROR_INVALID_ALLOCATION,
            "this pool allows no allocation");
    const Kind kind = pool.device == kCpu ? Kind::pinned : Kind::device;
    result =
        pointer_to(state.memory.allocate(kind, bytes, std::max(pool.device, 0), nullptr, kHostPageBytes));
  });
}

hsa_status_t hsa_amd_memory_pool_free(void* pointer) { return free_pool_memory(__func__, pointer); }
hsa_status_t hsa_memory_free(void* pointer) { return free_pool_memory(__func__, pointer); }

// Those that are not named lose their access, but for the owner.
hsa_status_t hsa_amd_agents_allow_access(std::uint32_t count, const hsa_agent_t* agents,
                                         const std::uint32_t* flags, const void* pointer) {
  return hsa_call(__func__, [&](Runtime& state) {
    require_argument(count > 0 && flags == nullptr && pointer != nullptr,
                     "it needs agents, no flags and an address");
    Allocation* found = state.memory.find(address_of(pointer));
    require(found != nullptr && found->kind != Kind::managed && found->kind != Kind::mapped, HSA_STATUS_ERROR,
            "HSA does not know this address");
    found->peers = devices_among(state, agents, count);
  });
}

hsa_status_t hsa_amd_pointer_info(const void* pointer, hsa_amd_pointer_info_t* info, HsaAllocator allocate,
                                  std::uint32_t* count, hsa_agent_t** agents) {
  return hsa_call(__func__, [&](Runtime& state) {
    ++state.counters.pointer_queries;
    require_argument(pointer != nullptr && pointee(info).size > 0,
                     "it needs an address, and the size of the answer");
    const Allocation* found = state.find_or_lock(address_of(pointer));
    hsa_amd_pointer_info_t answer = describe(state, found, address_of(pointer));
    answer.size = std::min<std::uint32_t>(info->size, sizeof answer);
    std::memcpy(info, &answer, answer.size);
    if (allocate == nullptr || count == nullptr || agents == nullptr) return;
    const std::vector<hsa_agent_t> list = agents_with_access(state, found);
    *count = list.size();
    *agents = static_cast<hsa_agent_t*>(allocate(list.size() * sizeof(hsa_agent_t)));
    require(*agents != nullptr || list.empty(), kOutOfMemory, "the allocator gave no memory");
    std::ranges::copy(list, *agents);
  });
}

hsa_status_t hsa_amd_register_deallocation_callback(void* pointer, hsa_amd_deallocation_callback_t callback,
                                                    void* user) {
  return hsa_call(__func__, [&](Runtime& state) {
    require_argument(pointer != nullptr && callback != nullptr, "it needs an address and a callback");
    state.callbacks.emplace(from_pool(state, pointer, HSA_STATUS_ERROR_INVALID_ALLOCATION).base,
                            DeallocationCallback{callback, pointer, user});
  });
}

hsa_status_t hsa_amd_deregister_deallocation_callback(void* pointer,
                                                      hsa_amd_deallocation_callback_t callback) {
  return hsa_call(__func__, [&](Runtime& state) {
    const auto matches = [&](const auto& entry) {
      return entry.second.pointer == pointer && entry.second.function == callback;
    };
    require_argument(std::erase_if(state.callbacks, matches) > 0, "no such callback is registered");
  });
}

hsa_status_t hsa_amd_memory_lock(void* host, size_t bytes, hsa_agent_t* agents, int count,
                                 void** agent_address) {
  return hsa_call(__func__,
                  [&](Runtime& state) { lock_for(state, host, bytes, agents, count, agent_address); });
}

hsa_status_t hsa_amd_memory_lock_to_pool(void* host, size_t bytes, hsa_agent_t* agents, int count,
                                         hsa_amd_memory_pool_t pool, std::uint32_t flags,
                                         void** agent_address) {
  return hsa_call(__func__, [&](Runtime& state) {
    require_argument(flags == 0, "the flags must be 0");
    require(state.pool(pool).device == kCpu, HSA_STATUS_ERROR_INVALID_MEMORY_POOL,
            "the pool is not the host's");
    lock_for(state, host, bytes, agents, count, agent_address);
  });
}

hsa_status_t hsa_amd_memory_unlock(void* host) {
  return hsa_call(__func__, [&](Runtime& state) {
    const auto [first, end] = state.locks.equal_range(address_of(host));
    require(first != end, HSA_STATUS_ERROR, "no lock starts at this host address");
    state.free_soon(*state.memory.find(std::prev(end)->second));
  });
}

hsa_status_t hsa_amd_ipc_memory_create(void* pointer, size_t bytes, hsa_amd_ipc_memory_t* handle) {
  return hsa_call(__func__, [&](Runtime& state) {
    Allocation& found = state.memory.starting_at(address_of(pointer));
    require_argument(is_from_pool(&found) && found.on_gpu() && bytes == found.bytes && handle != nullptr,
                     "only a whole allocation on a device can be shared");
    store(handle, state.memory.share(found));
    ++state.counters.ipc_exports;
  });
}

hsa_status_t hsa_amd_ipc_memory_attach(const hsa_amd_ipc_memory_t* handle, size_t bytes, std::uint32_t count,
                                       const hsa_agent_t* agents, void** pointer) {
  return hsa_call(__func__, [&](Runtime& state) {
    void*& result = pointee(pointer);
    const auto name = std::bit_cast<IpcName>(pointee(handle));
    require_argument(bytes == name.bytes, "the size is not that of the shared allocation");
    const std::uint64_t devices = devices_among(state, count == 0 ? nullptr : agents, count);
    const Address base = state.attach(name, 0, nullptr);
    state.memory.find(base)->peers = devices;
    result = pointer_to(base);
  });
}

hsa_status_t hsa_amd_ipc_memory_detach(void* pointer) {
  return hsa_call(__func__, [&](Runtime& state) { state.detach(address_of(pointer)); });
}

}  // extern "C"
}  // namespace sim
