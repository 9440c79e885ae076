#include "diagnose/user_names.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "diagnose/ascii.hpp"

namespace mpimedic::diagnose {
namespace {

constexpr std::size_t most_names = 1000;
constexpr std::size_t longest_name = 64;
constexpr std::string_view mask = "USER";

// These are masked where they are a user's name, but are ordinary words elsewhere.
constexpr std::string_view common_words =
    " root user users admin runner ubuntu test tests tmp temp data work build run job jobs mpi cuda rocm gpu "
    "lib "
    "bin "
    "src opt app apps local shared project projects software home scratch the id error name ";

bool is_name_part(char c) {
  return is_word(c) || c == '-' || c == '.' || static_cast<unsigned char>(c) >= 0x80;
}

std::string_view name_at(std::string_view text) {
  text = text.substr(0, longest_name);
  std::string_view name = take_while(text, is_name_part);
  while (name.ends_with('.')) name.remove_suffix(1);
  return name;
}

std::string_view name_before(std::string_view text) {
  std::size_t size = 0;
  while (size < std::min(text.size(), longest_name) && is_name_part(text[text.size() - size - 1])) ++size;
  return text.substr(text.size() - size);
}

// "home", "home2", "homes", "pscratch", "scratch365", "u"
bool holds_users(std::string_view directory) {
  while (!directory.empty() && is_digit(directory.back())) directory.remove_suffix(1);
  if (directory.size() > 16) return false;
  const std::string name = lower_case(directory);
  return name.ends_with("home") || name.ends_with("homes") || holds(name, "scratch") || name == "u" ||
         name.ends_with("users") || name == "user" || name == "people" || name == "nobackup";
}

// Sites spread their users over directories such as "sd/a" or "01234".
bool is_shelf(std::string_view name) {
  return name.size() == 1 || name == "sd" || std::ranges::all_of(name, is_digit) || holds_users(name);
}

// For the text before and after a slash.
std::string_view name_in_path(std::string_view before, std::string_view after) {
  const std::string_view directory = name_before(before);
  std::string_view name = name_at(after);
  const bool numbered_work = starts_like(directory, "work") && !name.empty() && is_digit(name.front());
  if (directory.size() == before.size() || !(holds_users(directory) || numbered_work)) return {};
  const char separator = before[before.size() - directory.size() - 1];
  if (separator != '/' && separator != '\\') return {};
  while (!name.empty() && is_shelf(name) && name != "user" && after.substr(name.size()).starts_with('/')) {
    after.remove_prefix(name.size() + 1);
    name = name_at(after);
  }
  return name;
}

// For the text before and after an at sign. Launchers and Spack use that sign too.
std::string_view name_at_host(std::string_view before, std::string_view after) {
  std::string_view name = name_before(before);
  for (const std::string_view directory : {"openmpi-sessions-", "mpd2.console_"}) take(name, directory);
  const bool launcher = starts_like(name, "mpiexec") || starts_like(name, "mpirun") ||
                        starts_like(name, "prte") || starts_like(name, "mpimedic") ||
                        starts_like(name, "bstrap");
  const bool host =
      !after.empty() && (is_letter(after.front()) || std::ranges::count(name_at(after), '.') == 3);
  return host && !launcher && !name.empty() && is_letter(name.front()) ? name : std::string_view();
}

std::string_view name_in_setting(std::string_view before, std::string_view after) {
  constexpr std::array<std::string_view, 6> keys{"user",   "username", "logname",
                                                 "userid", "owner",    "user name"};
  const std::string tail =
      lower_case(trimmed(before.substr(before.size() - std::min<std::size_t>(before.size(), 24))));
  if (std::ranges::none_of(keys, [&tail](std::string_view key) { return tail.ends_with(key); })) return {};
  take_while(after, [](char c) { return is_blank(c) || c == '"' || c == '\'' || c == '<'; });
  return !after.empty() && is_letter(after.front()) ? name_at(after) : std::string_view();
}

// The name that the character at `at` gives away, as a part of `text`.
std::string_view name_near(std::string_view text, std::size_t at) {
  const std::string_view before = text.substr(0, at);
  const std::string_view after = text.substr(at + 1);
  switch (text[at]) {
    case '/':
    case '\\': return name_in_path(before, after);
    case '@': return name_at_host(before, after);
    case '=':
    case ':':
    case '<': return name_in_setting(before, after);
    case '~':
      return after.substr(name_at(after).size()).starts_with('/') ? name_at(after) : std::string_view();
    default: return {};
  }
}

}  // namespace

void UserNames::add(std::string_view name) {
  if (name.size() < 2 || names_.size() == most_names) return;
  std::string lower = lower_case(name);
  if (!holds(common_words, ' ' + lower + ' ')) names_.insert(std::move(lower));
}

void UserNames::learn(std::string_view text) {
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (!is_word(text[at]) && text[at] != ' ') add(name_near(text, at));
  }
}

std::string UserNames::masked(std::string_view text) const {
  std::vector<bool> hidden(text.size());
  const auto hide = [&hidden](std::size_t at, std::size_t size) {
    std::fill_n(hidden.begin() + static_cast<std::ptrdiff_t>(at), size, true);
  };
  UserNames all = *this;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::string_view name = name_near(text, at);
    all.add(name);
    if (!name.empty()) hide(static_cast<std::size_t>(name.data() - text.data()), name.size());
  }
  const std::string lower = lower_case(text);
  for (const std::string& name : all.names_) {
    for (std::size_t at = lower.find(name); at != npos; at = lower.find(name, at + 1)) {
      const std::size_t end = at + name.size();
      const bool whole =
          (at == 0 || !is_letter(lower[at - 1])) && (end == lower.size() || !is_letter(lower[end]));
      if (whole) hide(at, name.size());
    }
  }
  std::string result;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (!hidden[at]) result += text[at];
    if (hidden[at] && (at == 0 || !hidden[at - 1])) result += mask;
  }
  return result;
}

}  // namespace mpimedic::diagnose
