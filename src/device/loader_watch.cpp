#include "device/loader_watch.hpp"

#include <dlfcn.h>
#include <gnu/libc-version.h>

#include <array>
#include <climits>
#include <cstdio>
#include <string_view>

namespace mpimedic::device {
namespace {

const LoaderMark last_at_startup = last_library();

// None is ever unloaded, since another thread may be reading it. So each serves once, after ever more
// questions.
struct Bookmark {
  std::uint64_t questions;
  const char* file;
};
constexpr std::array bookmarks{Bookmark{1 << 10, "libBrokenLocale.so.1"}, Bookmark{1 << 15, "libanl.so.1"},
                               Bookmark{1 << 20, "libutil.so.1"}};

constinit std::atomic<std::uint64_t> questions{0};

// By its path, so that no rank searches a shared file system.
LoaderMark load_from_beside_libc(const char* file) {
  Dl_info libc{};
  if (dladdr(gnu_get_libc_version(), &libc) == 0) return nullptr;
  const auto folder = static_cast<int>(std::string_view(libc.dli_fname).rfind('/') + 1);
  std::array<char, PATH_MAX> path{};
  std::snprintf(path.data(), path.size(), "%.*s%s", folder, libc.dli_fname, file);
  void* library = dlopen(path.data(), RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
  LoaderMark entry = nullptr;
  if (library == nullptr || dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&entry)) != 0) dlerror();
  return entry;
}

}  // namespace

std::uint64_t libraries_ever_loaded() {
  std::uint64_t count = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t, void* result) {
        *static_cast<std::uint64_t*>(result) = object->dlpi_adds;
        return 1;
      },
      &count);
  return count;
}

LoaderMark last_library() {
  LoaderMark last = _r_debug.r_map;
  // The list cannot change during the callback.
  dl_iterate_phdr(
      [](dl_phdr_info*, std::size_t, void* data) {
        auto& entry = *static_cast<LoaderMark*>(data);
        while (entry != nullptr && entry->l_next != nullptr) entry = entry->l_next;
        return 1;
      },
      &last);
  return last;
}

LoaderMark hold_last_library(LoaderMark mark) {
  const LoaderMark last = last_library();
  if (last == nullptr || (last == mark && last != last_at_startup)) return nullptr;
  return dlopen(last->l_name, RTLD_LAZY | RTLD_NOLOAD) != nullptr ? last : nullptr;
}

LoaderMark bookmark_if_due() {
  if (questions.load(std::memory_order_relaxed) >= bookmarks.back().questions) return nullptr;
  const std::uint64_t asked = questions.fetch_add(1, std::memory_order_relaxed) + 1;
  for (const Bookmark& bookmark : bookmarks) {
    if (bookmark.questions == asked) return load_from_beside_libc(bookmark.file);
  }
  return nullptr;
}

}  // namespace mpimedic::device
