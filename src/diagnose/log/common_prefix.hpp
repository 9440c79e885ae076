// What most lines of a stretch of log start with, whichever tool has put it there.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace mpimedic::diagnose::logs {

// It may also take in the start of a message that fills the stretch, so a line must be read with it too.
class CommonPrefix {
 public:
  CommonPrefix() = default;
  explicit CommonPrefix(std::span<const std::string_view> lines);

  // Without as much of it as the line has.
  std::string_view strip(std::string_view line) const;

 private:
  struct Part {
    bool is_word;
    std::string shape;  // empty where any word will do, as for a level or a file's name
  };

  std::vector<Part> parts_;
};

}  // namespace mpimedic::diagnose::logs
