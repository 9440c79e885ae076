// Where --report goes.
#pragma once

#include <string>
#include <string_view>

#include "launch/system/posix.hpp"

namespace mpimedic::launch {

// A regular file is replaced in one step, by one that only its owner can read; a link to it stays a link.
// Anything else (a FIFO, a device, /dev/stdout) is opened at once, as a shell would, and written in place.
class ReportFile {
 public:
  // Throws a Failure if the report could not be written, so that this is known before the job starts.
  explicit ReportFile(std::string path);

  void write(std::string_view text);

 private:
  Descriptor create_temporary(std::string& name) const;
  [[noreturn]] void fail(int error) const;

  std::string path_;
  std::string target_;  // the path after links
  Descriptor stream_;
};

}  // namespace mpimedic::launch
