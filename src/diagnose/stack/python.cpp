#include "diagnose/stack/python.hpp"

#include <algorithm>
#include <array>
#include <filesystem>

namespace mpimedic::diagnose {
namespace {

// The memory may change as it is read, or be no interpreter's at all.
constexpr std::size_t most_threads = 4096, most_frames = 200, longest_text = 1000, longest_table = 1 << 20;

// Offsets in CPython's structures, on 64-bit Linux. They do not change within a minor version.
struct Layout {
  int interpreters, threads, thread_id, frame;
  int frame_within;  // where `frame` leads to a record that points to the frame; else -1
  int previous, code, instruction;
  int file, name, first_line, line_table;
  int bytecode;  // where `instruction` is an address in the code object; else 0
  int ascii_text, wide_text;
};

constexpr int oldest_version = 8;
constexpr std::array<Layout, 7> layouts{{
    {32, 8, 176, 24, -1, 24, 32, 104, 104, 112, 40, 120, 0, 48, 72},
    {32, 8, 176, 24, -1, 24, 32, 104, 104, 112, 40, 120, 0, 48, 72},
    {32, 8, 176, 24, -1, 24, 32, 96, 104, 112, 40, 120, 0, 48, 72},
    {40, 16, 152, 56, 8, 48, 32, 56, 112, 120, 72, 136, 184, 48, 72},
    {40, 72, 136, 56, 0, 8, 0, 56, 112, 120, 68, 136, 192, 40, 56},
    {632, 7344, 152, 72, -1, 8, 0, 56, 112, 120, 68, 136, 200, 40, 56},
    {808, 7344, 152, 72, -1, 8, 0, 56, 112, 120, 68, 136, 208, 40, 56},
}};
constexpr int type_of_object = 8, size_of_object = 16, next_thread = 8, state_of_text = 32,
              bytes_of_object = 32;

// Up to 3.10 a table holds pairs of steps, in bytes of code and in lines.
std::int64_t lines_by_pairs(const Bytes& table, std::int64_t offset, bool step_comes_first) {
  constexpr int no_line = -128;
  std::int64_t lines = 0, reached = 0;
  for (std::size_t at = 0; at + 1 < table.size(); at += 2) {
    reached += table[at];
    if (step_comes_first && reached > offset) break;
    const auto step = static_cast<std::int8_t>(table[at + 1]);
    if (step_comes_first || step != no_line) lines += step;
    if (reached > offset) break;
  }
  return lines;
}

// Later, each entry starts with a byte that has its top bit set, a form, and a number of instructions.
std::int64_t lines_by_entries(const Bytes& table, std::int64_t offset) {
  constexpr int same_line_form = 10, first_long_form = 13, no_line_form = 15;
  std::int64_t lines = 0, reached = 0;
  for (std::size_t at = 0; at < table.size() && reached <= offset; ++at) {
    if ((table[at] & 0x80) == 0) continue;
    const int form = table[at] >> 3 & 15;
    reached += std::int64_t{2} * ((table[at] & 7) + 1);
    if (form < first_long_form) lines += std::max(form - same_line_form, 0);
    if (form < first_long_form || form == no_line_form) continue;
    std::int64_t number = 0;
    for (std::size_t digit = 0; digit < 5 && at + 1 + digit < table.size(); ++digit) {
      number |= std::int64_t{table[at + 1 + digit] & 63} << 6 * digit;
      if ((table[at + 1 + digit] & 64) == 0) break;
    }
    lines += number % 2 != 0 ? -(number / 2) : number / 2;
  }
  return lines;
}

class Reader {
 public:
  Reader(const PythonInterpreter& interpreter, Memory& memory)
      : interpreter_(interpreter),
        at_(layouts.at(interpreter.minor_version - oldest_version)),
        memory_(memory) {}

