#include "guard/exports/visibility.hpp"

#include <algorithm>

#include "guard/exports/export_list.hpp"
#include "guard/start/application_switches.hpp"

namespace mpimedic::guard {
namespace {

using abi::LoadedObject;

// The loader skips a local symbol. Its address stays, for a look-up that another thread has begun.
void write_visibility() {
  const auto info_of = [](const Export& entry) -> unsigned char {
    return ELF64_ST_INFO(entry.visible ? STB_GLOBAL : STB_LOCAL, STT_FUNC);
  };
  Elf64_Sym* first = nullptr;
  Elf64_Sym* last = nullptr;
  for_each_export([&](const Export& entry) {
    if (entry.own_symbol->st_info == info_of(entry)) return;
    first = first == nullptr ? entry.own_symbol : std::min(first, entry.own_symbol);
    last = last == nullptr ? entry.own_symbol : std::max(last, entry.own_symbol);
  });
  if (first == nullptr || !guard_object) return;
  guard_object->edit(first, last + 1, [&] {
    for_each_export([&](const Export& entry) {
      if (entry.own_symbol->st_info != info_of(entry))
        __atomic_store_n(&entry.own_symbol->st_info, info_of(entry), __ATOMIC_RELEASE);
    });
  });
}

void clear_weak_references(const LoadedObject& guard) {
  abi::visit_objects([&](const dl_phdr_info& info) {
    rebind(LoadedObject(info), guard, [](const Export& entry, const Elf64_Sym& symbol, void* bound) {
      const bool is_weak = ELF64_ST_BIND(symbol.st_info) == STB_WEAK;
      return is_weak && !entry.always_visible && bound == entry.wrapper ? nullptr : bound;
    });
    return true;
  });
}

// Not if an earlier object has a __gmon_start__ of its own.
bool hears_of_new_objects() {
  bool hears = false;
  abi::visit_objects([&](const dl_phdr_info& info) {
    const LoadedObject object(info);
    hears = object.contains(&exported);
    return !hears && !object.defines("__gmon_start__");
  });
  return hears;
}

}  // namespace

void hide_names_at_start() {
  if (!guard_object) return;
  // The guard answers these itself on any MPI, if it stages. Otherwise a program that misses one may know a
  // better way to ask.
  const bool answers = start::mode_stages();
  for (std::size_t call = 0; call < call_count; ++call)
    exported[call][1].always_visible = answers && calls[call].kind == Kind::gpu_query;
  bool has_mpi = false;
  for_each_behind_guard([&](const LoadedObject& object) {
    has_mpi = has_mpi || is_mpi(object);
    for_each_export([&](Export& entry) { entry.always_visible |= object.defines(entry.name); });
  });
  clear_weak_references(*guard_object);
  // Its own names are then the guard's only way to an MPI that comes later.
  if (!has_mpi && !hears_of_new_objects()) return;
  for_each_export([](Export& entry) { entry.visible = entry.always_visible; });
  write_visibility();
}

void show_names_not_redirected() {
  for_each_export([](Export& entry) { entry.visible = entry.always_visible; });
  for_each_behind_guard([](const LoadedObject& object) {
    if (!is_mpi(object)) return;
    for_each_export([&](Export& entry) {
      const Elf64_Sym* symbol = object.find(entry.name);
      entry.visible |= symbol != nullptr && object.contains(object.address_of(*symbol));
    });
  });
  write_visibility();
}

}  // namespace mpimedic::guard
