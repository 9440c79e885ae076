// What the `exec` step says on behalf of its rank, in the form of record/format.hpp.
#pragma once

#include <optional>
#include <string_view>

namespace mpimedic::launch {

// From the launcher's variables.
std::optional<int> rank_from_launcher();

// A `run` reads this rank's standard error.
bool is_under_run();

// A record under `run`, and otherwise the text alone.
std::string record_line(std::string_view event, std::string_view keys, std::string_view text);
void write_record(std::string_view event, std::string_view keys, std::string_view text);

// For a process that is about to end. A launcher that ends the job may drop what it has not yet read, so this
// waits for it, but for a second at most.
void write_last_record(std::string_view event, std::string_view keys, std::string_view text);
void write_last_words(std::string_view lines);

}  // namespace mpimedic::launch
