// The simulated Level Zero: where it is strict, and its variables.
#include <csignal>
#include <cstring>

#include "fresh_runtime.hpp"
#include "sim/level_zero/ze_api.hpp"
#include "sim/rocm/hip_table.hpp"

namespace conformance::level_zero {
namespace {

void ok(ze_result_t result, int line = __builtin_LINE()) {
  if (result != 0) throw std::runtime_error("line " + std::to_string(line) + ": " + std::to_string(result));
}

struct Gpu {
  ze_driver_handle_t driver = nullptr;
  ze_device_handle_t device = nullptr;
  ze_context_handle_t context = nullptr;

  Gpu() {
    uint32_t one = 1;
    const ze_context_desc_t description{};
    ok(zeInit(0));
    ok(zeDriverGet(&one, &driver));
    ok(zeDeviceGet(driver, &one, &device));
    ok(zeContextCreate(driver, &description, &context));
  }

  ze_command_list_handle_t immediate(uint32_t flags = 0,
                                     uint32_t mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS) const {
    const ze_command_queue_desc_t description{0, nullptr, 0, 0, flags, mode, 0};
    ze_command_list_handle_t list = nullptr;
    ok(zeCommandListCreateImmediate(context, device, &description, &list));
    return list;
  }

  ze_event_handle_t event(uint32_t flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE) const {
    const ze_event_pool_desc_t of_pool{0, nullptr, flags, 1};
    const ze_event_desc_t of_event{};
    ze_event_pool_handle_t pool = nullptr;
    ze_event_handle_t made = nullptr;
    ok(zeEventPoolCreate(context, &of_pool, 0, nullptr, &pool));
    ok(zeEventCreate(pool, &of_event, &made));
    return made;
  }

  void copy(void* to, const void* from, size_t bytes) const {
    ok(zeCommandListAppendMemoryCopy(immediate(0, ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS), to, from, bytes,
                                     nullptr, 0, nullptr));
  }

  void* holding(const std::string& text) const {
    const ze_device_mem_alloc_desc_t description{};
    void* memory = nullptr;
    ok(zeMemAllocDevice(context, &description, text.size(), 0, device, &memory));
    copy(memory, text.data(), text.size());
    return memory;
  }

  char* shared() const {
    const ze_device_mem_alloc_desc_t on_device{};
    const ze_host_mem_alloc_desc_t on_host{};
    void* memory = nullptr;
    ok(zeMemAllocShared(context, &on_device, &on_host, 8, 0, device, &memory));
    return static_cast<char*>(memory);
  }

  std::string text_at(const void* memory, size_t bytes) const {
    std::string text(bytes, '?');
    copy(text.data(), memory, bytes);
    return text;
  }

