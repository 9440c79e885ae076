// Compiles only if the AMD and Intel simulators' constants, layouts and signatures are those of the real
// headers. vendor_test.py lists them, in terms of the macros here.
#include "signatures.hpp"
#include "sim/hip_calls.hpp"
#include "sim/hsa_calls.hpp"
#include "sim/ze_calls.hpp"
#include "vendor_headers.hpp"

namespace sim {

#define SIGNATURE(Result, name, ...) using name##_pointer = Result (*)(__VA_ARGS__);
#define WITH_STATUS(...) SIGNATURE(int, __VA_ARGS__)
#define WITH_VALUE(...) SIGNATURE(hsa_signal_value_t, __VA_ARGS__)
#define WITH_TEXT(...) SIGNATURE(const char*, __VA_ARGS__)
#define WITH_NOTHING(...) SIGNATURE(void, __VA_ARGS__)
HSA_SIM_CALLS(WITH_STATUS)
HSA_SIM_VALUE_CALLS(WITH_VALUE)
HSA_SIM_VOID_CALLS(WITH_NOTHING)
HIP_SIM_CALLS(WITH_STATUS)
HIP_SIM_NEWER_CALLS(WITH_STATUS)
HIP_SIM_TEXT_CALLS(WITH_TEXT)
ZE_SIM_CALLS(WITH_STATUS)
ZE_SIM_NEWER_CALLS(WITH_STATUS)

}  // namespace sim

template <>
inline constexpr int mpimedic::test::size_leeway<sim::hsa_amd_pointer_info_t> = -1;

namespace mpimedic::test {

#define SAME_VALUE(name) static_assert(same(sim::name, ::name), #name);
#define SAME_CALL(name) static_assert(same_signature(sim::name##_pointer{}, &::name), #name);
#define SAME_SIZE(Type) static_assert(alike<sim::Type, ::Type>(), #Type);
#define SAME_FIELD(Type, field) SAME_PLACE(sim::Type, field, ::Type, field);
#define SAME_SLOT(Table, field, slot) static_assert(offsetof(Table, field) == (slot) * sizeof(void*), #field);
#ifdef LISTED
LISTED
#endif

#ifdef HAS_HIP
static_assert(same_signature(sim::hipMallocAsync_pointer{},
                             static_cast<hipError_t (*)(void**, size_t, hipStream_t)>(hipMallocAsync)));
static_assert(sim::kHipStreamNonBlocking == hipStreamNonBlocking);
static_assert(sim::kHipEventDisableTiming == hipEventDisableTiming);
static_assert(sim::kHipMemAttachGlobal == hipMemAttachGlobal && sim::kHipMemAttachHost == hipMemAttachHost);
static_assert(sim::kHipInvalidDeviceId == hipInvalidDeviceId);
#if HIP_VERSION_MAJOR >= 6
static_assert(sim::kHipIpcMemLazyEnablePeerAccess == hipIpcMemLazyEnablePeerAccess);
static_assert(same(sim::kHipMemoryTypeUnregistered, hipMemoryTypeUnregistered));
static_assert(same(sim::kHipMemoryTypeHost, hipMemoryTypeHost));
static_assert(same(sim::kHipMemoryTypeDevice, hipMemoryTypeDevice));
static_assert(same(sim::kHipMemoryTypeManaged, hipMemoryTypeManaged));
#endif
#endif

}  // namespace mpimedic::test
