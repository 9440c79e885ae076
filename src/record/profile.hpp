// A profile: the calls that `check` has proven right, and faster than the guard, on one setup. `check` writes
// it and the guard reads it.
//
//     mpimedic-profile 2
//     # any comment
//     setup KEY                      what guard/start/setup_key.hpp makes of the setup
//     ranks N                        the size of the job that was checked
//     large-counts yes|no            whether the _c forms of the calls were run too
//     largest-message BYTES          how far the last step speaks for point-to-point messages
//     gpu VENDOR                     in version 3 alone, whose profiles are not for NVIDIA's GPUs
//     pass OPERATION MEMORY BYTES    for the sizes above the step before, up to this step of `size_steps`
//     end
//
// Version 1 has no largest-message. Its checks ran no mapped memory, no huge cell and only the basic
// reductions.
#pragma once

#include <bitset>
#include <charconv>
#include <string>
#include <vector>

#include "record/cells.hpp"
#include "record/gpu_vendor.hpp"
#include "record/settings.hpp"
#include "record/system.hpp"

namespace mpimedic::record {

inline constexpr std::size_t max_profile_bytes = 1 << 20;

class Profile {
 public:
  Profile(std::string_view key, int ranks, bool large_counts, std::size_t largest_message,
          GpuVendor vendor = GpuVendor::nvidia)
      : key_(key),
        ranks_(ranks),
        large_counts_(large_counts),
        largest_message_(largest_message),
        vendor_(vendor) {}

  const std::string& key() const { return key_; }
  GpuVendor vendor() const { return vendor_; }
  int ranks() const { return ranks_; }
  bool large_counts() const { return large_counts_; }

  void pass(Operation operation, Memory memory, std::size_t step) {
    passed_.set(bit(operation, memory, step));
  }
  bool passes(Operation operation, Memory memory, std::size_t step) const {
    return passed_.test(bit(operation, memory, step));
  }

  // For a collective, `bytes` is the data of all ranks.
  bool covers(Operation operation, Memory memory, std::size_t bytes) const {
    // The smallest vector has one block, and so no stride.
    if (operation == Operation::vector) bytes = std::max(bytes, small_bytes);
    // Version 1 passed a few blocks also where the MPI is slow with many.
    if (operation == Operation::vector && !passes(operation, memory, step_for(large_bytes))) return false;
    // Collectives go on changing their algorithm, and their messages are smaller than their data.
    if (family_of(operation) == Family::message && bytes <= largest_message_)
      bytes = std::min(bytes, huge_bytes);
    return bytes <= huge_bytes && passes(operation, memory, step_for(bytes));
  }

  bool covers(Reduction reduction, std::size_t bytes) const {
    const auto position =
        static_cast<std::size_t>(std::ranges::find(reductions, reduction) - reductions.begin());
    return position < (is_version_1() ? basic_reductions : reductions_run(bytes));
  }

  // `comment` is one line.
  std::string text(std::string_view comment) const {
    const bool names_vendor = vendor_ != GpuVendor::nvidia;
    std::string text = std::string("mpimedic-profile ") +
                       (is_version_1() ? "1"
                        : names_vendor ? "3"
                                       : "2") +
                       "\n# " + std::string(comment) + "\nsetup " + key_ + "\nranks " +
                       std::to_string(ranks_) + "\nlarge-counts " + (large_counts_ ? "yes\n" : "no\n");
    if (!is_version_1()) text += "largest-message " + std::to_string(largest_message_) + '\n';
    if (names_vendor) text.append("gpu ").append(name_of(vendor_)).append("\n");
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
    const bool is_first = words.size() > 1 && words[1] == "1";
    const bool names_vendor = words.size() > 1 && words[1] == "3";
    const std::size_t head = is_first ? 8 : names_vendor ? 12 : 10;
    if (words.size() <= head || words[0] != "mpimedic-profile" || words[2] != "setup" ||
        words[4] != "ranks" || number(words[5]) == 0 || words[6] != "large-counts" ||
        !parse_switch(words[7]) || words.back() != "end" || (words.size() - head) % 4 != 1) {
      return std::nullopt;
    }
    if (!is_first && ((words[1] != "2" && !names_vendor) || words[8] != "largest-message" ||
                      number(words[9]) < huge_bytes))
      return std::nullopt;
    const std::optional<GpuVendor> vendor = names_vendor ? named<GpuVendor>(words[11]) : GpuVendor::nvidia;
    if (!vendor || (names_vendor && words[10] != "gpu")) return std::nullopt;
    Profile profile(words[3], static_cast<int>(number(words[5])), *parse_switch(words[7]),
                    is_first ? large_bytes : number(words[9]), *vendor);
    for (std::size_t at = head; at + 1 < words.size(); at += 4) {
      const auto operation = named<Operation>(words[at + 1]);
      const auto memory = named<Memory>(words[at + 2]);
      const std::size_t bytes = number(words[at + 3]);
      if (words[at] != "pass" || !operation || !memory || !std::ranges::binary_search(size_steps, bytes) ||
          (is_first && (memory == Memory::mapped || bytes > large_bytes))) {
        return std::nullopt;
      }
      profile.pass(*operation, *memory, step_for(bytes));
    }
    return profile;
  }

 private:
  bool is_version_1() const { return largest_message_ < huge_bytes; }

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
  std::size_t largest_message_;
  GpuVendor vendor_;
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
