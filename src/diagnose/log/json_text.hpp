// A job's output as log collectors store it: in the strings of JSON.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace mpimedic::diagnose::logs {

// Puts the text that a line of JSON holds in the place of that line. All other bytes pass as they are.
class JsonText {
 public:
  using Receiver = std::function<void(std::string_view)>;

  // The pieces may be of any size, and end anywhere.
  void feed(std::string_view bytes, const Receiver& receive);
  void end_input(const Receiver& receive);

 private:
  void release(const Receiver& receive);

  std::string held_;  // the start of a line that may be JSON
  bool is_in_plain_line_ = false;
};

}  // namespace mpimedic::diagnose::logs
