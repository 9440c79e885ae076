#include "cli/explain_input.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <zlib.h>

#include <array>
#include <cstring>
#include <memory>
#include <vector>

#include "launch/failure.hpp"
#include "launch/posix.hpp"

namespace mpimedic::cli {
namespace {

using namespace std::string_view_literals;

constexpr unsigned block_size = 128U << 10;

std::string name_of(const std::string& path) { return path == standard_input ? "standard input" : path; }

// These would read as a log without faults.
void refuse_packed(const std::string& path, std::string_view start) {
  struct Packed {
    std::string_view magic;
    std::string_view unpacker;
  };
  constexpr std::array formats{Packed{"\xfd"
                                      "7zXZ\0"sv,
                                      "xzcat"},
                               Packed{"\x28\xb5\x2f\xfd", "zstdcat"},
                               Packed{"BZh91AY", "bzcat"},
                               Packed{"PK\x03\x04", "unzip -p"},
                               Packed{"\x04\x22\x4d\x18", "lz4cat"},
                               Packed{"\x1f\x8b\x08", "zcat"}};
  for (const Packed& format : formats) {
    if (!start.starts_with(format.magic)) continue;
    throw launch::Failure(
        fmt::format("{} is packed in a way that explain does not read; use `{} FILE | mpimedic explain`",
                    name_of(path), format.unpacker));
  }
  if (start.starts_with("\x7f"
                        "ELF")) {
    throw launch::Failure(
        fmt::format("{} is a program or a core file; give the job's output", name_of(path)));
  }
}

}  // namespace

std::uint64_t log_size(const std::string& path) {
  struct stat status {};
  launch::checked(path == standard_input ? fstat(STDIN_FILENO, &status) : stat(path.c_str(), &status),
                  "read " + name_of(path));
  if (S_ISDIR(status.st_mode)) {
    throw launch::Failure(fmt::format("{} is a directory; give the files in it", name_of(path)));
  }
  return S_ISREG(status.st_mode) ? static_cast<std::uint64_t>(status.st_size) : 0;
}

std::string read_log(const std::string& path,
                     const std::function<void(std::string_view, std::uint64_t)>& receive) {
  const int fd =
      launch::checked(path == standard_input ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC),
                      "read " + name_of(path));
  // zlib passes text that is not gzip through.
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzdopen(fd, "rb"), gzclose);
  if (!file) throw std::bad_alloc();
  gzbuffer(file.get(), block_size / 4);

  std::vector<char> block(block_size);
  std::uint64_t total = 0;
  for (int size = 0; (size = gzread(file.get(), block.data(), block_size)) > 0;) {
    const std::string_view text(block.data(), static_cast<std::size_t>(size));
    if (total == 0) refuse_packed(path, text);
    total += text.size();
    const z_off_t offset = gzoffset(file.get());
    receive(text, offset >= 0 ? static_cast<std::uint64_t>(offset) : total);
  }
  const int read_error = errno;
  int error = Z_OK;
  gzerror(file.get(), &error);
  if (error == Z_OK) return {};
  const char* reason = error == Z_BUF_ERROR ? "the gzip data is cut short" : "the gzip data is damaged";
  return fmt::format("{}: {}; {} bytes of text were read", name_of(path),
                     error == Z_ERRNO ? std::strerror(read_error) : reason, total);
}

}  // namespace mpimedic::cli
