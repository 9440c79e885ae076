#include "cli/explain_input.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <vector>

#include "cli/explain_unpack.hpp"
#include "launch/system/failure.hpp"
#include "launch/system/posix.hpp"

namespace mpimedic::cli {
namespace {

constexpr unsigned block_size = 64U << 10;
constexpr std::size_t longest_magic = 8;
// gzip packs one message for ever 400 to 1, and the others pack it far better.
constexpr std::uint64_t largest_ratio = 500;
constexpr std::uint64_t always_unpacked = 256U << 20;

std::string name_of(const std::string& path) { return path == standard_input ? "standard input" : path; }

// These would read as a log without faults.
void refuse_what_is_no_text(const std::string& path, std::string_view start) {
  if (start.starts_with("PK\x03\x04")) {
    throw launch::Failure(
        fmt::format("{} is a zip archive; unzip it, and give the folder or the job's files", name_of(path)));
  }
  if (is_packed(start))
    throw launch::Failure(fmt::format("{} is packed twice; unpack it once, and give that", name_of(path)));
  if (start.starts_with("\x7f"
                        "ELF")) {
    throw launch::Failure(
        fmt::format("{} is a program or a core file; give the job's output", name_of(path)));
  }
}

// Fewer than `least` bytes only at the end of the file, or if `error` is set.
std::string_view read_some(int fd, std::vector<char>& block, std::size_t least, int& error) {
  std::size_t size = 0;
  while (size < least && error == 0) {
    const ssize_t more = read(fd, &block[size], block.size() - size);
    if (more == 0) break;
    if (more < 0 && errno != EINTR) error = errno;
    if (more > 0) size += static_cast<std::size_t>(more);
  }
  return {block.data(), size};
}

// A job's folder also holds its program, its data and its core files, any of which may be packed.
bool is_text(const std::filesystem::path& file) {
  constexpr std::size_t telling_bytes = 1024;
  struct Enough {};
  std::ifstream stream(file, std::ios::binary);
  std::string block(telling_bytes, '\0');
  const auto more = [&] {
    return std::string_view(block).substr(
        0, static_cast<std::size_t>(stream.read(block.data(), std::ssize(block)).gcount()));
  };
  std::string_view start = more();
  std::string unpacked;
  if (is_packed(start)) {
    try {
      unpack(start, more, [&unpacked](std::string_view text) {
        unpacked += text;
        if (unpacked.size() >= telling_bytes) throw Enough();
      });
    } catch (const Enough&) {
      unpacked.resize(telling_bytes);
    } catch (const BadData&) {
      return true;  // so that reading it says what is wrong
    }
    start = unpacked;
  }
  return start.find('\0') == std::string_view::npos && !is_packed(start);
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
      if (std::error_code ignored; entry->is_regular_file(ignored) && is_text(entry->path()))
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
  int read_error = 0;
  std::uint64_t file_bytes = 0;
  std::uint64_t text_bytes = 0;
  const auto more = [&] {
    const std::string_view bytes =
        read_some(file.get(), block, file_bytes == 0 ? longest_magic : 1, read_error);
    file_bytes += bytes.size();
    return bytes;
  };
  const auto deliver = [&](std::string_view text) {
    if (text_bytes == 0) refuse_what_is_no_text(path, text);
    text_bytes += text.size();
    receive(text, file_bytes);
    if (text_bytes > always_unpacked && text_bytes / file_bytes >= largest_ratio) {
      throw BadData(
          fmt::format("it unpacks to more than {} times its size; if it really is a log, unpack it "
                      "and give the text",
                      largest_ratio));
    }
  };
  std::string problem;
  try {
    std::string_view bytes = more();
    if (is_packed(bytes)) {
      unpack(bytes, more, deliver);
    } else {
      for (; !bytes.empty(); bytes = more()) deliver(bytes);
    }
  } catch (const BadData& error) {
    problem = error.what();
  }
  if (read_error != 0) problem = std::strerror(read_error);
  return problem.empty()
             ? ""
             : fmt::format("{}: {}; {} bytes of text were read", name_of(path), problem, text_bytes);
}

}  // namespace mpimedic::cli
