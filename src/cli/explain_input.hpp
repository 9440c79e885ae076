// Reads a log, plain or packed, from a file or standard input.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace mpimedic::cli {

inline constexpr std::string_view standard_input = "-";

// A folder stands for the files in it and below it, such as a launcher writes for each rank, in the order of
// their names. Those that are no text are left out.
std::vector<std::string> with_files_of_folders(const std::vector<std::string>& paths);

// Throws a launch::Failure if `path` is missing. 0 where the size is not known, as for a pipe.
std::uint64_t log_size(const std::string& path);

// `receive` gets each block of text, and the number of bytes of the file read so far. Returns what went wrong
// if reading stopped early, and throws a launch::Failure if it could not start.
std::string read_log(const std::string& path,
                     const std::function<void(std::string_view, std::uint64_t)>& receive);

}  // namespace mpimedic::cli
