// A file in TMPDIR or /tmp that only its owner can read.
#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>

namespace mpimedic::launch {

// It is removed with this object, but not by a forked copy of the process.
class TemporaryFile {
 public:
  // `folder`, if it is given, is tried first.
  explicit TemporaryFile(std::string_view contents, std::string_view folder = "");
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile();

  const std::string& path() const { return path_; }
  void keep() { remover_ = -1; }

 private:
  std::string path_;
  pid_t remover_;
};

}  // namespace mpimedic::launch
