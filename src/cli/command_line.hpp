// The options of a command, each of which also has a variable.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/command_help.hpp"
#include "launch/system/failure.hpp"
#include "launch/system/posix.hpp"

namespace mpimedic::cli {

inline constexpr const char* switch_values = "1, true, yes or on, or 0, false, no or off";

// `source` is the flag or the variable that `text` came from.
launch::Failure bad_value(std::string_view text, const char* source, std::string_view expected);

class CommandLine {
 public:
  explicit CommandLine(const CommandHelp& help);
  ~CommandLine();

  // The variable counts where the flag is not given.
  void add_switch(const launch::OptionName& name, bool& on, const char* help);
  void add_value(const launch::OptionName& name, const ValueKind& kind, std::string& value, const char* help);
  // May be repeated. Its variable is left to the caller, since lists differ in their syntax.
  void add_list(const launch::OptionName& name, const ValueKind& kind, std::vector<std::string>& values,
                const char* help);

  // Gets each value of an option, and the flag or the variable that it came from.
  using Reader = std::function<void(std::string_view text, const char* source)>;
  // For a value with a syntax of its own. A switch may have a second flag that turns it off; the last counts.
  void add_reader(const launch::OptionName& name, const ValueKind& kind, Reader read, const char* help,
                  const std::optional<OptionHelp>& opposite = {});
  // Options that only mpimedic writes. They have no help and no variable.
  void add_hidden(const char* flag, std::string& value);
  void add_hidden(const char* flag, bool& on);

  // Both return the help or the version, if that is all that was asked for, and throw a launch::Failure for
  // bad usage.
  std::optional<std::string> parse_with_files(const launch::Command& words, std::vector<std::string>& files);
  // `command` is all from the first word that is no option, or all after "--".
  std::optional<std::string> parse_with_command(const launch::Command& words, launch::Command& command);

  bool was_given(const launch::OptionName& name) const;

  // The options that have been added.
  CommandManual manual() const;

 private:
  struct Parser;
  std::unique_ptr<Parser> parser_;
};

}  // namespace mpimedic::cli
