#include "diagnose/stack/source_location.hpp"

#include <cxxabi.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>

#include <cstdlib>
#include <cstring>
#include <memory>
#include <span>

namespace mpimedic::diagnose {
namespace {

template <class T>
using Malloced = std::unique_ptr<T, decltype([](T* memory) { std::free(memory); })>;

std::string demangled(const char* name) {
  // Without this test a C function named "f" would come out as "float".
  if (!std::string_view(name).starts_with("_Z")) return name;
  const Malloced<char> readable(abi::__cxa_demangle(name, nullptr, nullptr, nullptr));
  return readable ? readable.get() : name;
}

// Clang writes no address index, which libdw's own look-up needs.
Dwarf_Die* unit_at(Dwfl_Module* module, Dwarf_Addr address, Dwarf_Addr& bias) {
  if (Dwarf_Die* unit = dwfl_module_addrdie(module, address, &bias)) {
    if (dwarf_haspc(unit, address - bias) > 0) return unit;
  }
  Dwarf_Die* unit = nullptr;
  while ((unit = dwfl_module_nextcu(module, unit, &bias)) != nullptr) {
    if (dwarf_haspc(unit, address - bias) > 0) break;
  }
  return unit;
}

// The frame that has called an inlined function, still without its own function's name.
Frame caller_of(Dwarf_Die* unit, Dwarf_Die* inlined) {
  Dwarf_Attribute attribute{};
  Dwarf_Word index = 0;
  Dwarf_Word number = 0;
  Dwarf_Files* files = nullptr;
  if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &index) != 0 ||
      dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &number) != 0 ||
      dwarf_getsrcfiles(unit, &files, nullptr) != 0) {
    return {};
  }
  const char* file = dwarf_filesrc(files, index, nullptr, nullptr);
  return file != nullptr ? Frame{.file = file, .line = static_cast<std::uint32_t>(number)} : Frame{};
}

// The symbol table does not know inlined functions, and its C++ names can fill several lines. Code that was
// inlined from a system header stands for the line that used it.
void add_functions(Dwarf_Die* unit, Dwarf_Addr address, std::vector<Frame>& frames) {
  Dwarf_Die* innermost = nullptr;
  const int found = dwarf_getscopes(unit, address, &innermost);
  const Malloced<Dwarf_Die> innermost_owner(innermost);
  Dwarf_Die* scopes = nullptr;
  const int count = found > 0 ? dwarf_getscopes_die(innermost, &scopes) : 0;
  const Malloced<Dwarf_Die> owner(scopes);
  for (Dwarf_Die& scope : std::span(scopes, count > 0 ? count : 0)) {
    const int tag = dwarf_tag(&scope);
    if (tag != DW_TAG_inlined_subroutine && tag != DW_TAG_subprogram) continue;
    if (const char* name = dwarf_diename(&scope)) frames.back().function = demangled(name);
    if (tag == DW_TAG_subprogram) return;
    if (frames.back().is_in_installed_source()) frames.pop_back();
    frames.push_back(caller_of(unit, &scope));
  }
}

}  // namespace

void use_local_debug_information_only() { unsetenv("DEBUGINFOD_URLS"); }

// In a stripped object the nearest symbol may be any label, so it has to cover the address.
std::string symbol_at(Dwfl_Module* module, std::uint64_t address) {
  GElf_Off offset = 0;
  GElf_Sym symbol{};
  const char* name = dwfl_module_addrinfo(module, address, &offset, &symbol, nullptr, nullptr, nullptr);
  if (name == nullptr || offset >= symbol.st_size) return "";
  // Compilers add suffixes such as ".0" and ".isra.1", and the loader "@GLIBC_2.34".
  return demangled(std::string(name, std::strcspn(name, ".@")).c_str());
}

std::vector<Frame> functions_at(Dwfl_Module* module, std::uint64_t address) {
  std::vector<Frame> frames(1);
  Dwarf_Addr bias = 0;
  if (Dwarf_Die* unit = unit_at(module, address, bias)) {
    Dwarf_Line* line = dwarf_getsrc_die(unit, address - bias);
    const char* file = dwarf_linesrc(line, nullptr, nullptr);
    if (int number = 0; file != nullptr && dwarf_lineno(line, &number) == 0)
      frames.front() = {.file = file, .line = static_cast<std::uint32_t>(number)};
    add_functions(unit, address - bias, frames);
  }
  if (frames.back().function.empty()) frames.back().function = symbol_at(module, address);
  return frames;
}

std::optional<std::string> source_location(const std::string& object, std::uint64_t address) {
  use_local_debug_information_only();
  Dwfl_Callbacks callbacks{};
  callbacks.find_elf = dwfl_build_id_find_elf;
  callbacks.find_debuginfo = dwfl_standard_find_debuginfo;
  callbacks.section_address = dwfl_offline_section_address;
  const std::unique_ptr<Dwfl, decltype(&dwfl_end)> dwfl(dwfl_begin(&callbacks), dwfl_end);
  if (!dwfl) return std::nullopt;
  Dwfl_Module* module = dwfl_report_elf(dwfl.get(), object.c_str(), object.c_str(), -1, 0, true);
  if (module == nullptr || dwfl_report_end(dwfl.get(), nullptr, nullptr) != 0) return std::nullopt;
  const Frame frame = functions_at(module, address).front();
  return frame.function.empty() && frame.file.empty() ? std::nullopt : std::optional(frame.text());
}

}  // namespace mpimedic::diagnose
