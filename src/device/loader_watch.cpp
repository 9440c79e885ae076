#include "device/loader_watch.hpp"

#include <dlfcn.h>

#include <array>
#include <climits>
#include <cstring>
#include <string_view>

namespace mpimedic::device {
namespace {

const LoaderMark last_at_startup = last_library();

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

bool has_library(std::initializer_list<const char*> names) {
  const auto has_name = [](dl_phdr_info* object, std::size_t, void* wanted) {
    for (const char* name : *static_cast<std::initializer_list<const char*>*>(wanted)) {
      if (std::strstr(object->dlpi_name, name) != nullptr) return 1;
    }
    return 0;
  };
  return dl_iterate_phdr(has_name, &names) != 0;
}

std::string path_of_library(const char* stem) {
  struct Search {
    std::string_view stem;
    std::array<char, PATH_MAX> path{};
  } search{stem};
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t, void* data) {
        Search& wanted = *static_cast<Search*>(data);
        const std::string_view path = object->dlpi_name;
        if (!path.substr(path.rfind('/') + 1).starts_with(wanted.stem)) return 0;
        path.copy(wanted.path.data(), wanted.path.size() - 1);
        return 1;
      },
      &search);
  return search.path.data();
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

}  // namespace mpimedic::device
