// What the `exec` step says on behalf of its rank, in the form of record/format.hpp.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "launch/process/rank_record.hpp"
#include "launch/system/posix.hpp"
#include "record/settings.hpp"

namespace mpimedic::launch {

// From the launcher's variables.
std::optional<int> rank_from_launcher();

// A `run` wants this rank's records.
bool is_under_run();

// A record under `run`, and otherwise the text alone.
template <class Event>
std::string record_line(const Event& event, const record::LaunchId& launch = {}) {
  if (!is_under_run()) return std::string(record::OutputLine(-1, record::text_of(event)).view());
  const std::string_view id = environment_value(record::variable::run_id);
  return std::string(record::OutputLine(id, rank_from_launcher().value_or(-1), launch, event).view());
}

// A record goes to the keeper, and without one to standard error.
void write_line(std::string_view line);

template <class Event>
void write_record(const Event& event, const record::LaunchId& launch = {}) {
  write_line(record_line(event, launch));
}

// Returns whether it has. It does not wait long for a `run` that is late.
bool wait_until_run_has_records();

// To standard error, for a process that is about to end. A launcher that ends the job may drop what it has
// not yet read, so this waits for it, but for a second at most.
void write_last_words(std::string_view lines);

}  // namespace mpimedic::launch
