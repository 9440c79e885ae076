#include "device/host_overlay.hpp"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <new>
#include <string_view>
#include <tuple>

namespace mpimedic::device {
namespace {

// The GPU address of the first page follows it.
constexpr std::string_view file_name = "mpimedic-window-";
constinit std::atomic<bool> ever_overlaid{false};

enum class Use { reservation, overlay, other };

// A line is "begin-end permissions offset device inode name", and this is what follows the addresses.
Use use_of(std::uintptr_t begin, const char* after_addresses) {
  const std::string_view rest = after_addresses;
  constexpr std::string_view reservation = " ---p 00000000 00:00 0";
  if (rest.substr(0, rest.find_last_not_of(" \n") + 1) == reservation) return Use::reservation;
  const std::size_t name = rest.find(file_name);
  if (name == std::string_view::npos) return Use::other;
  // The same pages show elsewhere too, perhaps where the driver has freed other memory.
  const std::uintptr_t offset = std::strtoull(after_addresses + rest.find(' ', 1), nullptr, 16);
  const std::uintptr_t first_page = std::strtoull(after_addresses + name + file_name.size(), nullptr, 16);
  return first_page + offset == begin ? Use::overlay : Use::other;
}

// Visits all of the range in parts; one that is not mapped is `other`. False if the list cannot be read.
template <class Visit>
bool for_each_mapping(std::uintptr_t begin, std::uintptr_t end, const Visit& visit) {
  std::FILE* maps = std::fopen("/proc/self/maps", "re");
  if (maps == nullptr) return false;
  const auto advance = [&](std::uintptr_t to, Use use) {
    to = std::min(to, end);
    if (to > begin) visit(begin, to, use);
    begin = std::max(begin, to);
  };
  char* line = nullptr;
  std::size_t capacity = 0;
  while (begin < end && getline(&line, &capacity, maps) > 0) {
    char* rest = nullptr;
    const std::uintptr_t mapping_begin = std::strtoull(line, &rest, 16);
    advance(mapping_begin, Use::other);
    const std::uintptr_t mapping_end = std::strtoull(rest + 1, &rest, 16);
    advance(mapping_end, use_of(mapping_begin, rest));
  }
  advance(end, Use::other);
  std::free(line);
  std::fclose(maps);
  return true;
}

void* map_named_pages(std::uintptr_t address, std::size_t bytes) {
  std::array<char, 64> name{};
  std::snprintf(name.data(), name.size(), "%.*s%" PRIxPTR, static_cast<int>(file_name.size()),
                file_name.data(), address);
  const int file = memfd_create(name.data(), MFD_CLOEXEC);
  if (file < 0) return MAP_FAILED;
  void* pages = ftruncate(file, static_cast<off_t>(bytes)) == 0
                    ? mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                    : MAP_FAILED;
  close(file);
  return pages;
}

}  // namespace

// Past this limit the kernel would kill the process.
std::size_t HostPages::largest_overlay() {
  rlimit file_size{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_FSIZE, &file_size);
  return file_size.rlim_cur / getpagesize() * getpagesize();
}

HostPages::HostPages(std::uintptr_t begin, std::uintptr_t end) : begin_(begin), end_(end) {
  const std::size_t bytes = end - begin;
  void* pages = bytes <= largest_overlay() ? map_named_pages(begin, bytes) : MAP_FAILED;
  is_named_ = pages != MAP_FAILED;
  if (!is_named_) pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc();
  data_ = static_cast<std::byte*>(pages);
}

HostPages::~HostPages() { munmap(data_, end_ - begin_); }

// An old size of 0 keeps the old mapping. Some MPIs' hooks on mremap lose its last argument.
bool HostPages::alias(std::uintptr_t begin, std::uintptr_t end, void* place) const {
  return syscall(SYS_mremap, at(begin), 0UL, end - begin, long{MREMAP_MAYMOVE | MREMAP_FIXED}, place) != -1;
}

const char* HostPages::overlay(std::uintptr_t begin, std::uintptr_t end) const {
  if (!is_named_)
    return "those pages need a file in memory, and none could be made; see `ulimit -f` and `ulimit -n`";
  ever_overlaid = true;
  bool is_free = true;
  const auto check = [&](std::uintptr_t, std::uintptr_t, Use use) { is_free = is_free && use != Use::other; };
  if (!for_each_mapping(begin, end, check)) return "/proc/self/maps cannot be read";
  if (!is_free) return "the driver does not keep those addresses empty";
  return alias(begin, end, reinterpret_cast<void*>(begin)) ? nullptr : "the process is out of mappings";
}

void HostPages::discard(std::uintptr_t begin, std::uintptr_t end) const {
  if (begin < end) madvise(at(begin), end - begin, MADV_REMOVE);
}

void remove_overlay(std::uintptr_t begin, std::uintptr_t end) {
  if (begin >= end) return;
  for_each_mapping(begin, end, [](std::uintptr_t from, std::uintptr_t to, Use use) {
    if (use != Use::overlay) return;
    auto* pages = reinterpret_cast<void*>(from);
    // MPIs hook this call, and so forget that they have registered the pages.
    madvise(pages, to - from, MADV_DONTNEED);
    // If there is no room for another mapping they stay, until the next overlay replaces them.
    std::ignore =
        mmap(pages, to - from, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
  });
}

bool may_be_overlaid(std::uintptr_t address) {
  if (!ever_overlaid) return false;
  bool overlaid = true;
  for_each_mapping(address, address + 1,
                   [&](std::uintptr_t, std::uintptr_t, Use use) { overlaid = use == Use::overlay; });
  return overlaid;
}

}  // namespace mpimedic::device
