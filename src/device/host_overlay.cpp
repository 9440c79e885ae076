#include "device/host_overlay.hpp"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <tuple>

namespace mpimedic::device {
namespace {

constexpr const char* overlay_name = "mpimedic-window";
constinit std::atomic<bool> ever_overlaid{false};

enum class Use { reservation, overlay, other };

// A line is "begin-end permissions offset device inode name", and this is what follows the addresses.
Use use_of(std::string_view rest) {
  constexpr std::string_view reservation = " ---p 00000000 00:00 0";
  if (rest.substr(0, rest.find_last_not_of(" \n") + 1) == reservation) return Use::reservation;
  return rest.find(overlay_name) != std::string_view::npos ? Use::overlay : Use::other;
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
    advance(std::strtoull(line, &rest, 16), Use::other);
    const std::uintptr_t mapping_end = std::strtoull(rest + 1, &rest, 16);
    advance(mapping_end, use_of(rest));
  }
  advance(end, Use::other);
  std::free(line);
  std::fclose(maps);
  return true;
}

const char* map_host_pages(std::uintptr_t begin, std::size_t bytes) {
  // Past this limit the kernel would kill the process.
  rlimit file_size{};
  if (getrlimit(RLIMIT_FSIZE, &file_size) == 0 && bytes > file_size.rlim_cur)
    return "they count as a file, and `ulimit -f` is too low";
  const int file = memfd_create(overlay_name, MFD_CLOEXEC);
  if (file < 0) return "memfd_create failed";
  const bool mapped = ftruncate(file, static_cast<off_t>(bytes)) == 0 &&
                      mmap(reinterpret_cast<void*>(begin), bytes, PROT_READ | PROT_WRITE,
                           MAP_SHARED | MAP_FIXED, file, 0) != MAP_FAILED;
  close(file);
  return mapped ? nullptr : "the process is out of memory or of mappings";
}

}  // namespace

const char* overlay(std::uintptr_t begin, std::uintptr_t end) {
  ever_overlaid = true;
  const char* obstacle = nullptr;
  const bool listed = for_each_mapping(begin, end, [&](std::uintptr_t from, std::uintptr_t to, Use use) {
    if (obstacle != nullptr || use == Use::overlay) return;
    obstacle = use == Use::reservation ? map_host_pages(from, to - from)
                                       : "the driver does not keep those addresses empty";
  });
  return listed ? obstacle : "/proc/self/maps cannot be read";
}

void remove_overlay(std::uintptr_t begin, std::uintptr_t end) {
  if (begin >= end) return;
  for_each_mapping(begin, end, [](std::uintptr_t from, std::uintptr_t to, Use use) {
    if (use != Use::overlay) return;
    auto* pages = reinterpret_cast<void*>(from);
    // One page that stays would keep all of the file's memory.
    madvise(pages, to - from, MADV_REMOVE);
    // If there is no room for another mapping they stay, and serve the next overlay.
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