  ze_memory_allocation_properties_t properties_of(const void* memory) const {
    ze_memory_allocation_properties_t properties{};
    ok(zeMemGetAllocProperties(context, memory, &properties, nullptr));
    return properties;
  }
};

void fill(ze_command_list_handle_t list, void* memory, char value, ze_event_handle_t sent = nullptr,
          ze_event_handle_t after = nullptr) {
  ok(zeCommandListAppendMemoryFill(list, memory, &value, 1, 1, sent, after != nullptr ? 1 : 0, &after));
}

// The first byte of each of the first two rows of each of two slices, if there is a depth.
std::string after_region(uint32_t depth) {
  const Gpu gpu;
  std::string text = "....";
  const ze_copy_region_t region{0, 0, 0, 1, 2, depth};
  ok(zeCommandListAppendMemoryCopyRegion(gpu.immediate(0, ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS), text.data(),
                                         &region, 1, 2, gpu.holding("abcdefghijkl"), &region, 2, 6, nullptr,
                                         0, nullptr));
  return text;
}

TEST(LevelZero, NothingWorksBeforeInitAndNoOtherVendorStartsIt) {
  with_variables({{"ZE_SIM_FAIL", "zeInit:1:0x70000002"}}, [] {
    uint32_t count = 0;
    must(cuInit(0));
    EXPECT_EQ(hipInit(0), hipSuccess);
    EXPECT_EQ(zeDriverGet(&count, nullptr), 0x78000001);
    EXPECT_EQ(zeInit(0), ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY);
    EXPECT_FALSE(zeSimStarted());
    void* other = nullptr;
    EXPECT_EQ(hipMalloc(&other, 8), hipSuccess);
    EXPECT_EQ(Gpu().properties_of(other).type, ZE_MEMORY_TYPE_UNKNOWN);
    EXPECT_TRUE(zeSimStarted());
  });
}

TEST(LevelZero, OnlyEventsBarriersAndTheInOrderFlagOrderCommands) {
  in_fresh_process([] {
    const Gpu gpu;
    const auto last_written = [&](uint32_t flags, ze_event_handle_t event, bool has_barrier) {
      void* memory = gpu.holding("0");
      ze_command_list_handle_t list = gpu.immediate(flags);
      fill(list, memory, '1', event);
      if (has_barrier) ok(zeCommandListAppendBarrier(list, nullptr, 0, nullptr));
      fill(list, memory, '2', nullptr, event);
      EXPECT_EQ(gpu.text_at(memory, 1), "0");
      ok(zeCommandListHostSynchronize(list, UINT64_MAX));
      return gpu.text_at(memory, 1);
    };
    EXPECT_EQ(last_written(0, nullptr, false), "1");
    EXPECT_EQ(last_written(0, gpu.event(), false), "2");
    EXPECT_EQ(last_written(0, nullptr, true), "2");
    EXPECT_EQ(last_written(ZE_COMMAND_QUEUE_FLAG_IN_ORDER, nullptr, false), "2");
  });
}

TEST(LevelZero, ALongChainOfCommandsRuns) {
  in_fresh_process([] {
    const Gpu gpu;
    void* memory = gpu.holding("0");
    ze_command_list_handle_t list = gpu.immediate(ZE_COMMAND_QUEUE_FLAG_IN_ORDER);
    for (int i = 1; i <= 100'000; ++i) fill(list, memory, i < 100'000 ? '1' : '2');
    ok(zeDeviceSynchronize(gpu.device));
    EXPECT_EQ(gpu.text_at(memory, 1), "2");
  });
}

TEST(LevelZero, ARegularListRunsEachTimeThatItIsExecutedAndAwaited) {
  in_fresh_process([] {
    const Gpu gpu;
    const ze_command_queue_desc_t of_queue{};
    const ze_command_list_desc_t of_list{};
    const ze_fence_desc_t of_fence{};
    ze_command_queue_handle_t queue = nullptr;
    ze_command_list_handle_t list = nullptr;
    ze_fence_handle_t fence = nullptr;
    ok(zeCommandQueueCreate(gpu.context, gpu.device, &of_queue, &queue));
    ok(zeCommandListCreate(gpu.context, gpu.device, &of_list, &list));
    ok(zeFenceCreate(queue, &of_fence, &fence));
    char host = 0;
    ok(zeCommandListAppendMemoryCopy(list, &host, gpu.holding("a"), 1, nullptr, 0, nullptr));
    EXPECT_EQ(zeCommandQueueExecuteCommandLists(queue, 1, &list, fence), ZE_RESULT_ERROR_INVALID_ARGUMENT);
    ok(zeCommandListClose(list));
    for (int round = 0; round < 2; ++round) {
      ok(zeCommandQueueExecuteCommandLists(queue, 1, &list, fence));
      EXPECT_EQ(zeFenceQueryStatus(fence), ZE_RESULT_NOT_READY);
      EXPECT_EQ(host, 0);
      ok(round == 0 ? zeFenceQueryStatus(fence) : zeCommandQueueSynchronize(queue, UINT64_MAX));
      EXPECT_EQ(std::exchange(host, 0), 'a');
      ok(zeFenceReset(fence));
    }
  });
}

TEST(LevelZero, TheHostWaitsOnlyForEventsThatItCanSee) {
  in_fresh_process([] {
    const Gpu gpu;
    EXPECT_EQ(zeEventQueryStatus(gpu.event(0)), ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT);
    ze_event_handle_t gate = gpu.event(), done = gpu.event();
    fill(gpu.immediate(), gpu.holding("0"), '1', done, gate);
    EXPECT_EQ(zeEventHostSynchronize(done, 1), ZE_RESULT_NOT_READY);
    ok(zeEventHostSignal(gate));
    ok(zeEventHostSynchronize(done, 1));
  });
}

TEST(LevelZero, AWaitThatFailsOnPurposeDropsItsWholeChainAndAQueryNothing) {
  with_variables({{"ZE_SIM_FAIL", "zeEventQueryStatus:1,zeEventHostSynchronize:2:700"}}, [] {
    const Gpu gpu;
    void* memory = gpu.holding("0");
    ze_command_list_handle_t list = gpu.immediate();
    ze_event_handle_t kept = gpu.event(), first = gpu.event(), second = gpu.event();
    fill(list, memory, '1', kept);
    EXPECT_EQ(zeEventQueryStatus(kept), ZE_RESULT_ERROR_UNKNOWN);
    ok(zeEventHostSynchronize(kept, UINT64_MAX));
    fill(list, memory, '2', first);
    fill(list, memory, '3', second, first);
    EXPECT_EQ(zeEventHostSynchronize(second, UINT64_MAX), ZE_RESULT_ERROR_DEVICE_LOST);
    EXPECT_EQ(zeEventHostSynchronize(first, UINT64_MAX), ZE_RESULT_ERROR_DEVICE_LOST);
    EXPECT_EQ(gpu.text_at(memory, 1), "1");
  });
}

TEST(LevelZero, FreeingDoesNotWait) {
  in_fresh_process([] {
    const Gpu gpu;
    void* memory = gpu.holding("0");
    ze_event_handle_t done = gpu.event();
    fill(gpu.immediate(), memory, '1', done);
    ok(zeMemFree(gpu.context, memory));
    EXPECT_EQ(zeEventHostSynchronize(done, UINT64_MAX), ZE_RESULT_ERROR_DEVICE_LOST);
  });
}

TEST(LevelZero, ARegionWithoutADepthIsOneSlice) {
  in_fresh_process([] {
    EXPECT_EQ(after_region(0), "ac..");
    EXPECT_EQ(after_region(2), "acgi");
  });
  with_variables({{"ZE_SIM_QUIRK", "ignores-slice-pitch"}}, [] { EXPECT_EQ(after_region(2), "aceg"); });
}

TEST(LevelZero, AnyContextSeesAnyAllocationUnlessAQuirkSaysOtherwise) {
  const auto type_elsewhere = [] { return Gpu().properties_of(Gpu().holding("a")).type; };
  in_fresh_process([&] { EXPECT_EQ(type_elsewhere(), ZE_MEMORY_TYPE_DEVICE); });
  with_variables({{"ZE_SIM_QUIRK", "own-context"}},
                 [&] { EXPECT_EQ(type_elsewhere(), ZE_MEMORY_TYPE_UNKNOWN); });
}

TEST(LevelZero, AReusedAddressHasANewIdUnlessAQuirkSaysOtherwise) {
  const auto id_repeats = [] {
    const Gpu gpu;
    gpu.holding("keeps the page");
    void* memory = gpu.holding("a");
    const uint64_t id = gpu.properties_of(memory).id;
    ok(zeMemFree(gpu.context, memory));
    EXPECT_EQ(gpu.holding("b"), memory);
    return gpu.properties_of(memory).id == id;
  };
  in_fresh_process([&] { EXPECT_FALSE(id_repeats()); });
  with_variables({{"ZE_SIM_QUIRK", "repeats-ids"}}, [&] { EXPECT_TRUE(id_repeats()); });
}

TEST(LevelZero, SharedMemoryComesBackThroughAFault) {
  for (const bool integrated : {false, true}) {
    with_variables({{"ZE_SIM_CPU_ACCESS", integrated ? "1" : "0"}}, [&] {
      const Gpu gpu;
      char* memory = gpu.shared();
      EXPECT_TRUE(kernel_can_read(memory));
      gpu.copy(memory, "a", 1);
      EXPECT_EQ(kernel_can_read(memory), integrated);
      EXPECT_EQ(*static_cast<volatile char*>(memory) + 0, 'a');
      EXPECT_EQ(zeSimMigrationsToHost(), integrated ? 0 : 1);
      EXPECT_EQ(kernel_can_read(gpu.holding("a")), integrated);
    });
  }
}

TEST(LevelZero, OtherFaultsReachTheEarlierHandler) {
  const auto touch_device_memory = [](void (*handler)(int)) {
    std::signal(SIGSEGV, handler);
    *static_cast<volatile char*>(Gpu().holding("a")) = 0;
  };
  EXPECT_EXIT(touch_device_memory([](int) { _exit(7); }), testing::ExitedWithCode(7), "");
  EXPECT_EXIT(touch_device_memory(SIG_DFL), testing::KilledBySignal(SIGSEGV), "");
}

TEST(LevelZero, AHandleNeedsItsDescriptorUnlessItIsOpaque) {
  for (const bool opaque : {false, true}) {
    with_variables({{"ZE_SIM_IPC", opaque ? "opaque" : "descriptor"}}, [&] {
      const Gpu gpu;
      void* memory = gpu.holding("ab");
      ze_ipc_mem_handle_t handle{};
      ok(zeMemGetIpcHandle(gpu.context, memory, &handle));
      int words[5];
      std::memcpy(words, handle.data, sizeof words);
      EXPECT_EQ(words[4], opaque ? getpid() : 0);
      EXPECT_TRUE(holds_in_child([&] {
        void* opened = nullptr;
        const auto opens = [&] {
          return zeMemOpenIpcHandle(gpu.context, gpu.device, handle, 0, &opened) == ZE_RESULT_SUCCESS;
        };
        const int moved = fcntl(words[0], F_DUPFD, 200);
        close(words[0]);
        if (opens() != opaque) return false;
        std::memcpy(handle.data, &moved, sizeof moved);
        if (opens() == opaque) return false;
        gpu.copy(opened, "c", 1);
        return true;
      }));
      EXPECT_EQ(gpu.text_at(memory, 2), "cb");
    });
  }
}

TEST(LevelZero, DeviceAddressesMayLieOutsideTheCpus) {
  with_variables({{"ZE_SIM_HIGH_ADDRESSES", "1"}}, [] {
    const Gpu gpu;
    void* memory = gpu.holding("ab");
    EXPECT_EQ(address_of(memory) >> 56, 0xff);
    EXPECT_EQ(gpu.text_at(pointer_to(address_of(memory) + 1), 1), "b");
    ok(zeMemFree(gpu.context, memory));
  });
}

TEST(LevelZero, TheMaskHidesDevices) {
  with_variables({{"ZE_SIM_DEVICES", "4"}, {"ZE_AFFINITY_MASK", "3,1.0,7"}}, [] {
    const Gpu gpu;
    uint32_t count = 0;
    ze_pci_ext_properties_t first{};
    ok(zeDeviceGet(gpu.driver, &count, nullptr));
    ok(zeDevicePciGetPropertiesExt(gpu.device, &first));
    EXPECT_EQ(count, 2);
    EXPECT_EQ(first.address.bus, 0x81 + 1);
  });
  with_variables({{"ZE_AFFINITY_MASK", "1"}}, [] { EXPECT_EQ(zeInit(0), ZE_RESULT_ERROR_UNINITIALIZED); });
}

}  // namespace
}  // namespace conformance::level_zero
