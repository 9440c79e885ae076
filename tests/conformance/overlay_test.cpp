// For a dynamic window, the guard puts host pages over the addresses of device and pool memory.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <sstream>

#include "fixture.hpp"
#include "kernel.hpp"

namespace conformance {
namespace {

// What /proc/self/maps says of an address, after the range.
std::string mapping_of(CUdeviceptr address) {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    std::istringstream fields(line);
    CUdeviceptr begin = 0;
    CUdeviceptr end = 0;
    char dash = 0;
    fields >> std::hex >> begin >> dash >> end >> std::ws;
    if (address < begin || address >= end) continue;
    std::getline(fields, line);
    return line.substr(0, line.find_last_not_of(' ') + 1);
  }
  return "none";
}

class HostPages {
 public:
  HostPages(CUdeviceptr address, size_t size)
      : lead_(address % getpagesize()),
        pages_(reinterpret_cast<unsigned char*>(address - lead_)),
        size_(size) {
    EXPECT_EQ(
        mmap(pages_, lead_ + size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
        pages_);
  }
  HostPages(const HostPages&) = delete;
  HostPages& operator=(const HostPages&) = delete;
  ~HostPages() {
    EXPECT_EQ(mmap(pages_, lead_ + size_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED,
                   -1, 0),
              pages_);
  }

  void store(const Bytes& bytes) const { std::ranges::copy(bytes, pages_ + lead_); }
  Bytes load() const { return {pages_ + lead_, pages_ + lead_ + size_}; }

 private:
  size_t lead_;
  unsigned char* pages_;
  size_t size_;
};

unsigned long long buffer_id_of(CUdeviceptr address) {
  unsigned long long id = 0;
  must(cuPointerGetAttribute(&id, CU_POINTER_ATTRIBUTE_BUFFER_ID, address));
  return id;
}

class Overlay : public WithContext {
 protected:
  void for_each_case(const std::function<void(Kind, size_t)>& body) {
    for (const Kind kind : {Kind::device, Kind::pool}) {
      for (const size_t size : {1024, 5 << 20}) {
        SCOPED_TRACE(testing::Message() << "kind " << static_cast<int>(kind) << ", size " << size);
        body(kind, size);
      }
    }
  }
};

TEST_F(Overlay, TheDriverOnlyReservesTheAddresses) {
  for_each_case([&](Kind kind, size_t size) {
    const CUdeviceptr address = allocate_with(kind, pattern(size));
    EXPECT_EQ(mapping_of(address), "---p 00000000 00:00 0");
    EXPECT_EQ(mapping_of(address + size - 1), "---p 00000000 00:00 0");
  });
}

TEST_F(Overlay, QueriesAndCopiesIgnoreHostPages) {
  for_each_case([&](Kind kind, size_t size) {
    const CUdeviceptr address = allocate_with(kind, pattern(size, 1));
    const PointerFacts before = ask_about(address);
    const unsigned long long id = buffer_id_of(address);
    {
      const HostPages host(address, size);
      host.store(pattern(size, 2));
      const PointerFacts after = ask_about(address);
      EXPECT_EQ(std::tie(after.result, after.type, after.context, after.start, after.size),
                std::tie(before.result, before.type, before.context, before.start, before.size));
      EXPECT_EQ(buffer_id_of(address), id);
      EXPECT_TRUE(download(address, size) == pattern(size, 1));
      upload(address, pattern(size, 3));
      EXPECT_TRUE(host.load() == pattern(size, 2));
    }
    EXPECT_TRUE(download(address, size) == pattern(size, 3));
  });
}

TEST_F(Overlay, KernelsIgnoreHostPages) {
  CUfunction increment =
      load_kernel("ld.global.u32 %r0, [%buffer]; add.u32 %r0, %r0, 1; st.global.u32 [%buffer], %r0;");
  for_each_case([&](Kind kind, size_t size) {
    const CUdeviceptr address = allocate_with(kind, Bytes(size, 7));
    const HostPages host(address, size);
    host.store(pattern(size));
    must(launch(increment, address));
    EXPECT_EQ(download(address, 4), (Bytes{8, 7, 7, 7}));
    EXPECT_TRUE(host.load() == pattern(size));
  });
}

TEST_F(Overlay, HostPagesOutliveTheNeighboursOfTheirMemory) {
  for_each_case([&](Kind kind, size_t size) {
    const CUdeviceptr earlier = allocate(Kind::device, size);
    const HostPages host(allocate(kind, size), size);
    host.store(pattern(size));
    must(cuMemFree_v2(earlier));
    allocate_with(kind, pattern(size, 1));
    EXPECT_TRUE(host.load() == pattern(size));
  });
}

TEST_F(Overlay, ALaterAllocationHasAnotherId) {
  const CUdeviceptr first = allocate(Kind::device, 1024);
  const unsigned long long id = buffer_id_of(first);
  must(cuMemFree_v2(first));
  EXPECT_NE(buffer_id_of(allocate(Kind::device, 1024)), id);
}

}  // namespace
}  // namespace conformance
