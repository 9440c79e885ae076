#include "mpi/support/gpu/mapped_memory.hpp"

#include <string>

#include "mpi/support/driver.hpp"
#include "sim/cuda_types.hpp"

namespace mpimedic::test::driver {
namespace {

// HIP mirrors CUDA's calls and their structures.
std::string mapping_call(const char* name) {
  return (&runtime() == &hip() ? "hip" : "cu") + std::string(name);
}

}  // namespace

MappedMemory::MappedMemory(std::size_t bytes, std::size_t page)
    : page_(page), bytes_((bytes + page - 1) / page * page) {
  const sim::CUmemAccessDesc access{{sim::CU_MEM_LOCATION_TYPE_DEVICE, 0},
                                    sim::CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  const sim::CUmemAllocationProp properties{
      sim::CU_MEM_ALLOCATION_TYPE_PINNED, 0, access.location, nullptr, {}};
  call(mapping_call("MemAddressReserve").c_str(), &start_, bytes_ + spare_bytes, 0ULL, 0ULL, 0ULL);
  for (std::size_t offset = 0; offset < bytes_; offset += page_) {
    sim::CUmemGenericAllocationHandle memory = 0;
    call(mapping_call("MemCreate").c_str(), &memory, page_, &properties, 0ULL);
    call(mapping_call("MemMap").c_str(), start_ + offset, page_, 0ULL, memory, 0ULL);
    call(mapping_call("MemRelease").c_str(), memory);
  }
  call(mapping_call("MemSetAccess").c_str(), start_, bytes_, &access, 1ULL);
}

MappedMemory::~MappedMemory() {
  for (std::size_t offset = 0; offset < bytes_; offset += page_)
    attempt(mapping_call("MemUnmap").c_str(), start_ + offset, page_);
  attempt(mapping_call("MemAddressFree").c_str(), start_, bytes_ + spare_bytes);
}

}  // namespace mpimedic::test::driver
