// The first line that reads like an error, for a failure that no rule knows.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "diagnose/finding.hpp"
#include "diagnose/log/sighting.hpp"

namespace mpimedic::diagnose::logs {

// A line that `reads_like_error` holds one of these.
std::vector<std::string_view> error_words();
bool reads_like_error(std::string_view message);

class ErrorTrail {
 public:
  void add(const SeenLine& line);
  // The first such line says that the job is ending, so what comes later only follows from that.
  void add_failure(const SeenLine& line);

  // Of those just before the failure, if there was one. A job may outlive an error that comes long before.
  std::optional<FirstError> first(const std::vector<std::string>& files) const;

 private:
  struct Kept {
    Quote quote;
    int rank;
  };

  std::deque<Kept> lines_;
  bool is_closed_ = false;
};

}  // namespace mpimedic::diagnose::logs
