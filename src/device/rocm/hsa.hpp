// The functions of libhsa-runtime64.so.1, and its agents.
#pragma once

#include <array>
#include <deque>
#include <string>

#include "device/dma/backend.hpp"
#include "device/library.hpp"
#include "device/rocm/api.hpp"

namespace mpimedic::device::rocm {

inline constexpr const char* hsa_soname = "libhsa-runtime64.so.1";

const char* name_of_status(int status);
// An aperture violation, a memory fault, and a hardware exception.
inline constexpr std::array kernel_faults{41, 43, 0x1016};
inline constinit Library hsa("libhsa-runtime64", name_of_status, kernel_faults);

template <class... Parameters>
using Uses = const Function<hsa, int(Parameters...)>;

inline constinit Uses<> initialise("hsa_init");
inline constinit Uses<int, const char**> status_string("hsa_status_string");
inline constinit Uses<int, void*> system_info("hsa_system_get_info");
inline constinit Uses<std::uint16_t, std::uint16_t, std::size_t, void*> extension_table(
    "hsa_system_get_major_extension_table");
inline constinit Uses<Executable, const char*, const Agent*, std::uint64_t*> executable_symbol(
    "hsa_executable_get_symbol_by_name");
inline constinit Uses<int (*)(Agent, void*), void*> iterate_agents("hsa_iterate_agents");
inline constinit Uses<Agent, AgentAttribute, void*> agent_info("hsa_agent_get_info");
inline constinit Uses<Agent, int (*)(Pool, void*), void*> iterate_pools("hsa_amd_agent_iterate_memory_pools");
inline constinit Uses<Pool, PoolAttribute, void*> pool_info("hsa_amd_memory_pool_get_info");
inline constinit Uses<Pool, std::size_t, std::uint32_t, void**> pool_allocate("hsa_amd_memory_pool_allocate");
inline constinit Uses<std::uint32_t, const Agent*, const std::uint32_t*, std::uintptr_t> allow_access(
    "hsa_amd_agents_allow_access");
inline constinit Uses<std::uintptr_t> pool_free("hsa_amd_memory_pool_free");
inline constinit Uses<std::uintptr_t, PointerInfo*, void* (*)(std::size_t), std::uint32_t*, Agent**>
    pointer_info("hsa_amd_pointer_info");
inline constinit Uses<std::uintptr_t, void (*)(void*, void*), void*> on_deallocation(
    "hsa_amd_register_deallocation_callback");
inline constinit Uses<void*, std::size_t, Agent*, int, std::uintptr_t*> memory_lock("hsa_amd_memory_lock");
inline constinit Uses<std::uintptr_t> memory_unlock("hsa_amd_memory_unlock");
inline constinit Uses<std::uintptr_t, Agent, std::uintptr_t, Agent, std::size_t, std::uint32_t, const Signal*,
                      Signal>
    copy_flat("hsa_amd_memory_async_copy");
inline constinit Uses<const PitchedPointer*, const Dim3*, const PitchedPointer*, const Dim3*, const Dim3*,
                      Agent, CopyDirection, std::uint32_t, const Signal*, Signal>
    copy_rect("hsa_amd_memory_async_copy_rect");
inline constinit Uses<std::int64_t, std::uint32_t, const Agent*, Signal*> signal_create("hsa_signal_create");
inline constinit Uses<Signal> signal_destroy("hsa_signal_destroy");
inline constinit const Function<hsa, void(Signal, std::int64_t)> signal_store("hsa_signal_store_screlease");
inline constinit const Function<hsa, std::int64_t(Signal)> signal_load("hsa_signal_load_scacquire");
inline constinit const Function<hsa, std::int64_t(Signal, int, std::int64_t, std::uint64_t, int)> signal_wait(
    "hsa_signal_wait_scacquire");
inline constinit Uses<std::uintptr_t, std::size_t, IpcHandle*> ipc_create("hsa_amd_ipc_memory_create");
inline constinit Uses<const IpcHandle*, std::size_t, std::uint32_t, const Agent*, std::uintptr_t*> ipc_attach(
    "hsa_amd_ipc_memory_attach");
inline constinit Uses<std::uintptr_t> ipc_detach("hsa_amd_ipc_memory_detach");

// Calls `visit` until it gives true, which makes the status `info_break`. `iterate` takes a callback and its
// data.
template <class Iterate, class Visit>
int for_each_handle(const Iterate& iterate, Visit visit) {
  return iterate(
      +[](std::uint64_t handle, void* data) -> int {
        return (*static_cast<Visit*>(data))(handle) ? info_break : success;
      },
      &visit);
}

// The next four work while the program has HSA running, and leave it free to shut it down.

bool hsa_is_running();
// Their names, a line each.
std::string names_of_gpus();
bool has_gpu();
// Whether a GPU has code loaded: any, or code with that symbol. Nothing if HSA does not tell.
std::optional<bool> has_executable(const char* symbol = nullptr, Agent gpu = 0);

struct Gpu : dma::Gpu {
  Agent agent = 0, cpu = 0;
  std::string name, bus;
};

// HSA must be running. From the first call it stays so, since our signals and pinned memory depend on it.
std::deque<Gpu>& all_gpus();
// Null for any other agent.
Gpu* gpu_of_agent(Agent agent);

}  // namespace mpimedic::device::rocm
