// AMD's GPUs, through HSA. It lies beneath HIP and OpenMP alike, and is the same in ROCm 5, 6 and 7.
//
// Managed memory is host memory here: HSA sees an ordinary mapping, which any MPI can read.
#pragma once

#include "device/dma/backend.hpp"

namespace mpimedic::device::rocm {

class Backend final : public dma::Backend {
 public:
  record::GpuVendor vendor() const override { return record::GpuVendor::amd; }

  bool attach() override;
  std::string driver_file() const override;
  std::string visible_devices() const override;
  bool is_initialised() const override;
  bool process_has_context() const override;

  std::optional<Allocation> any_device() override;
  Allocation locate(std::uintptr_t address) override;
  bool says_host(std::uintptr_t address) const override;
  bool is_as_probed(const Allocation& allocation, AddressRange bytes) const override;
  const char* wait_for_device(const Allocation* allocation) const override;

  std::optional<SharedAllocation> share(const Allocation& allocation) const override;
  std::uintptr_t open_shared(const SharedAllocation& shared, const Context& context) const override;
  void close_shared(std::uintptr_t address, const Context& context) const override;
  void free_spare(const Allocation& allocation) const override;

  const char* load_driver() override;
  std::optional<StartedDevice> start_device(int rank_on_node) override;
  void* allocate(MemoryKind kind, std::size_t bytes) const override;

 private:
  Allocation locate_with_hip(std::uintptr_t address);

  dma::Queue* make_queue(dma::Gpu& gpu) override;
  std::uintptr_t lock(void* memory, std::size_t bytes, const dma::Gpu& gpu) const override;
  bool unlock(const dma::Pinned& pinned) const override;
  std::optional<std::size_t> free_bytes(const dma::Gpu& gpu) const override;
  void* allocate_on(const dma::Gpu& gpu, std::size_t bytes) const override;

  const dma::Gpu* started_ = nullptr;
};

}  // namespace mpimedic::device::rocm
