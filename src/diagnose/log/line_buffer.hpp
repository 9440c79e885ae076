// Bytes in, clean lines out.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace mpimedic::diagnose::logs {

// Drops escape codes, control characters, byte order marks and empty lines. Dropping NUL also makes UTF-16
// readable, as far as it is ASCII.
class LineBuffer {
 public:
  // A longer line comes in overlapping pieces with one number.
  static constexpr std::size_t longest_line = 4096;

  struct Line {
    std::size_t begin;
    std::size_t end;
    std::uint64_t number;
  };

  void append(std::string_view bytes);
  void end_input() { end_line(); }
  // Forgets the first `count` lines.
  void drop(std::size_t count);

  const std::vector<Line>& lines() const { return lines_; }
  std::string_view text(const Line& line) const { return {&text_[line.begin], line.end - line.begin}; }

 private:
  enum class State { text, escape, control_sequence, command, character_set };

  void add(char c);
  bool continues_escape(char c);
  void end_line();
  void split_line();

  std::string text_;
  std::size_t line_begin_ = 0;
  std::vector<Line> lines_;
  State state_ = State::text;
  std::uint64_t newlines_ = 0;
  std::uint64_t returns_ = 0;
};

}  // namespace mpimedic::diagnose::logs
