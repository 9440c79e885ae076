// The simulated HSA and HIP: where they are strict, and their variables.
#include <dlfcn.h>

#include <cstring>

#include "fresh_runtime.hpp"
#include "sim/rocm/hip_table.hpp"
#include "sim/rocm/hsa_api.hpp"

namespace conformance::rocm {
namespace {

template <class Result>
void ok(Result result, int line = __builtin_LINE()) {
  if (result != 0) throw std::runtime_error("line " + std::to_string(line) + ": " + std::to_string(result));
}

template <class Handle>
hsa_status_t collect(Handle handle, void* list) {
  static_cast<std::vector<Handle>*>(list)->push_back(handle);
  return HSA_STATUS_SUCCESS;
}

// The CPU comes first.
std::vector<hsa_agent_t> agents() {
  std::vector<hsa_agent_t> all;
  ok(hsa_iterate_agents(collect, &all));
  return all;
}

void* from_pool_of(hsa_agent_t agent, size_t bytes) {
  std::vector<hsa_amd_memory_pool_t> pools;
  ok(hsa_amd_agent_iterate_memory_pools(agent, collect, &pools));
  void* memory = nullptr;
  ok(hsa_amd_memory_pool_allocate(pools[0], bytes, 0, &memory));
  return memory;
}

void* hip_memory(size_t bytes) {
  void* memory = nullptr;
  ok(hipMalloc(&memory, bytes));
  return memory;
}

// It is ordered behind nothing.
std::string text_at(const void* memory, size_t bytes) {
  std::string text(bytes, '?');
  ok(hsa_memory_copy(text.data(), memory, bytes));
  return text;
}

void* holding(const std::string& text) {
  void* memory = hip_memory(text.size());
  ok(hsa_memory_copy(memory, text.data(), text.size()));
  return memory;
}

hsa_amd_pointer_info_t info_on(const void* memory) {
  hsa_amd_pointer_info_t info{};
  info.size = sizeof info;
  ok(hsa_amd_pointer_info(memory, &info, nullptr, nullptr, nullptr));
  return info;
}

hsa_signal_t new_signal(hsa_signal_value_t value = 1) {
  hsa_signal_t signal{};
  ok(hsa_signal_create(value, 0, nullptr, &signal));
  return signal;
}

hsa_signal_value_t wait_for(hsa_signal_t signal, std::uint64_t ticks = UINT64_MAX) {
  return hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_LT, 1, ticks, HSA_WAIT_STATE_BLOCKED);
}

hsa_status_t start_copy(void* to, const void* from, size_t bytes, hsa_signal_t sent,
                        const hsa_signal_t* after = nullptr) {
  return hsa_amd_memory_async_copy(to, agents()[1], from, agents()[1], bytes, after != nullptr ? 1 : 0, after,
                                   sent);
}

// Two rows of two bytes, from the second column of rows of 4.
hsa_status_t start_rect(void* to, void* from, hsa_signal_t sent, size_t pitch = 4,
                        unsigned direction = hsaDeviceToDevice) {
  const hsa_pitched_ptr_t target{to, 4, 0}, source{from, pitch, 0};
  const hsa_dim3_t origin{}, corner{1, 0, 0}, range{2, 2, 1};
  return hsa_amd_memory_async_copy_rect(&target, &origin, &source, &corner, &range, agents()[1], direction, 0,
                                        nullptr, sent);
}

std::string after_rect() {
  void* to = holding("........");
  const hsa_signal_t signal = new_signal();
  ok(start_rect(to, holding("abcdefgh"), signal));
  EXPECT_EQ(wait_for(signal), 0);
  return text_at(to, 8);
}

bool has_copy_kernel() {
  hsa_ven_amd_loader_1_03_pfn_t loader{};
  ok(hsa_system_get_major_extension_table(HSA_EXTENSION_AMD_LOADER, 1, sizeof loader, &loader));
  std::vector<hsa_executable_t> loaded;
  ok(loader.hsa_ven_amd_loader_iterate_executables(collect, &loaded));
  hsa_executable_symbol_t symbol{};
  return !loaded.empty() && hsa_executable_get_symbol_by_name(loaded[0], "__amd_rocclr_copyBuffer.kd",
                                                              &agents()[1], &symbol) == HSA_STATUS_SUCCESS;
}

TEST(Rocm, HsaCountsItsStartsAndOnlyHipStartsHip) {
  in_fresh_process([] {
    hsa_amd_pointer_info_t info{};
    EXPECT_EQ(hsa_amd_pointer_info(&info, &info, nullptr, nullptr, nullptr), 0x100B);
    EXPECT_STREQ(hipGetErrorName(hipErrorNotReady), "hipErrorNotReady");
    EXPECT_EQ(hipSimHsaReferences(), 0);
    ok(hsa_init());
    EXPECT_FALSE(hipSimHipStarted());
    ok(hsa_shut_down());
    EXPECT_EQ(hsa_shut_down(), HSA_STATUS_ERROR_NOT_INITIALIZED);
    int version = 0;
    ok(hipRuntimeGetVersion(&version));
    EXPECT_TRUE(hipSimHipStarted());
    EXPECT_EQ(hipSimHsaReferences(), 1);
    void* memory = hip_memory(8);
    EXPECT_FALSE(has_copy_kernel());
    ok(hipMemset(memory, 0, 8));
    EXPECT_TRUE(has_copy_kernel());
  });
}

TEST(Rocm, BothLibrariesGiveTheControlCallsAndOnlyOneGivesHip) {
  void* hip = dlopen("libamdhip64.so.6", RTLD_NOW);
  void* hsa = dlopen("libhsa-runtime64.so.1", RTLD_NOW);
  ASSERT_NE(dlsym(hsa, "hipSimFail"), nullptr);
  EXPECT_EQ(dlsym(hip, "hipSimFail"), dlsym(hsa, "hipSimFail"));
  EXPECT_EQ(dlsym(hsa, "hipMalloc"), nullptr);
}

TEST(Rocm, DevicePagesHaveRoomForHostPagesOnBothSides) {
  in_fresh_process([] {
    void* memory = hip_memory(8192);
    EXPECT_FALSE(kernel_can_read(memory));
    for (char* page : {offset_by(memory, -4096), offset_by(memory, 8192)}) {
      EXPECT_EQ(mmap(page, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0), page);
      EXPECT_EQ(info_on(page).type, HSA_EXT_POINTER_TYPE_UNKNOWN);
    }
    void* small = hip_memory(1);
    EXPECT_EQ(hip_memory(1), offset_by(small, 256));
  });
}

TEST(Rocm, ACopyRunsOnlyWhenItsSignalIsAwaitedAndOnlySignalsOrderIt) {
  in_fresh_process([] {
    void *first = holding("1"), *second = holding("2"), *target = holding("0");
    const hsa_signal_t both = new_signal(2), early = new_signal(), late = new_signal(), gate = new_signal();
    ok(start_copy(target, first, 1, both));
    ok(start_copy(target, second, 1, both));
    EXPECT_EQ(hsa_signal_load_scacquire(both), 2);
    EXPECT_EQ(text_at(target, 1), "0");
    EXPECT_EQ(hsa_signal_load_scacquire(both), 1);
    EXPECT_EQ(wait_for(both), 0);
    EXPECT_EQ(text_at(target, 1), "1");

    ok(start_copy(target, first, 1, early, &gate));
    ok(start_copy(target, second, 1, late, &early));
    EXPECT_EQ(wait_for(late, 1), 1);
    hsa_signal_store_screlease(gate, 0);
    EXPECT_EQ(wait_for(late), 0);
    EXPECT_EQ(text_at(target, 1), "2");
  });
}

TEST(Rocm, ACopyNeedsMemoryThatItsAgentCanReach) {
  with_variables({{"HIP_SIM_DEVICES", "2"}}, [] {
    void* device = holding("a");
    char host = 0;
    void* locked = nullptr;
    const hsa_signal_t signal = new_signal();
    EXPECT_EQ(start_copy(&host, device, 1, signal), HSA_STATUS_ERROR_INVALID_ARGUMENT);
    ok(hsa_amd_memory_lock(&host, 1, nullptr, 0, &locked));
    EXPECT_EQ(info_on(&host).agentBaseAddress, locked);
    EXPECT_EQ(start_copy(&host, device, 1, signal), HSA_STATUS_ERROR_INVALID_ARGUMENT);
    ok(start_copy(locked, device, 1, signal));
    wait_for(signal);
    EXPECT_EQ(host, 'a');
    ok(hsa_amd_memory_unlock(&host));
    EXPECT_EQ(start_copy(locked, device, 1, signal), HSA_STATUS_ERROR_INVALID_ARGUMENT);
    for (const hsa_agent_t owner : {agents()[0], agents()[2]}) {
      void* other = from_pool_of(owner, 1);
      EXPECT_EQ(start_copy(other, device, 1, signal), HSA_STATUS_ERROR_INVALID_ARGUMENT);
      ok(hsa_amd_agents_allow_access(1, &agents()[1], nullptr, other));
      ok(start_copy(other, device, 1, signal));
    }
  });
}

TEST(Rocm, AStridedCopyNeedsWholeWordsATrueDirectionAndAnEngine) {
  in_fresh_process([] {
    EXPECT_EQ(after_rect(), "bc..fg..");
    void* memory = hip_memory(64);
    EXPECT_EQ(start_rect(offset_by(memory, 33), memory, new_signal()), HSA_STATUS_ERROR_INVALID_ARGUMENT);
    EXPECT_EQ(start_rect(offset_by(memory, 32), memory, new_signal(), 6), HSA_STATUS_ERROR_INVALID_ARGUMENT);
    EXPECT_EQ(start_rect(offset_by(memory, 32), memory, new_signal(), 4, hsaDeviceToHost),
              HSA_STATUS_ERROR_INVALID_ARGUMENT);
  });
  with_variables({{"HSA_ENABLE_SDMA", "0"}}, [] {
    void* memory = hip_memory(64);
    EXPECT_EQ(start_rect(offset_by(memory, 32), memory, new_signal()), HSA_STATUS_ERROR_OUT_OF_RESOURCES);
  });
}

TEST(Rocm, QuirksBreakWhatTheyName) {
  with_variables({{"HIP_SIM_QUIRK", "ignores-offset"}}, [] { EXPECT_EQ(after_rect(), "ab..ef.."); });
  with_variables({{"HIP_SIM_QUIRK", "ignores-pitch"}}, [] { EXPECT_EQ(after_rect(), "bcde...."); });
  with_variables({{"HIP_SIM_QUIRK", "early-completion"}}, [] { EXPECT_EQ(after_rect(), "........"); });
  with_variables({{"HIP_SIM_QUIRK", "wrong-range"}},
                 [] { EXPECT_GT(info_on(hip_memory(8)).sizeInBytes, 8); });
  with_variables(
      {{"HIP_SIM_QUIRK", "own-context"}}, [] { EXPECT_NE(hsa_init(), HSA_STATUS_SUCCESS); },
      "HIP_SIM_QUIRK is 'own-context'");
}

TEST(Rocm, FailedWorkLeavesItsSignalNegative) {
  with_variables({{"HIP_SIM_FAIL", "hsa_signal_wait_scacquire:1,hsa_signal_destroy:1:2"}}, [] {
    void *from = holding("1"), *to = holding("0");
    const hsa_signal_t dropped = new_signal(), freed = new_signal();
    ok(start_copy(to, from, 1, dropped));
    ok(start_copy(to, from, 1, freed));
    EXPECT_EQ(wait_for(dropped), -1);
    ok(hipFree(from));
    EXPECT_EQ(wait_for(freed), -1);
    EXPECT_EQ(text_at(to, 1), "0");
    EXPECT_EQ(hsa_signal_destroy(freed), HSA_STATUS_ERROR_OUT_OF_RESOURCES);
  });
}

TEST(Rocm, AMemsetAndACopyWithinTheDeviceStayQueuedUnlessSyncMemopsIsSet) {
  in_fresh_process([] {
    void *to = holding("0"), *from = holding("c");
    const unsigned on = 1;
    ok(hipMemset(to, 'a', 1));
    EXPECT_EQ(text_at(to, 1), "0");
    ok(hipPointerSetAttribute(&on, HIP_POINTER_ATTRIBUTE_SYNC_MEMOPS, to));
    ok(hipMemset(to, 'b', 1));
    ok(hipMemcpy(to, from, 1, hipMemcpyDeviceToDevice));
    EXPECT_EQ(text_at(to, 1), "b");
    ok(hipPointerSetAttribute(&on, HIP_POINTER_ATTRIBUTE_SYNC_MEMOPS, from));
    ok(hipMemcpy(to, from, 1, hipMemcpyDeviceToDevice));
    EXPECT_EQ(text_at(to, 1), "c");
  });
}

TEST(Rocm, AnAsynchronousCopyWaitsOnlyForPageableMemory) {
  in_fresh_process([] {
    void* device = holding("a");
    char pageable = 0, registered = 0;
    hipStream_t stream = nullptr;
    ok(hipStreamCreateWithFlags(&stream, kHipStreamNonBlocking));
    ok(hipMemcpyAsync(&pageable, device, 1, hipMemcpyDeviceToHost, stream));
    EXPECT_EQ(pageable, 'a');
    ok(hipHostRegister(&registered, 1, 0));
    ok(hipMemcpyAsync(&registered, device, 1, hipMemcpyDefault, stream));
    EXPECT_EQ(hipStreamQuery(stream), hipErrorNotReady);
    EXPECT_EQ(registered, 0);
    ok(hipStreamQuery(stream));
    EXPECT_EQ(registered, 'a');
    EXPECT_EQ(hipMemcpy(&pageable, device, 1, hipMemcpyHostToDevice), hipErrorInvalidValue);
  });
}

TEST(Rocm, TheVersionDecidesOnPointersAndTheLastError) {
  for (const int version : {5, 6, 7}) {
    with_variables({{"HIP_SIM_VERSION", std::to_string(version)}}, [&] {
      hipPointerAttribute_t attributes{};
      void *device = hip_memory(8), *managed = nullptr;
      const unsigned on = 1;
      ok(hipMallocManaged(&managed, 8, kHipMemAttachGlobal));
      EXPECT_EQ(hipPointerGetAttributes(&attributes, &on) == hipSuccess, version > 5);
      ok(hipPointerGetAttributes(&attributes, device));
      EXPECT_EQ(attributes.type, version == 5 ? 1 : 2);
      ok(hipPointerGetAttributes(&attributes, managed));
      EXPECT_EQ(attributes.type, version == 5 ? 0 : 3);
      EXPECT_EQ(info_on(managed).type, version == 7 ? 5 : 0);
      EXPECT_EQ(hipPointerSetAttribute(&on, HIP_POINTER_ATTRIBUTE_SYNC_MEMOPS, device) == hipSuccess,
                version > 5);
      EXPECT_EQ(hipSetDevice(9), hipErrorInvalidDevice);
      EXPECT_EQ(hipPeekAtLastError(), hipErrorInvalidDevice);
      ok(hipSetDevice(0));
      EXPECT_EQ(hipGetLastError(), version == 7 ? hipErrorInvalidDevice : hipSuccess);
      EXPECT_EQ(hipGetLastError(), hipSuccess);
    });
  }
}

TEST(Rocm, HsaKnowsMappedMemoryOnlyFromVersion7) {
  for (const int version : {6, 7}) {
    with_variables({{"HIP_SIM_VERSION", std::to_string(version)}}, [&] {
      const hipMemAllocationProp properties{
          hipMemAllocationTypePinned, 0, {hipMemLocationTypeDevice, 0}, nullptr, {}};
      const hipMemAccessDesc access{properties.location, hipMemAccessFlagsProtReadWrite};
      hipMemGenericAllocationHandle_t physical = nullptr;
      void* mapped = nullptr;
      ok(hipMemAddressReserve(&mapped, 8192, 0, nullptr, 0));
      ok(hipMemCreate(&physical, 8192, &properties, 0));
      ok(hipMemMap(mapped, 8192, 0, physical, 0));
      ok(hipMemSetAccess(mapped, 8192, &access, 1));
      const hsa_signal_t signal = new_signal();
      ok(start_copy(mapped, holding("a"), 1, signal));
      wait_for(signal);
      EXPECT_EQ(text_at(mapped, 1), "a");
      EXPECT_EQ(info_on(mapped).type, version == 7 ? kHsaPointerTypeMapped : 0);
      ok(hipMemUnmap(mapped, 8192));
      ok(hipMemAddressFree(mapped, 8192));
    });
  }
}

TEST(Rocm, ACallbackTellsOfAFreeOnce) {
  in_fresh_process([] {
    int calls = 0;
    const auto count = [](void* /*memory*/, void* counter) { ++*static_cast<int*>(counter); };
    void* memory = hip_memory(8);
    EXPECT_EQ(hsa_amd_register_deallocation_callback(&calls, count, &calls),
              HSA_STATUS_ERROR_INVALID_ALLOCATION);
    ok(hsa_amd_register_deallocation_callback(memory, count, &calls));
    ok(hipFree(memory));
    ok(hipFree(hip_memory(8)));
    EXPECT_EQ(calls, 1);
  });
}

TEST(Rocm, OnlyAnotherProcessOpensAHandle) {
  for (const bool cpu_access : {false, true}) {
    with_variables({{"HIP_SIM_CPU_ACCESS", cpu_access ? "1" : "0"}}, [&] {
      void *memory = holding("ab"), *opened = nullptr;
      hsa_amd_ipc_memory_t handle{};
      EXPECT_EQ(hsa_amd_ipc_memory_create(memory, 1, &handle), HSA_STATUS_ERROR_INVALID_ARGUMENT);
      ok(hsa_amd_ipc_memory_create(memory, 2, &handle));
      const auto attach = [&] { return hsa_amd_ipc_memory_attach(&handle, 2, 0, nullptr, &opened); };
      EXPECT_NE(attach(), HSA_STATUS_SUCCESS);
      EXPECT_TRUE(holds_in_child([&] {
        return attach() == HSA_STATUS_SUCCESS && info_on(opened).type == HSA_EXT_POINTER_TYPE_IPC &&
               kernel_can_read(opened) == cpu_access && hsa_memory_copy(opened, "c", 1) == HSA_STATUS_SUCCESS;
      }));
      ASSERT_EQ(kernel_can_read(memory), cpu_access);
      EXPECT_EQ(cpu_access ? std::string(static_cast<char*>(memory), 2) : text_at(memory, 2), "cb");
    });
  }
}

TEST(Rocm, HipFiltersWhatHsaHasFiltered) {
  const auto buses = [] {
    std::vector<int> all;
    for (int bus = 0;
         hipDeviceGetAttribute(&bus, hipDeviceAttributePciBusId, static_cast<int>(all.size())) == hipSuccess;)
      all.push_back(bus - 0x41);
    return all;
  };
  std::map<std::string, std::string> variables{
      {"HIP_SIM_DEVICES", "4"}, {"ROCR_VISIBLE_DEVICES", "3,1,2,9,0"}, {"CUDA_VISIBLE_DEVICES", "2,0"}};
  with_variables(variables, [&] {
    EXPECT_EQ(buses(), (std::vector{2, 3}));
    EXPECT_EQ(agents().size(), 4);
  });
  variables["HIP_VISIBLE_DEVICES"] = "1";
  with_variables(variables, [&] { EXPECT_EQ(buses(), std::vector{1}); });
  with_variables({{"ROCR_VISIBLE_DEVICES", ""}}, [] { EXPECT_EQ(hipInit(0), hipErrorNoDevice); });
}

}  // namespace
}  // namespace conformance::rocm
