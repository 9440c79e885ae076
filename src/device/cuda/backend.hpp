// NVIDIA's GPUs, through the driver API.
#pragma once

#include "device/backend.hpp"

namespace mpimedic::device::cuda {

class Backend final : public device::Backend {
 public:
  record::GpuVendor vendor() const override { return record::GpuVendor::nvidia; }
  Capabilities capabilities() const override {
    return {.address_granule = 2 << 20,
            .max_pitch = INT32_MAX,
            .smallest_flat_upload = 32 << 10,
            .has_kernels = true,
            .reaches_other_devices = true};
  }

  bool attach() override;
  std::string driver_file() const override;
  std::string visible_devices() const override;
  bool is_initialised() const override;
  bool thread_has_context() const override;
  bool process_has_context() const override;

  std::optional<Allocation> current_device() override;
  Allocation locate(std::uintptr_t address) override;
  bool says_host(std::uintptr_t address) const override;
  bool is_as_probed(const Allocation& allocation, AddressRange bytes) const override;

  OwnedQueue queue_for(const Allocation& allocation) override;
  const char* wait_for_device(const Allocation* allocation) const override;

  std::optional<Context> context_of(const Allocation& allocation) override;
  bool pin(void* memory, std::size_t bytes, const Allocation& near) const override;
  bool unpin(void* memory) const override;
  std::uint32_t resets_noticed() const override;

  std::uint64_t gpu_of(const Allocation& allocation) const override;
  std::optional<SharedAllocation> share(const Allocation& allocation) const override;
  std::uintptr_t open_shared(const SharedAllocation& shared, const Context& context) const override;
  void close_shared(std::uintptr_t address, const Context& context) const override;

  std::optional<Allocation> allocate_spare(std::size_t bytes, const Allocation& near) override;
  void free_spare(const Allocation& allocation) const override;

  const char* load_driver() override;
  std::optional<StartedDevice> start_device(int rank_on_node) override;
  void* allocate(MemoryKind kind, std::size_t bytes) const override;
  void copy_and_wait(void* to, const void* from, std::size_t bytes) override;
};

}  // namespace mpimedic::device::cuda
