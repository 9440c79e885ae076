// Every call that the simulated libhsa-runtime64.so.1 exports, with its parameters.
#pragma once

#include "hsa_types.hpp"

// clang-format off
// These return hsa_status_t.
#define HSA_SIM_CALLS(X) \
  X(hsa_init) \
  X(hsa_shut_down) \
  X(hsa_status_string, hsa_status_t, const char**) \
  X(hsa_system_get_info, unsigned, void*) \
  X(hsa_system_get_major_extension_table, std::uint16_t, std::uint16_t, size_t, void*) \
  X(hsa_executable_create_alt, unsigned, unsigned, const char*, hsa_executable_t*) \
  X(hsa_executable_get_symbol_by_name, hsa_executable_t, const char*, const hsa_agent_t*, hsa_executable_symbol_t*) \
  X(hsa_iterate_agents, HsaAgentVisitor, void*) \
  X(hsa_agent_get_info, hsa_agent_t, unsigned, void*) \
  X(hsa_amd_agent_iterate_memory_pools, hsa_agent_t, HsaPoolVisitor, void*) \
  X(hsa_amd_memory_pool_get_info, hsa_amd_memory_pool_t, unsigned, void*) \
  X(hsa_amd_agent_memory_pool_get_info, hsa_agent_t, hsa_amd_memory_pool_t, unsigned, void*) \
  X(hsa_amd_memory_pool_allocate, hsa_amd_memory_pool_t, size_t, std::uint32_t, void**) \
  X(hsa_amd_memory_pool_free, void*) \
  X(hsa_memory_free, void*) \
  X(hsa_amd_agents_allow_access, std::uint32_t, const hsa_agent_t*, const std::uint32_t*, const void*) \
  X(hsa_amd_pointer_info, const void*, hsa_amd_pointer_info_t*, HsaAllocator, std::uint32_t*, hsa_agent_t**) \
  X(hsa_amd_register_deallocation_callback, void*, hsa_amd_deallocation_callback_t, void*) \
  X(hsa_amd_deregister_deallocation_callback, void*, hsa_amd_deallocation_callback_t) \
  X(hsa_amd_memory_lock, void*, size_t, hsa_agent_t*, int, void**) \
  X(hsa_amd_memory_lock_to_pool, void*, size_t, hsa_agent_t*, int, hsa_amd_memory_pool_t, std::uint32_t, void**) \
  X(hsa_amd_memory_unlock, void*) \
  X(hsa_amd_ipc_memory_create, void*, size_t, hsa_amd_ipc_memory_t*) \
  X(hsa_amd_ipc_memory_attach, const hsa_amd_ipc_memory_t*, size_t, std::uint32_t, const hsa_agent_t*, void**) \
  X(hsa_amd_ipc_memory_detach, void*) \
  X(hsa_memory_copy, void*, const void*, size_t) \
  X(hsa_amd_memory_fill, void*, std::uint32_t, size_t) \
  X(hsa_amd_memory_async_copy, void*, hsa_agent_t, const void*, hsa_agent_t, size_t, std::uint32_t, \
    const hsa_signal_t*, hsa_signal_t) \
  X(hsa_amd_memory_async_copy_rect, const hsa_pitched_ptr_t*, const hsa_dim3_t*, const hsa_pitched_ptr_t*, \
    const hsa_dim3_t*, const hsa_dim3_t*, hsa_agent_t, unsigned, std::uint32_t, const hsa_signal_t*, hsa_signal_t) \
  X(hsa_signal_create, hsa_signal_value_t, std::uint32_t, const hsa_agent_t*, hsa_signal_t*) \
  X(hsa_amd_signal_create, hsa_signal_value_t, std::uint32_t, const hsa_agent_t*, std::uint64_t, hsa_signal_t*) \
  X(hsa_signal_destroy, hsa_signal_t)

// These return hsa_signal_value_t.
#define HSA_SIM_VALUE_CALLS(X) \
  X(hsa_signal_load_scacquire, hsa_signal_t) \
  X(hsa_signal_load_relaxed, hsa_signal_t) \
  X(hsa_signal_wait_scacquire, hsa_signal_t, unsigned, hsa_signal_value_t, std::uint64_t, unsigned) \
  X(hsa_signal_wait_relaxed, hsa_signal_t, unsigned, hsa_signal_value_t, std::uint64_t, unsigned)

// These return nothing, and cannot be made to fail.
#define HSA_SIM_VOID_CALLS(X) \
  X(hsa_signal_store_screlease, hsa_signal_t, hsa_signal_value_t) \
  X(hsa_signal_store_relaxed, hsa_signal_t, hsa_signal_value_t) \
  X(hsa_signal_add_screlease, hsa_signal_t, hsa_signal_value_t) \
  X(hsa_signal_add_relaxed, hsa_signal_t, hsa_signal_value_t) \
  X(hsa_signal_subtract_screlease, hsa_signal_t, hsa_signal_value_t) \
  X(hsa_signal_subtract_relaxed, hsa_signal_t, hsa_signal_value_t)
// clang-format on
