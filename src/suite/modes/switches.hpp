// What each mode does to the environment, from switches.toml and the user's --set.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "suite/modes/mode.hpp"

namespace mpimedic::suite {

struct Setting {
  std::string variable;
  std::optional<std::string> value;  // nothing to unset it
  std::string option{};              // if the variable is a list of options: the one that gets the value
  std::string older_variable{};
  std::string renaming{};  // in the form of hook/older_names.hpp
};

struct UsersSetting {
  Mode mode;
  std::string variable;
  std::string value;
};

// "MODE:VARIABLE=VALUE". Throws a launch::Failure that names `source`.
UsersSetting parse_users_setting(std::string_view text, std::string_view source);

// The user's take the place of a known switch under either of its names.
std::vector<Setting> settings_of(Mode mode, const std::vector<UsersSetting>& users);

// Changes this process's environment.
void apply(const Setting& setting);

// After a test's own ENVIRONMENT has been laid over the mode's: mends what that dropped or doubled. Returns
// the variable if the test has made its own choice, which stands.
std::optional<std::string> yield_to_test(const Setting& setting);

// For the steps, which run in other processes.
std::string packed(const std::vector<Setting>& settings);
std::vector<Setting> unpacked(std::string_view bytes);

}  // namespace mpimedic::suite
