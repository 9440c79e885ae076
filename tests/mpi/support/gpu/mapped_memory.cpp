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

MappedMemory::MappedMemory(std::size_t bytes) : bytes_((bytes + page_bytes - 1) / page_bytes * page_bytes) {
  const sim::CUmemAccessDesc access{{sim::CU_MEM_LOCATION_TYPE_DEVICE, 0},
                                    sim::CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  const sim::CUmemAllocationProp properties{
      sim::CU_MEM_ALLOCATION_TYPE_PINNED, 0, access.location, nullptr, {}};
  call(mapping_call("MemAddressReserve").c_str(), &start_, bytes_ + spare_bytes, 0ULL, 0ULL, 0ULL);
  for (std::size_t offset = 0; offset < bytes_; offset += page_bytes) {
    sim::CUmemGenericAllocationHandle page = 0;
    call(mapping_call("MemCreate").c_str(), &page, page_bytes, &properties, 0ULL);
    call(mapping_call("MemMap").c_str(), start_ + offset, page_bytes, 0ULL, page, 0ULL);
    call(mapping_call("MemRelease").c_str(), page);
  }
  call(mapping_call("MemSetAccess").c_str(), start_, bytes_, &access, 1ULL);
}

MappedMemory::~MappedMemory() {
  for (std::size_t offset = 0; offset < bytes_; offset += page_bytes)
    attempt(mapping_call("MemUnmap").c_str(), start_ + offset, page_bytes);
  attempt(mapping_call("MemAddressFree").c_str(), start_, bytes_ + spare_bytes);
}

}  // namespace mpimedic::test::driver
