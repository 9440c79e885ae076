#include "settings.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "timeline.hpp"
#include "vendor.hpp"

namespace sim {
namespace {

// NAME[:N[:CODE]]
bool parse_failure(std::string_view text, Failure& failure) {
  constexpr auto none = std::string_view::npos;
  const size_t first = text.find(':');
  failure.call = text.substr(0, first);
  if (first == none) return true;
  text.remove_prefix(first + 1);
  const size_t second = text.find(':');
  if (!parse_number<std::uint64_t>(text.substr(0, second), 0, UINT64_MAX, failure.countdown)) return false;
  return second == none || parse_number(text.substr(second + 1), 1, vendor().highest_code, failure.code);
}

bool parse_failures(std::string_view list, std::vector<Failure>& failures) {
  for (const std::string_view text : split_at_commas(list)) {
    Failure failure;
    if (!parse_failure(text, failure) || !names_a_call(failure.call)) return false;
    failures.push_back(failure);
  }
  return true;
}

}  // namespace

std::vector<std::string_view> split_at_commas(std::string_view list) {
  std::vector<std::string_view> items;
  for (size_t start = 0; start <= list.size(); start += items.back().size() + 1)
    items.push_back(list.substr(start, list.find(',', start) - start));
  return items;
}

const char* setting_text(const char* suffix) {
  return std::getenv((std::string(vendor().variable_prefix) + suffix).c_str());
}

void Settings::read(const char* suffix, const char* expected, const std::function<bool(const char*)>& parse) {
  const char* text = setting_text(suffix);
  if (text == nullptr || *text == '\0' || parse(text)) return;
  std::fprintf(stderr, "%s: %s%s is '%s'; it must be %s\n", vendor().label, vendor().variable_prefix, suffix,
               text, expected);
  valid = false;
}

void Settings::read_switch(const char* suffix, bool& on) {
  read(suffix, "0 or 1", [&](std::string_view text) {
    on = text == "1";
    return on || text == "0";
  });
}

void Settings::read_quirk(Quirk last) {
  static constexpr std::string_view names[] = {"ignores-offset",   "ignores-pitch", "ignores-slice-pitch",
                                               "early-completion", "wrong-range",   "own-context",
                                               "repeats-ids"};
  const auto known = std::span(names).first(static_cast<size_t>(last));
  std::string expected = "one of";
  for (const std::string_view name : known) expected.append(" ").append(name);
  read("QUIRK", expected.c_str(), [&](std::string_view text) {
    const auto found = std::ranges::find(known, text);
    if (found != known.end()) quirk = static_cast<Quirk>(found - known.begin() + 1);
    return found != known.end();
  });
}

Settings::Settings(Layout layout) : layout(layout) {
  read("DEVICES", "a number from 0 to 64",
       [&](const char* text) { return parse_number(text, 0, kMaxDevices, devices); });
  read("MEMORY_MIB", "a number from 1 to 1048576", [&](const char* text) {
    size_t mib = 0;
    const bool parsed = parse_number<size_t>(text, 1, 1 << 20, mib);
    bytes_per_device = mib << 20;
    return parsed;
  });
  read("FAIL", "NAME[:N[:CODE]], where NAME is * or a call of the simulator, without _v2",
       [&](const char* text) { return parse_failures(text, failures); });
  read_switch("STATS", print_counters);
  read_switch("EXPLAIN", explain_errors);
}

}  // namespace sim
