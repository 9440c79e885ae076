// The dynamic symbols and relocations of a loaded ELF object, read and changed in memory.
//
// Nothing here allocates or calls dlopen or dlsym. So it leaves `dlerror` alone, runs no constructor, and
// works while a library is being loaded.
#pragma once

#include <link.h>

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

namespace mpimedic::abi {

// With its GNU hash, for a name that is looked up in many objects.
struct SymbolName {
  constexpr SymbolName() = default;
  constexpr SymbolName(const char* name) : text(name), hash(5381) {
    for (const char letter : std::string_view(name)) hash = hash * 33 + static_cast<unsigned char>(letter);
  }

  const char* text = nullptr;
  std::uint32_t hash = 0;
};

// Valid while the object stays loaded.
class LoadedObject {
 public:
  explicit LoadedObject(const dl_phdr_info& object);

  const char* path() const { return path_; }
  bool contains(const void* address) const { return segment_with(address) != nullptr; }

  // The object's own definition, without those of its dependencies. Null if it has none.
  Elf64_Sym* find(const SymbolName& name) const;
  bool defines(const SymbolName& name) const { return find(name) != nullptr; }
  // Whether the loader fills in a pointer to `name` for it. This reads all its relocations.
  bool refers_to(std::string_view name) const;

  const char* name_of(const Elf64_Sym& symbol) const { return strings_ + symbol.st_name; }
  void* address_of(const Elf64_Sym& symbol) const { return reinterpret_cast<void*>(base_ + symbol.st_value); }

  // Later look-ups give `function`, which may be in another object. Only inside `edit`.
  void set_address(Elf64_Sym& symbol, void* function) const;

  // Calls visit(symbol, slot) for each pointer that the loader fills in from a symbol, now or at its first
  // use.
  template <class Visit>
  void for_each_reference(const Visit& visit) const {
    for (const std::span<const Elf64_Rela> table : relocations_) {
      for (const Elf64_Rela& relocation : table) {
        const std::uintptr_t slot = base_ + relocation.r_offset;
        if (ELF64_R_SYM(relocation.r_info) != STN_UNDEF && slot % alignof(void*) == 0)
          visit(symbols_[ELF64_R_SYM(relocation.r_info)], reinterpret_cast<void**>(slot));
      }
    }
  }

  // Calls `change` while those bytes of one segment are writable. False, with no call, if the system refuses.
  template <class Change>
  bool edit(void* begin, void* end, const Change& change) const {
    const bool allowed = protect(begin, end, true);
    if (allowed) change();
    protect(begin, end, false);
    return allowed;
  }

 private:
  const Elf64_Phdr* segment_with(const void* address) const;
  bool is_definition(std::uint32_t index, const SymbolName& name) const;
  bool protect(void* begin, void* end, bool writable) const;

  const char* path_;
  std::uintptr_t base_;
  std::span<const Elf64_Phdr> segments_;
  Elf64_Sym* symbols_ = nullptr;
  const char* strings_ = nullptr;
  const Elf64_Versym* versions_ = nullptr;
  const std::uint32_t* gnu_hash_ = nullptr;
  const std::uint32_t* sysv_hash_ = nullptr;
  std::array<std::span<const Elf64_Rela>, 2> relocations_{};
};

// Calls visit(const dl_phdr_info&) in the order of loading, until it returns false. Meanwhile no object comes
// or goes, and other threads wait to do the same. It may be nested, but must not call dlopen or dlsym.
template <class Visit>
void visit_objects(Visit visit) {
  dl_iterate_phdr([](dl_phdr_info* object, std::size_t,
                     void* data) { return (*static_cast<Visit*>(data))(*object) ? 0 : 1; },
                  &visit);
}

}  // namespace mpimedic::abi
