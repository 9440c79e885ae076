// The environment variables. Each name here is a suffix, which follows the vendor's prefix.
#pragma once

#include <charconv>
#include <functional>
#include <string_view>
#include <vector>

#include "arena.hpp"
#include "injection.hpp"

namespace sim {

// A way in which a runtime might differ from what its sources say.
enum class Quirk {
  none,
  ignores_offset,
  ignores_pitch,
  ignores_slice_pitch,
  early_completion,
  wrong_range,
  own_context,
  repeats_ids
};

struct Settings {
  // Reads the variables that every vendor has.
  explicit Settings(Layout layout);

  // These report a malformed variable on standard error.
  void read(const char* suffix, const char* expected, const std::function<bool(const char*)>& parse);
  void read_switch(const char* suffix, bool& on);
  void read_quirk(Quirk last);

  Layout layout;
  int devices = 1;
  size_t bytes_per_device = size_t{16} << 30;
  std::vector<Failure> failures;
  bool print_counters = false;
  bool explain_errors = false;
  bool cpu_access = false;
  bool high_addresses = false;
  Quirk quirk = Quirk::none;
  bool valid = true;
};

// Null if it is not set.
const char* setting_text(const char* suffix);

std::vector<std::string_view> split_at_commas(std::string_view list);

// Decimal, or hexadecimal after 0x.
template <class T>
bool parse_number(std::string_view text, T lowest, T highest, T& number) {
  const bool hexadecimal = text.starts_with("0x");
  const auto [end, error] =
      std::from_chars(text.begin() + (hexadecimal ? 2 : 0), text.end(), number, hexadecimal ? 16 : 10);
  return error == std::errc{} && end == text.end() && number >= lowest && number <= highest;
}

}  // namespace sim
