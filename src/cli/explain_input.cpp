#include "cli/explain_input.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <optional>
#include <vector>

#include "launch/system/failure.hpp"
#include "launch/system/posix.hpp"

namespace mpimedic::cli {
namespace {

using namespace std::string_view_literals;

constexpr unsigned block_size = 64U << 10;
constexpr std::string_view gzip_magic = "\x1f\x8b\x08";
constexpr std::size_t longest_magic = 8;
// One message for ever packs 400 to 1, and one letter 1000 to 1.
constexpr std::uint64_t largest_ratio = 500;
constexpr std::uint64_t always_unpacked = 64U << 20;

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
                               Packed{"BZh", "bzcat"},
                               Packed{"PK\x03\x04", "unzip -p"},
                               Packed{"\x04\x22\x4d\x18", "lz4cat"},
                               Packed{gzip_magic, "zcat"}};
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

// Fewer than `least` bytes only at the end of the file.
ssize_t read_some(int fd, std::vector<char>& block, std::size_t least) {
  std::size_t size = 0;
  while (size < least) {
    const ssize_t more = read(fd, &block[size], block.size() - size);
    if (more == 0) break;
    if (more < 0 && errno != EINTR) return more;
    if (more > 0) size += static_cast<std::size_t>(more);
  }
  return static_cast<ssize_t>(size);
}

// gzread would drop the text that comes just before damage, and a job's last lines matter most.
class Inflater {
 public:
  Inflater() : text_(block_size) {
    constexpr int gzip_only = 16;
    if (inflateInit2(&stream_, MAX_WBITS + gzip_only) != Z_OK) throw std::bad_alloc();
  }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream_); }

  bool in_member() const { return stream_.total_in > 0; }

  // False if the data is damaged.
  bool unpack(std::string_view bytes, const std::function<void(std::string_view)>& deliver) {
    stream_.next_in = reinterpret_cast<const Bytef*>(bytes.data());
    stream_.avail_in = static_cast<uInt>(bytes.size());
    do {
      // Tapes and some file systems pad the last member with zeros.
      for (; !in_member() && stream_.avail_in > 0 && *stream_.next_in == 0; --stream_.avail_in)
        ++stream_.next_in;
      stream_.next_out = reinterpret_cast<Bytef*>(text_.data());
      stream_.avail_out = block_size;
      const int result = inflate(&stream_, Z_NO_FLUSH);
      deliver({text_.data(), block_size - stream_.avail_out});
      if (result != Z_OK && result != Z_BUF_ERROR && result != Z_STREAM_END) return false;
      if (result == Z_STREAM_END) inflateReset(&stream_);
    } while (stream_.avail_in > 0 || stream_.avail_out == 0);
    return true;
  }

 private:
  z_stream stream_{};
  std::vector<char> text_;
};

// A job's folder also holds its program and its data.
bool is_text_or_gzip(const std::filesystem::path& file) {
  std::string start(1024, '\0');
  std::ifstream stream(file, std::ios::binary);
  start.resize(static_cast<std::size_t>(stream.read(start.data(), std::ssize(start)).gcount()));
  return start.starts_with(gzip_magic) || start.find('\0') == std::string::npos;
}

}  // namespace

std::vector<std::string> with_files_of_folders(const std::vector<std::string>& paths) {
  namespace fs = std::filesystem;
  constexpr std::size_t most_files = 200'000;
  std::vector<std::string> files;
  for (const std::string& path : paths) {
    std::error_code error;
    if (path == standard_input || !fs::is_directory(path, error)) {
      files.push_back(path);
      continue;
    }
    std::vector<std::string> inside;
    for (fs::recursive_directory_iterator entry(path, error), end; !error && entry != end;
         entry.increment(error)) {
      if (std::error_code ignored; entry->is_regular_file(ignored) && is_text_or_gzip(entry->path()))
        inside.push_back(entry->path());
      if (inside.size() > most_files)
        throw launch::Failure(
            fmt::format("{} holds more than {} files; give those of one job", path, most_files));
    }
    if (error) throw launch::Failure(fmt::format("cannot read the folder {}: {}", path, error.message()));
    if (inside.empty()) throw launch::Failure(fmt::format("the folder {} holds no file of text", path));
    std::ranges::sort(inside, [](const std::string& one, const std::string& other) {
      return strverscmp(one.c_str(), other.c_str()) < 0;
    });
    files.insert(files.end(), inside.begin(), inside.end());
  }
  return files;
}

std::uint64_t log_size(const std::string& path) {
  struct stat status {};
  launch::checked(path == standard_input ? fstat(STDIN_FILENO, &status) : stat(path.c_str(), &status),
                  "read " + name_of(path));
  return S_ISREG(status.st_mode) ? static_cast<std::uint64_t>(status.st_size) : 0;
}

std::string read_log(const std::string& path,
                     const std::function<void(std::string_view, std::uint64_t)>& receive) {
  const launch::Descriptor file(
      launch::checked(path == standard_input ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC),
                      "read " + name_of(path)));
  std::vector<char> block(block_size);
  std::optional<Inflater> inflater;
  std::uint64_t file_bytes = 0;
  std::uint64_t text_bytes = 0;
  const auto deliver = [&](std::string_view text) {
    if (text_bytes == 0) refuse_packed(path, text);
    text_bytes += text.size();
    receive(text, file_bytes);
  };
  const auto problem = [&](std::string_view reason) {
    return fmt::format("{}: {}; {} bytes of text were read", name_of(path), reason, text_bytes);
  };
  while (true) {
    const ssize_t size = read_some(file.get(), block, file_bytes == 0 ? longest_magic : 1);
    if (size < 0) return problem(std::strerror(errno));
    if (size == 0) return inflater && inflater->in_member() ? problem("the gzip data is cut short") : "";
    const std::string_view bytes(block.data(), static_cast<std::size_t>(size));
    if (file_bytes == 0 && bytes.starts_with(gzip_magic)) inflater.emplace();
    file_bytes += bytes.size();
    if (!inflater) {
      deliver(bytes);
    } else if (!inflater->unpack(bytes, deliver)) {
      return problem("the gzip data is damaged");
    } else if (text_bytes > always_unpacked && text_bytes / file_bytes >= largest_ratio) {
      return problem(
          fmt::format("it unpacks to more than {} times its size, as no log does; if it is one, "
                      "use `zcat FILE | mpimedic explain`",
                      largest_ratio));
    }
  }
}

}  // namespace mpimedic::cli
