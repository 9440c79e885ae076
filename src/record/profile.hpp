// A profile: the calls that `check` has proven right, and faster than staging, on one setup. `check` writes
// it and the guard reads it.
//
//     mpimedic-profile 1
//     # any comment
//     setup KEY                      what guard/start/setup_key.hpp makes of the setup
//     ranks N                        the size of the job that was checked
//     large-counts yes|no            whether the _c forms of the calls were run too
//     pass OPERATION MEMORY BYTES    for the messages that this step of `size_steps` speaks for
//     end
#pragma once

#include <bitset>
#include <charconv>
#include <string>
#include <vector>

#include "record/cells.hpp"
#include "record/settings.hpp"
#include "record/system.hpp"

namespace mpimedic::record {

inline constexpr std::size_t max_profile_bytes = 1 << 20;

class Profile {
 public:
  Profile(std::string_view key, int ranks, bool large_counts)
      : key_(key), ranks_(ranks), large_counts_(large_counts) {}

  const std::string& key() const { return key_; }
  int ranks() const { return ranks_; }
  bool large_counts() const { return large_counts_; }

  void pass(Operation operation, Memory memory, std::size_t step) {
    passed_.set(bit(operation, memory, step));
  }
  bool passes(Operation operation, Memory memory, std::size_t step) const {
    return passed_.test(bit(operation, memory, step));
  }

  // `comment` is one line.
  std::string text(std::string_view comment) const {
    std::string text = "mpimedic-profile 1\n# " + std::string(comment) + "\nsetup " + key_ + "\nranks " +
                       std::to_string(ranks_) + "\nlarge-counts " + (large_counts_ ? "yes\n" : "no\n");
    for (std::size_t at = 0; at < passed_.size(); ++at) {
      if (!passed_.test(at)) continue;
      const std::size_t row = at / size_steps.size();
      text.append("pass ").append(operation_names[row / memory_names.size()]).append(" ");
      text.append(memory_names[row % memory_names.size()]).append(" ");
      text.append(std::to_string(size_steps[at % size_steps.size()])).append("\n");
    }
    return text + "end\n";
  }

  // Nothing for a text that is cut short, damaged or of another version: none of it can be trusted then.
  static std::optional<Profile> parse(std::string_view text) {
    const std::vector<std::string> words = words_of(text);
    constexpr std::size_t head = 8;
    if (words.size() <= head || words[0] != "mpimedic-profile" || words[1] != "1" || words[2] != "setup" ||
        words[4] != "ranks" || number(words[5]) == 0 || words[6] != "large-counts" ||
        !parse_switch(words[7]) || words.back() != "end" || words.size() % 4 != 1) {
      return std::nullopt;
    }
    Profile profile(words[3], static_cast<int>(number(words[5])), *parse_switch(words[7]));
    for (std::size_t at = head; at + 1 < words.size(); at += 4) {
      const auto operation = named<Operation>(words[at + 1]);
      const auto memory = named<Memory>(words[at + 2]);
      const std::size_t bytes = number(words[at + 3]);
      if (words[at] != "pass" || !operation || !memory || size_steps[step_for(bytes)] != bytes)
        return std::nullopt;
      profile.pass(*operation, *memory, step_for(bytes));
    }
    return profile;
  }

 private:
  static std::size_t bit(Operation operation, Memory memory, std::size_t step) {
    const std::size_t row =
        static_cast<std::size_t>(operation) * memory_names.size() + static_cast<std::size_t>(memory);
    return row * size_steps.size() + step;
  }

  // 0 for anything but a positive int.
  static std::size_t number(std::string_view word) {
    int value = 0;
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
    return error == std::errc{} && end == word.data() + word.size() && value > 0 ? value : 0;
  }

  // In lower case, without comments or a byte order mark.
  static std::vector<std::string> words_of(std::string_view text) {
    constexpr std::string_view mark = "\xef\xbb\xbf";
    if (text.starts_with(mark)) text.remove_prefix(mark.size());
    std::vector<std::string> words(1);
    bool in_comment = false;
    for (const char letter : text) {
      in_comment = letter == '#' || (in_comment && letter != '\n');
      if (!in_comment && static_cast<unsigned char>(letter) > ' ') {
        words.back() += letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
      } else if (!words.back().empty()) {
        words.emplace_back();
      }
    }
    if (words.back().empty()) words.pop_back();
    return words;
  }

  std::string key_;
  int ranks_;
  bool large_counts_;
  std::bitset<operation_names.size() * memory_names.size() * size_steps.size()> passed_;
};

inline std::string profile_file_name(std::string_view key) { return std::string(key) + ".profile"; }

// Where `check` writes, and where the guard looks first. Empty for a user without a home.
inline std::string own_profile_directory() {
  if (std::string chosen(environment_value(variable::profiles)); !chosen.empty()) return chosen;
  if (const std::string cache(environment_value("XDG_CACHE_HOME")); cache.starts_with('/'))
    return cache + "/mpimedic/profiles";
  const std::string home(environment_value("HOME"));
  return home.empty() ? home : home + "/.cache/mpimedic/profiles";
}

// Below the prefix that mpimedic is installed in.
inline constexpr const char* site_profile_directory = "etc/mpimedic/profiles";

}  // namespace mpimedic::record
