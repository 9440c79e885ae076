#include "cli/command_line.hpp"

#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "cli/manual/manual.hpp"
#include "cli/suggestion.hpp"
#include "launch/system/failure.hpp"

namespace mpimedic::cli {
namespace {

using launch::Command;
using launch::Failure;

bool switch_value(std::string_view text, const char* source) {
  if (const std::optional<bool> on = record::parse_switch(text)) return *on;
  throw bad_value(text, source, switch_values);
}

}  // namespace

Failure bad_value(std::string_view text, const char* source, std::string_view expected) {
  return Failure(fmt::format("bad value '{}' for {}; give {}", text, source, expected));
}

struct CommandLine::Parser {
  struct Entry {
    OptionHelp option;
    Reader read;
    std::optional<OptionHelp> opposite{};
  };

  const CommandHelp& help;
  CLI::App app;
  std::vector<Entry> entries{};

  void add(Entry entry) {
    std::string flags = entry.option.name.flag;
    if (entry.opposite) flags += fmt::format(",!{}", entry.opposite->name.flag);
    (entry.option.value.name != nullptr ? app.add_option(flags) : app.add_flag(flags))->take_last();
    entries.push_back(std::move(entry));
  }

  CommandManual manual() const {
    CommandManual manual{help, {}};
    for (const Entry& entry : entries) {
      manual.options.push_back(entry.option);
      if (entry.opposite) manual.options.push_back(*entry.opposite);
    }
    manual.options.insert(manual.options.end(), {help_option, version_option});
    return manual;
  }

  std::optional<std::string> parse(const Command& words) {
    try {
      app.parse(Command(words.rbegin(), words.rend()));
    } catch (const CLI::CallForHelp&) {
      return help_text(manual());
    } catch (const CLI::CallForVersion& version) {
      return std::string(version.what()) + '\n';
    } catch (const CLI::ParseError& error) {
      throw Failure(fmt::format("{}; see `{} --help`", error.what(), app.get_name()));
    }
    for (const Entry& entry : entries) read(entry);
    return std::nullopt;
  }

  // CLI11's own variables are not used, since its errors would name the flag.
  void read(const Entry& entry) const {
    const launch::OptionName& name = entry.option.name;
    const std::vector<std::string>& given = app.get_option(name.flag)->results();
    for (const std::string& text : given) entry.read(text, name.flag);
    const std::string_view text = launch::environment_value(name.variable);
    if (given.empty() && !entry.option.repeats && !text.empty()) entry.read(text, name.variable);
  }

  Failure unknown_option(const std::string& name) const {
    std::vector<std::string_view> flags;
    for (const OptionHelp& option : manual().options) flags.emplace_back(option.name.flag);
    std::optional<std::string_view> meant = meant_by(name, flags);
    // These two ask different commands for the same thing.
    if (name == "--json" || name == "--report")
      meant = meant_by(name == "--json" ? "--report" : "--json", flags);
    if (meant) return Failure(fmt::format("unknown option '{}'; did you mean {}?", name, *meant));
    const char* advice = help.offer == Offer::file ? ". A file of that name goes after \"--\""
                         : help.offer == Offer::command
                             ? ". Options for another program go after \"--\" and its name"
                         : &help == &test_help ? ". Options for ctest go after \"--\""
                                               : "";
    return Failure(fmt::format("unknown option '{}'; see `{} --help`{}", name, app.get_name(), advice));
  }

  // CLI11 never sees a command's words, since it would give some of them a meaning of its own.
  // Files may stand among the options.
  Command::const_iterator end_of_options(const Command& words) const {
    auto word = words.begin();
    for (; word != words.end() && *word != "--"; ++word) {
      if (help.offer == Offer::file && (!word->starts_with('-') || *word == "-")) continue;
      if (!word->starts_with('-')) break;
      const std::string name = word->substr(0, word->find('='));
      const CLI::Option* option = app.get_option_no_throw(name);
      if (option == nullptr) throw unknown_option(name);
      if (option->get_items_expected_max() == 0 || name != *word) continue;
      ++word;
      if (word == words.end() || *word == "--") {
        throw Failure(fmt::format("{} needs a value; see `{} --help`", name, app.get_name()));
      }
    }
    return word;
  }
};

CommandLine::CommandLine(const CommandHelp& help)
    : parser_(new Parser{help, CLI::App("", fmt::format("mpimedic {}", help.name))}) {
  parser_->app.set_version_flag(version_option.name.flag, version_line);
}

CommandLine::~CommandLine() = default;

void CommandLine::add_switch(const launch::OptionName& name, bool& on, const char* help) {
  const auto read = [&on](std::string_view text, const char* source) { on = switch_value(text, source); };
  add_reader(name, {}, read, help);
}

void CommandLine::add_value(const launch::OptionName& name, const ValueKind& kind, std::string& value,
                            const char* help) {
  const auto read = [&value](std::string_view text, const char* source) {
    if (text.empty()) throw Failure(fmt::format("{} needs a value that is not empty", source));
    value = text;
  };
  add_reader(name, kind, read, help);
}

void CommandLine::add_list(const launch::OptionName& name, const ValueKind& kind,
                           std::vector<std::string>& values, const char* help) {
  const auto read = [&values](std::string_view text, const char* /*source*/) { values.emplace_back(text); };
  parser_->add({{name, kind, help, true}, read});
}

void CommandLine::add_reader(const launch::OptionName& name, const ValueKind& kind, Reader read,
                             const char* help, const std::optional<OptionHelp>& opposite) {
  parser_->add({{name, kind, help}, std::move(read), opposite});
}

void CommandLine::add_hidden(const char* flag, std::string& value) { parser_->app.add_option(flag, value); }

void CommandLine::add_hidden(const char* flag, bool& on) { parser_->app.add_flag(flag, on); }

std::optional<std::string> CommandLine::parse_with_files(const Command& words,
                                                         std::vector<std::string>& files) {
  parser_->end_of_options(words);
  parser_->app.add_option("FILE", files);
  return parser_->parse(words);
}

std::optional<std::string> CommandLine::parse_with_command(const Command& words, Command& command) {
  const auto end = parser_->end_of_options(words);
  command.assign(end + (end != words.end() && *end == "--" ? 1 : 0), words.end());
  return parser_->parse({words.begin(), end});
}

bool CommandLine::was_given(const launch::OptionName& name) const {
  return parser_->app.count(name.flag) > 0;
}

CommandManual CommandLine::manual() const { return parser_->manual(); }

}  // namespace mpimedic::cli
