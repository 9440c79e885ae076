#include "suite/modes/switches.hpp"

#include <fmt/ranges.h>

#include <cstdlib>

#include "diagnose/rules/entry.hpp"
#include "launch/system/failure.hpp"
#include "launch/system/posix.hpp"
#include "launch/system/text.hpp"
#include "suite/embedded.hpp"

namespace mpimedic::suite {
namespace {

bool is_variable_name(std::string_view name) {
  const auto allowed = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
  return !name.empty() && std::isdigit(static_cast<unsigned char>(name.front())) == 0 &&
         std::ranges::all_of(name, allowed);
}

std::optional<Setting> setting_in(const diagnose::Entry& entry, Mode mode) {
  entry.allow_only("of variable option host native staged unset older");
  const bool has_value = entry.has(name_of(mode));
  if (!has_value && std::ranges::count(entry.texts("unset"), name_of(mode)) == 0) return std::nullopt;
  Setting setting{entry.text("variable"), std::nullopt, entry.text("option")};
  if (has_value) setting.value = entry.text(name_of(mode));
  if (const std::optional<diagnose::Entry> older = entry.table("older")) {
    older->allow_only("variable library signs newer_signs");
    setting.older_variable = older->text("variable");
    setting.renaming =
        fmt::format("{} {} {} {} {}", setting.variable, setting.older_variable, older->text("library"),
                    fmt::join(older->texts("signs"), ","), fmt::join(older->texts("newer_signs"), ","));
  }
  return setting;
}

// The word after the option's last mention, which is the one that counts.
std::optional<std::string_view> option_value(std::string_view list, std::string_view option) {
  std::vector<std::string_view> words = launch::split(list, " \t\n");
  std::erase(words, "");
  std::optional<std::string_view> value;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (words[i] == option) value = i + 1 < words.size() ? words[i + 1] : "";
  }
  return value;
}

}  // namespace

UsersSetting parse_users_setting(std::string_view text, std::string_view source) {
  const std::size_t colon = text.find(':');
  const std::size_t equals = text.find('=');
  if (colon < equals && equals != std::string_view::npos) {
    const std::optional<Mode> mode = parse_mode(text.substr(0, colon));
    const std::string_view variable = text.substr(colon + 1, equals - colon - 1);
    if (mode && is_variable_name(variable))
      return {*mode, std::string(variable), std::string(text.substr(equals + 1))};
  }
  throw launch::Failure(fmt::format(
      "bad value '{}' for {}; give MODE:VARIABLE=VALUE, where MODE is host, native or staged", text, source));
}

std::vector<Setting> settings_of(Mode mode, const std::vector<UsersSetting>& users) {
  const diagnose::RuleFile file{"switches.toml", std::string(embedded::switches), false};
  const diagnose::Entry root(file);
  root.allow_only("version switch");
  root.require("version");
  root.number("version", 1, 1);

  std::vector<Setting> settings;
  for (const diagnose::Entry& entry : root.tables("switch")) {
    if (std::optional<Setting> setting = setting_in(entry, mode)) settings.push_back(std::move(*setting));
  }
  for (const UsersSetting& own : users) {
    if (own.mode != mode) continue;
    const auto known = std::ranges::find_if(settings, [&own](const Setting& setting) {
      return setting.variable == own.variable || setting.older_variable == own.variable;
    });
    if (known == settings.end()) {
      settings.push_back({own.variable, own.value});
    } else if (!known->option.empty() && !option_value(own.value, known->option)) {
      // More options, beside ours.
      known->value = fmt::format("{} {} {}", own.value, known->option, *known->value);
      known->option.clear();
    } else if (known->variable == own.variable) {
      known->value = own.value;
      known->option.clear();
    } else {
      *known = {own.variable, own.value, "", known->variable};
    }
  }
  return settings;
}

void apply(const Setting& setting) {
  const char* variable = setting.variable.c_str();
  if (!setting.older_variable.empty()) unsetenv(setting.older_variable.c_str());
  if (!setting.value) {
    unsetenv(variable);
  } else if (setting.option.empty()) {
    setenv(variable, setting.value->c_str(), 1);
  } else {
    const std::string_view before = launch::environment_value(variable);
    const char* space = before.empty() ? "" : " ";
    setenv(variable, fmt::format("{}{}{} {}", before, space, setting.option, *setting.value).c_str(), 1);
  }
}

std::optional<std::string> yield_to_test(const Setting& setting) {
  if (!setting.older_variable.empty() && std::getenv(setting.older_variable.c_str()) != nullptr) {
    unsetenv(setting.variable.c_str());
    return setting.older_variable;
  }
  const char* text = std::getenv(setting.variable.c_str());
  std::optional<std::string_view> value;
  if (text != nullptr) value = setting.option.empty() ? text : option_value(text, setting.option);
  if (!value && !setting.option.empty()) {
    apply(setting);
    return std::nullopt;
  }
  return value == setting.value ? std::nullopt : std::optional(setting.variable);
}

std::string packed(const std::vector<Setting>& settings) {
  std::string bytes;
  for (const Setting& setting : settings) {
    for (const std::string& field : {setting.variable, setting.value ? '=' + *setting.value : "",
                                     setting.option, setting.older_variable, setting.renaming})
      bytes.append(field).push_back('\0');
  }
  return bytes;
}

std::vector<Setting> unpacked(std::string_view bytes) {
  constexpr std::size_t fields_per_setting = 5;
  const std::vector<std::string_view> fields = launch::split(bytes, std::string_view("\0", 1));
  std::vector<Setting> settings;
  for (std::size_t at = 0; at + fields_per_setting < fields.size(); at += fields_per_setting) {
    const auto field = [&](std::size_t index) { return std::string(fields[at + index]); };
    settings.push_back({field(0), field(1).empty() ? std::nullopt : std::optional(field(1).substr(1)),
                        field(2), field(3), field(4)});
  }
  return settings;
}

}  // namespace mpimedic::suite
