#include "suite/hook/older_names.hpp"

#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <string>

#include "record/text.hpp"

namespace mpimedic::suite::hook {
namespace {

// The file is read, since a program that has the library linked in keeps its symbols' names out of memory.
class ElfFile {
 public:
  explicit ElfFile(const char* path) {
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return;
    struct stat status {};
    const std::size_t size = fstat(file, &status) == 0 ? status.st_size : 0;
    void* start = size > 0 ? mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0) : MAP_FAILED;
    if (start != MAP_FAILED) bytes_ = {static_cast<const char*>(start), size};
    close(file);
  }
  ElfFile(const ElfFile&) = delete;
  ElfFile& operator=(const ElfFile&) = delete;
  ~ElfFile() {
    if (!bytes_.empty()) munmap(const_cast<char*>(bytes_.data()), bytes_.size());
  }

  // Among the names and the constants. Code and debug information would be a hundred times as much.
  bool holds_any(std::string_view signs) const {
    const auto header = read<ElfW(Ehdr)>(0);
    for (std::size_t index = 0; index < header.e_shnum; ++index) {
      const auto section = read<ElfW(Shdr)>(header.e_shoff + index * header.e_shentsize);
      const bool is_constant = section.sh_type == SHT_PROGBITS &&
                               (section.sh_flags & (SHF_ALLOC | SHF_WRITE | SHF_EXECINSTR)) == SHF_ALLOC;
      if ((section.sh_type != SHT_STRTAB && !is_constant) || section.sh_offset >= bytes_.size()) continue;
      const std::string_view part = bytes_.substr(section.sh_offset, section.sh_size);
      for (const std::string_view sign : record::split(signs, ",")) {
        if (memmem(part.data(), part.size(), sign.data(), sign.size()) != nullptr) return true;
      }
    }
    return false;
  }

 private:
  // Zeros past the end.
  template <class Value>
  Value read(std::size_t offset) const {
    Value value{};
    if (offset < bytes_.size() && sizeof value <= bytes_.size() - offset)
      std::memcpy(&value, bytes_.data() + offset, sizeof value);
    return value;
  }

  std::string_view bytes_;
};

struct Search {
  std::string_view library, signs, newer_signs;
};

int knows_older_name_only(dl_phdr_info* object, std::size_t /*size*/, void* data) {
  const Search& search = *static_cast<const Search*>(data);
  const bool is_executable = *object->dlpi_name == '\0';
  if (!is_executable && !record::contains(record::file_name(object->dlpi_name), search.library)) return 0;
  const ElfFile file(is_executable ? "/proc/self/exe" : object->dlpi_name);
  return file.holds_any(search.signs) && !file.holds_any(search.newer_signs) ? 1 : 0;
}

}  // namespace

void use_known_name(std::string_view renaming) {
  const std::vector<std::string_view> words = record::split(renaming, " ");
  if (words.size() != 5) return;
  const std::string variable(words[0]);
  const std::string older(words[1]);
  const char* value = std::getenv(variable.c_str());
  if (value == nullptr) return;
  if (std::getenv(older.c_str()) == nullptr) {
    Search search{words[2], words[3], words[4]};
    if (dl_iterate_phdr(knows_older_name_only, &search) == 0) return;
    setenv(older.c_str(), value, 1);
  }
  unsetenv(variable.c_str());
}

}  // namespace mpimedic::suite::hook