  // glibc keeps a thread's own record at the top of its stack, but the first thread's elsewhere. That one is
  // the oldest, and so the last in the list.
  std::uint64_t thread_on(const Mapping& stack) {
    std::uint64_t thread = word(word(interpreter_.runtime + at_.interpreters) + at_.threads);
    for (std::size_t count = 0; thread != 0 && count < most_threads; ++count) {
      const std::uint64_t next = word(thread + next_thread);
      if (stack.holds(word(thread + at_.thread_id)) || (next == 0 && stack.path == "[stack]")) return thread;
      thread = next;
    }
    return 0;
  }

  std::vector<Frame> frames_of(std::uint64_t thread) {
    std::vector<Frame> frames;
    std::uint64_t frame = word(thread + at_.frame);
    if (at_.frame_within >= 0) frame = word(frame + at_.frame_within);
    for (std::size_t count = 0; frame != 0 && count < most_frames;
         ++count, frame = word(frame + at_.previous)) {
      // 3.14 keeps flags in the low bits. Where C code has called Python, there is a frame without real code.
      const std::uint64_t code = word(frame + at_.code) & ~std::uint64_t{7};
      if (word(code + type_of_object) != interpreter_.code_type) continue;
      std::string file = text(word(code + at_.file));
      if (file.empty() || file == "<shim>") continue;
      frames.push_back({.function = text(word(code + at_.name)),
                        .file = std::move(file),
                        .line = line_of(frame, code),
                        .owner = Owner::program,
                        .stack_pointer = frame,
                        .interpreted = true});
    }
    return frames;
  }

 private:
  std::uint64_t word(std::uint64_t address) { return memory_.number_at(address); }

  // Python stores a string with one, two or four bytes for each character.
  std::string text(std::uint64_t object) {
    const auto state = memory_.number_at<std::uint32_t>(object + state_of_text);
    const std::size_t width = state >> 2 & 7;
    const bool is_compact = (state & 32) != 0, is_ascii = (state & 64) != 0;
    if (!is_compact || (width != 1 && width != 2 && width != 4)) return {};
    const std::size_t length = std::min<std::size_t>(word(object + size_of_object), longest_text);
    const Bytes bytes = memory_.read(object + (is_ascii ? at_.ascii_text : at_.wide_text), length * width);
    std::u32string letters(bytes.size() / width, 0);
    for (std::size_t i = 0; i < letters.size(); ++i) {
      std::memcpy(&letters[i], &bytes[i * width], width);
      if ((letters[i] >= 0xd800 && letters[i] < 0xe000) || letters[i] > 0x10ffff) letters[i] = U'\ufffd';
    }
    return std::filesystem::path(letters).string();
  }

  std::uint32_t line_of(std::uint64_t frame, std::uint64_t code) {
    const std::uint64_t object = word(code + at_.line_table);
    const Bytes table = memory_.read(object + bytes_of_object,
                                     std::min<std::size_t>(word(object + size_of_object), longest_table));
    const std::int64_t first = memory_.number_at<std::int32_t>(code + at_.first_line);
    if (at_.bytecode != 0) {
      return first + lines_by_entries(table, static_cast<std::int64_t>(word(frame + at_.instruction) - code -
                                                                       at_.bytecode));
    }
    const std::int64_t index = memory_.number_at<std::int32_t>(frame + at_.instruction);
    const bool counts_bytes = interpreter_.minor_version < 10;
    return first + (index < 0 ? 0 : lines_by_pairs(table, counts_bytes ? index : 2 * index, counts_bytes));
  }

  const PythonInterpreter& interpreter_;
  const Layout& at_;
  Memory& memory_;
};

}  // namespace

std::vector<Frame> python_frames(const PythonInterpreter& interpreter, Memory& memory, const Mapping& stack) {
  if (interpreter.minor_version < oldest_version ||
      interpreter.minor_version - oldest_version >= std::ssize(layouts))
    return {};
  Reader reader(interpreter, memory);
  const std::uint64_t thread = reader.thread_on(stack);
  return thread != 0 ? reader.frames_of(thread) : std::vector<Frame>();
}

}  // namespace mpimedic::diagnose
