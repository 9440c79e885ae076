// Files from which a launcher takes its programs: app files, -configfile, --multi-prog and resource files.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "launch/line/launch_line.hpp"

namespace mpimedic::launch {

class JobFile {
 public:
  static constexpr std::size_t most_bytes = std::size_t{64} << 20;
  static constexpr std::size_t most_lines = 1'000'000;
  static constexpr std::size_t longest_line = std::size_t{1} << 20;

  // `kind` is the role of the option that names the file. Both throw a Failure where it is not certain which
  // words are programs.
  static JobFile read(const Grammar& grammar, Role kind, const std::string& path);
  JobFile(const Grammar& grammar, Role kind, std::string name, std::string_view text);

  // Where the file decides it.
  std::optional<std::uint64_t> ranks() const;
  // Adds what the options inside the file say about the ranks' output.
  void tell_output(LaunchLine& line) const;

  // The text with `step` before each program, and without comments, a byte order mark or carriage returns.
  // Throws a Failure if the launcher could not read that.
  std::string with_step(const std::function<Command(const ProgramSearch&)>& step) const;

 private:
  struct Program {
    std::size_t offset = 0;  // in the line
    ProgramSearch search;
  };
  struct Line {
    std::size_t number = 0;
    std::string text;
    std::vector<Program> programs{};
  };

  void read_lines();
  void read_line(Line& line);
  void read_command_line(Line& line);
  void read_resource_line(Line& line);
  void add_program(Line& line, std::size_t after) const;
  void add_ranks(std::optional<std::uint64_t> ranks);
  std::string spelt(const std::string& word) const;
  [[noreturn]] void refuse(std::string_view reason, std::size_t line_number = 0) const;

  const Grammar* grammar_;
  Role kind_;
  std::string name_;
  std::vector<Line> lines_;
  LaunchLine output_;
  std::uint64_t ranks_ = 0;
  bool ranks_are_known_ = true;
};

}  // namespace mpimedic::launch
