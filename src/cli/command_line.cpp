#include "cli/command_line.hpp"

#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "launch/system/failure.hpp"

namespace mpimedic::cli {
namespace {

using launch::Command;
using launch::Failure;

// A command's words are no operands to CLI11, so its own usage line would lack them.
class UsageFormatter : public CLI::Formatter {
 public:
  explicit UsageFormatter(const char* operands) : operands_(operands) { column_width(24); }

  std::string make_usage(const CLI::App* /*app*/, std::string name) const override {
    return fmt::format("Usage: {} [OPTIONS] {}\n", name, operands_);
  }

 private:
  const char* operands_;
};

bool switch_value(std::string_view text, const char* source) {
  if (const std::optional<bool> on = record::parse_switch(text)) return *on;
  throw Failure(
      fmt::format("bad value '{}' for {}; give 1, true, yes or on, or 0, false, no or off", text, source));
}

}  // namespace

struct CommandLine::Parser {
  struct Entry {
    launch::OptionName name;
    Reader read;
    bool is_list;
  };

  CLI::App app;
  std::vector<Entry> entries{};

  void add(CLI::Option* option, const char* help, Entry entry) {
    option->take_last()->description(fmt::format("{}\n[{}]", help, entry.name.variable));
    entries.push_back(std::move(entry));
  }

  std::optional<std::string> parse(const Command& words) {
    try {
      app.parse(Command(words.rbegin(), words.rend()));
    } catch (const CLI::CallForHelp&) {
      return app.help();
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
    const std::vector<std::string>& given = app.get_option(entry.name.flag)->results();
    for (const std::string& text : given) entry.read(text, entry.name.flag);
    const std::string_view text = launch::environment_value(entry.name.variable);
    if (given.empty() && !entry.is_list && !text.empty()) entry.read(text, entry.name.variable);
  }

  // CLI11 never sees a command's words, since it would give some of them a meaning of its own.
  Command::const_iterator end_of_options(const Command& words) const {
    auto word = words.begin();
    for (; word != words.end() && word->starts_with('-') && *word != "--"; ++word) {
      const std::string name = word->substr(0, word->find('='));
      const CLI::Option* option = app.get_option_no_throw(name);
      if (option == nullptr) {
        throw Failure(
            fmt::format("unknown option '{}'; see `{} --help`. Options for another program go "
                        "after \"--\" and its name",
                        name, app.get_name()));
      }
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
    : parser_(new Parser{CLI::App(help.description, help.name)}) {
  parser_->app.set_version_flag("--version", "mpimedic " MPIMEDIC_VERSION, "Print the version and exit");
  parser_->app.formatter(std::make_shared<UsageFormatter>(help.operands));
  parser_->app.footer(help.footer);
}

CommandLine::~CommandLine() = default;

void CommandLine::add_switch(const launch::OptionName& name, bool& on, const char* help) {
  const auto read = [&on](std::string_view text, const char* source) { on = switch_value(text, source); };
  add_reader(name, nullptr, read, help);
}

void CommandLine::add_value(const launch::OptionName& name, const char* value_name, std::string& value,
                            const char* help) {
  const auto read = [&value](std::string_view text, const char* source) {
    if (text.empty()) throw Failure(fmt::format("{} needs a value that is not empty", source));
    value = text;
  };
  add_reader(name, value_name, read, help);
}

void CommandLine::add_list(const launch::OptionName& name, const char* value_name,
                           std::vector<std::string>& values, const char* help) {
  const auto read = [&values](std::string_view text, const char* /*source*/) { values.emplace_back(text); };
  parser_->add(parser_->app.add_option(name.flag)->type_name(value_name), help, {name, read, true});
}

void CommandLine::add_reader(const launch::OptionName& name, const char* value_name, Reader read,
                             const char* help) {
  CLI::App& app = parser_->app;
  CLI::Option* option =
      value_name != nullptr ? app.add_option(name.flag)->type_name(value_name) : app.add_flag(name.flag);
  parser_->add(option, help, {name, std::move(read), false});
}

void CommandLine::add_hidden(const char* flag, std::string& value) {
  parser_->app.add_option(flag, value)->group("");
}

void CommandLine::add_hidden(const char* flag, bool& on) { parser_->app.add_flag(flag, on)->group(""); }

std::optional<std::string> CommandLine::parse_with_files(const Command& words,
                                                         std::vector<std::string>& files, const char* help) {
  parser_->app.add_option("FILE", files, help)->type_name("");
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

}  // namespace mpimedic::cli
