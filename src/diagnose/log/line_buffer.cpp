#include "diagnose/log/line_buffer.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "diagnose/ascii.hpp"

namespace mpimedic::diagnose::logs {
namespace {

constexpr std::size_t overlap = 256;

static_assert(std::endian::native == std::endian::little);

// The lowest bit that is set lies in the first byte that is a control character or ends a no-break space.
std::uint64_t special_bytes(std::uint64_t word) {
  constexpr std::uint64_t each = 0x0101010101010101;
  const std::uint64_t other = word ^ (each * 0xA0);
  return (((word - each * 0x20) & ~word) | ((other - each) & ~other)) & (each * 0x80);
}

}  // namespace

void LineBuffer::append(std::string_view bytes) {
  // Splitting adds less than an eighth and one overlap. The rest is padding for reads of whole vectors.
  const std::size_t room = size_ + bytes.size() + bytes.size() / 8 + 2 * overlap;
  if (text_.size() < room) text_.resize(room);
  while (!bytes.empty()) {
    if (state_ == State::text) copy_plain(bytes);
    if (bytes.empty()) break;
    add(bytes.front());
    bytes.remove_prefix(1);
  }
}

inline void LineBuffer::copy_plain(std::string_view& bytes) {
  const std::size_t most = std::min(bytes.size(), line_begin_ + longest_line - size_);
  const char* from = bytes.data();
  char* to = &text_[size_];
  std::size_t done = 0;
  for (std::uint64_t word = 0; done + sizeof word <= most; done += sizeof word) {
    std::memcpy(&word, from + done, sizeof word);
    std::memcpy(to + done, &word, sizeof word);
    if (const std::uint64_t special = special_bytes(word)) {
      done += static_cast<std::size_t>(std::countr_zero(special)) / 8;
      break;
    }
  }
  size_ += done;
  bytes.remove_prefix(done);
}

inline void LineBuffer::add(char c) {
  if (c == '\n' || c == '\r') {
    end_line();
    ++(c == '\n' ? newlines_ : returns_);
    state_ = State::text;
  } else if (c == '\x1b') {
    state_ = State::escape;
  } else if (c == '\0' || (state_ != State::text && continues_escape(c))) {
    return;
  } else if (c == '\xa0' && size_ > line_begin_ && text_[size_ - 1] == '\xc2') {
    text_[size_ - 1] = ' ';
  } else if (static_cast<unsigned char>(c) >= ' ' || c == '\t') {
    if (size_ - line_begin_ == longest_line) split_line();
    text_[size_++] = c;
  }
}

inline bool LineBuffer::continues_escape(char c) {
  const State state = state_;
  state_ = State::text;
  if (state == State::escape) {
    if (c == '[') state_ = State::control_sequence;
    if (c == ']') state_ = State::command;
    if (c == '(' || c == ')') state_ = State::character_set;
    // After a stray escape byte, text goes on.
    return state_ != State::text || holds("78=>\\", {&c, 1});
  }
  if (state == State::control_sequence ? c >= '0' && c <= '?' : state == State::command && c != '\a') {
    state_ = state;
  }
  return true;
}

void LineBuffer::end_line() {
  if (size_ == line_begin_) return;
  std::string_view line(&text_[line_begin_], size_ - line_begin_);
  if (static_cast<unsigned char>(line.front()) >= 0xEF) {
    for (const std::string_view mark : {"\xef\xbb\xbf", "\xff\xfe", "\xfe\xff"}) take(line, mark);
  }
  // As in editors, a lone carriage return starts a numbered line only where newlines are not in use.
  lines_.push_back({size_ - line.size(), size_, (newlines_ > 0 ? newlines_ : returns_) + 1});
  text_[size_++] = '\n';
  line_begin_ = size_;
}

void LineBuffer::split_line() {
  end_line();
  std::memcpy(&text_[size_], &text_[size_ - 1 - overlap], overlap);
  size_ += overlap;
}

void LineBuffer::drop(std::size_t count) {
  if (count == 0) return;
  const std::size_t bytes = lines_[count - 1].end + 1;
  lines_.erase(lines_.begin(), lines_.begin() + static_cast<std::ptrdiff_t>(count));
  for (Line& line : lines_) line = {line.begin - bytes, line.end - bytes, line.number};
  std::memmove(text_.data(), text_.data() + bytes, size_ - bytes);
  size_ -= bytes;
  line_begin_ -= bytes;
}

}  // namespace mpimedic::diagnose::logs
