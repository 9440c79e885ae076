// mpimedic's own failures, as opposed to the job's.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace mpimedic::launch {

// The same as env(1).
namespace exit_status {
inline constexpr int own_failure = 125;
inline constexpr int not_executable = 126;
inline constexpr int not_found = 127;
}  // namespace exit_status

// Its text says what was found and what to do next.
class Failure : public std::runtime_error {
 public:
  explicit Failure(const std::string& text, int status = exit_status::own_failure)
      : std::runtime_error(text), status_(status) {}
  int status() const { return status_; }

 private:
  int status_;
};

// The form of every line that mpimedic writes for people.
inline constexpr std::string_view own_prefix = "mpimedic: ";
inline std::string own_line(std::string_view text) { return std::string(own_prefix).append(text) + '\n'; }

}  // namespace mpimedic::launch
