#include "abi/loaded_object.hpp"

#include <sys/auxv.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>

namespace mpimedic::abi {
namespace {

std::uint32_t sysv_hash_of(std::string_view name) {
  std::uint32_t hash = 0;
  for (const char letter : name) {
    hash = (hash << 4) + static_cast<unsigned char>(letter);
    hash = (hash ^ ((hash >> 24) & 0xf0)) & 0x0fffffff;
  }
  return hash;
}

int protection_of(const Elf64_Phdr& segment) {
  return ((segment.p_flags & PF_R) != 0 ? PROT_READ : 0) | ((segment.p_flags & PF_W) != 0 ? PROT_WRITE : 0) |
         ((segment.p_flags & PF_X) != 0 ? PROT_EXEC : 0);
}

}  // namespace

LoadedObject::LoadedObject(const dl_phdr_info& object)
    : path_(object.dlpi_name), base_(object.dlpi_addr), segments_(object.dlpi_phdr, object.dlpi_phnum) {
  const auto dynamic = std::ranges::find(segments_, Elf64_Word{PT_DYNAMIC}, &Elf64_Phdr::p_type);
  if (dynamic == segments_.end()) return;
  const Elf64_Rela* data = nullptr;
  const Elf64_Rela* calls = nullptr;
  std::size_t data_count = 0;
  std::size_t call_count = 0;
  std::size_t relative_count = 0;
  for (const auto* entry = reinterpret_cast<const Elf64_Dyn*>(base_ + dynamic->p_vaddr);
       entry->d_tag != DT_NULL; ++entry) {
    const std::uintptr_t value = entry->d_un.d_val;
    // The loader has added the base, unless the section is read-only, as the vDSO's is.
    const auto point = [&]<class Table>(Table*& table) {
      table = reinterpret_cast<Table*>(contains(reinterpret_cast<void*>(value)) ? value : base_ + value);
    };
    switch (entry->d_tag) {
      case DT_SYMTAB: point(symbols_); break;
      case DT_STRTAB: point(strings_); break;
      case DT_VERSYM: point(versions_); break;
      case DT_GNU_HASH: point(gnu_hash_); break;
      case DT_HASH: point(sysv_hash_); break;
      case DT_RELA: point(data); break;
      case DT_JMPREL: point(calls); break;
      case DT_RELASZ: data_count = value / sizeof(Elf64_Rela); break;
      case DT_PLTRELSZ: call_count = value / sizeof(Elf64_Rela); break;
      case DT_RELACOUNT: relative_count = value; break;
      default: break;
    }
  }
  // Those without a symbol come first, and are the most by far.
  if (data != nullptr)
    relocations_[0] = std::span(data, data_count).subspan(std::min(relative_count, data_count));
  if (calls != nullptr) relocations_[1] = std::span(calls, call_count);
}

const Elf64_Phdr* LoadedObject::segment_with(const void* address) const {
  const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(address) - base_;
  for (const Elf64_Phdr& segment : segments_) {
    if (segment.p_type == PT_LOAD && offset - segment.p_vaddr < segment.p_memsz) return &segment;
  }
  return nullptr;
}

bool LoadedObject::is_definition(std::uint32_t index, const SymbolName& name) const {
  constexpr Elf64_Versym older_version = 0x8000;
  return symbols_[index].st_shndx != SHN_UNDEF && std::strcmp(name_of(symbols_[index]), name.text) == 0 &&
         (versions_ == nullptr || (versions_[index] & older_version) == 0);
}

Elf64_Sym* LoadedObject::find(const SymbolName& name) const {
  if (gnu_hash_ != nullptr && gnu_hash_[0] != 0) {
    const std::uint32_t bucket_count = gnu_hash_[0];
    const std::uint32_t first_hashed = gnu_hash_[1];
    const std::uint32_t filter_words = gnu_hash_[2];
    const auto* filter = reinterpret_cast<const std::uint64_t*>(gnu_hash_ + 4);
    const std::uint64_t word = filter[(name.hash / 64) & (filter_words - 1)];
    if (((word >> (name.hash % 64)) & (word >> ((name.hash >> gnu_hash_[3]) % 64)) & 1) == 0) return nullptr;
    const auto* buckets = reinterpret_cast<const std::uint32_t*>(filter + filter_words);
    // The lowest bit of a symbol's hash marks the end of its chain.
    for (std::uint32_t index = buckets[name.hash % bucket_count]; index != STN_UNDEF; ++index) {
      const std::uint32_t hash = buckets[bucket_count + index - first_hashed];
      if ((hash | 1) == (name.hash | 1) && is_definition(index, name)) return &symbols_[index];
      if ((hash & 1) != 0) break;
    }
  } else if (sysv_hash_ != nullptr && sysv_hash_[0] != 0) {
    const std::uint32_t* buckets = sysv_hash_ + 2;
    const std::uint32_t* chains = buckets + sysv_hash_[0];
    for (std::uint32_t index = buckets[sysv_hash_of(name.text) % sysv_hash_[0]]; index != STN_UNDEF;
         index = chains[index]) {
      if (is_definition(index, name)) return &symbols_[index];
    }
  }
  return nullptr;
}

bool LoadedObject::refers_to(std::string_view name) const {
  bool found = false;
  for_each_reference(
      [&](const Elf64_Sym& symbol, void** /*slot*/) { found = found || name_of(symbol) == name; });
  return found;
}

void LoadedObject::set_address(Elf64_Sym& symbol, void* function) const {
#ifdef __powerpc64__
  // Else the object's own calls would enter `function` past the code that loads its TOC pointer.
  symbol.st_other &= ~STO_PPC64_LOCAL_MASK;
#endif
  // The loader adds the base again, also where this wraps around.
  __atomic_store_n(&symbol.st_value, reinterpret_cast<std::uintptr_t>(function) - base_, __ATOMIC_RELEASE);
}

// Code that shares a page stays executable, since another thread may be in it.
bool LoadedObject::protect(void* begin, void* end, bool writable) const {
  const Elf64_Phdr* segment = segment_with(begin);
  if (segment == nullptr) return false;
  const std::uintptr_t page_mask = ~(getauxval(AT_PAGESZ) - 1);
  std::uintptr_t first = reinterpret_cast<std::uintptr_t>(begin) & page_mask;
  auto last = reinterpret_cast<std::uintptr_t>(end);
  if ((segment->p_flags & PF_W) != 0) {
    // Of such a segment the loader has protected only the RELRO part, to its last full page.
    const auto relro = std::ranges::find(segments_, Elf64_Word{PT_GNU_RELRO}, &Elf64_Phdr::p_type);
    if (relro == segments_.end()) return true;
    first = std::max(first, (base_ + relro->p_vaddr) & page_mask);
    last = std::min(last, (base_ + relro->p_vaddr + relro->p_memsz) & page_mask);
    if (first >= last) return true;
  }
  const int protection = (protection_of(*segment) & ~PROT_WRITE) | (writable ? PROT_WRITE : 0);
  return mprotect(reinterpret_cast<void*>(first), last - first, protection) == 0;
}

}  // namespace mpimedic::abi
