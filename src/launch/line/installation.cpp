#include "launch/line/installation.hpp"

#include <fmt/core.h>

#include <cstring>
#include <filesystem>

#include "launch/line/options.hpp"
#include "launch/system/failure.hpp"
#include "launch/system/preload.hpp"

namespace mpimedic::launch {

Command leave_copy(Command arguments) {
  const std::string start = fmt::format("{}=", flag::installed_as);
  // Only there is it sure to be no argument of the user's program.
  if (arguments.size() < 2 || !arguments[1].starts_with(start)) return arguments;
  const auto word = arguments.begin() + 1;
  const std::string installed = word->substr(start.size());
  arguments.erase(word);

  std::error_code ignored;
  if (std::filesystem::equivalent(installed, own_executable(), ignored)) return arguments;
  arguments.insert(arguments.begin(), installed);
  throw Failure(fmt::format("cannot run '{}': {}; mpimedic must be at the same path on every node", installed,
                            std::strerror(execute(installed, arguments))));
}

}  // namespace mpimedic::launch
