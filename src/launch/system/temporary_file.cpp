#include "launch/system/temporary_file.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "launch/system/failure.hpp"
#include "launch/system/posix.hpp"

namespace mpimedic::launch {

TemporaryFile::TemporaryFile(std::string_view contents, std::string_view folder) : remover_(getpid()) {
  int error = 0;
  for (const std::string_view directory : {folder, environment_value("TMPDIR"), std::string_view("/tmp")}) {
    if (!directory.starts_with('/')) continue;
    path_ = fmt::format("{}/mpimedic-XXXXXX", directory);
    const Descriptor file(mkstemp(path_.data()));
    if (file && write_all(file.get(), contents)) return;
    error = errno;
    if (file) unlink(path_.c_str());
  }
  throw Failure(
      fmt::format("cannot write a file in TMPDIR or /tmp: {}; set TMPDIR to a directory of your own",
                  std::strerror(error)));
}

TemporaryFile::~TemporaryFile() {
  if (getpid() == remover_) unlink(path_.c_str());
}

}  // namespace mpimedic::launch
