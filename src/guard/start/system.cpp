#include "guard/start/system.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <climits>
#include <cstdlib>

namespace mpimedic::guard::start {

std::string_view text_of(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr ? value : "";
}

int number_in(std::string_view text, int otherwise) {
  std::from_chars(text.data(), text.data() + text.size(), otherwise);
  return otherwise;
}

int number_of(const char* variable, int otherwise) { return number_in(text_of(variable), otherwise); }

std::string contents_of(const std::string& file) {
  std::string text;
  const int fd = open(file.c_str(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) return text;
  std::array<char, 4096> block;
  for (ssize_t got = 0; (got = read(fd, block.data(), block.size())) > 0;) text.append(block.data(), got);
  close(fd);
  return text;
}

std::string link_target(const std::string& link) {
  std::array<char, PATH_MAX> target;
  const ssize_t length = readlink(link.c_str(), target.data(), target.size());
  return length > 0 ? std::string(target.data(), length) : "";
}

}  // namespace mpimedic::guard::start
