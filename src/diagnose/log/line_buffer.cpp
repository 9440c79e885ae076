#include "diagnose/log/line_buffer.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "diagnose/ascii.hpp"
#include "diagnose/log/byte_vector.hpp"

namespace mpimedic::diagnose::logs {
namespace {

constexpr std::size_t overlap = 256;

// Line ends, escape bytes, and the second byte of a no-break space.
Bytes special(Bytes bytes) {
  return equal(bytes, '\n') | equal(bytes, '\r') | equal(bytes, 0x1B) | equal(bytes, 0xA0);
}

// Of a whole colour code at the start, or 0. This is a short cut for the commonest escape code.
std::size_t colour_size(std::string_view bytes) {
  std::string_view rest = bytes;
  if (!take(rest, "\x1b[")) return 0;
  take_while(rest, [](char c) { return c >= '0' && c <= '?'; });
  return rest.starts_with('m') ? bytes.size() - rest.size() + 1 : 0;
}

// Copies the bytes that are flagged, without a branch. Returns the end of the copy.
char* copy_kept(const char* from, Bytes kept, char* to) {
  const auto steps = std::bit_cast<std::array<std::uint8_t, sizeof(Bytes)>>(kept & 1);
#pragma GCC unroll 16
  for (std::size_t i = 0; i < sizeof(Bytes); ++i) {
    *to = from[i];
    to += steps[i];
  }
  return to;
}

}  // namespace

[[gnu::flatten]] void LineBuffer::append(std::string_view bytes) {
  // Splitting adds less than an eighth and one overlap. The rest is padding for reads of whole vectors.
  const std::size_t room = size_ + bytes.size() + bytes.size() / 8 + 2 * overlap;
  if (text_.size() < room) text_.resize(room);
  while (!bytes.empty()) {
    if (state_ == State::text) copy_plain(bytes);
    if (bytes.empty()) break;
    if (const std::size_t size = colour_size(bytes); size > 0 && state_ == State::text) {
      bytes.remove_prefix(size);
      continue;
    }
    add(bytes.front());
    if (bytes.starts_with("\r\n")) {
      ++newlines_;
      bytes.remove_prefix(1);
    }
    bytes.remove_prefix(1);
  }
}

// Up to the next special byte.
inline void LineBuffer::copy_plain(std::string_view& bytes) {
  const std::size_t most = std::min(bytes.size(), line_begin_ + longest_line - size_);
  char* to = &text_[size_];
  std::size_t done = 0;
  while (done + sizeof(Bytes) <= most) {
    const char* const from = bytes.data() + done;
    const Bytes some = load(from);
    const Bytes control = within(some, 0, ' ' - 1) & ~equal(some, '\t');
    std::memcpy(to, &some, sizeof some);
    const Bytes stops = control | equal(some, 0xA0);
    if (!any(stops)) {
      to += sizeof some;
      done += sizeof some;
      continue;
    }
    const Bytes specials = special(some);
    const std::size_t size = first_of(specials);
    to = any(stops & ~specials) ? copy_kept(from, first_places(size) & ~control, to) : to + size;
    done += size;
    if (size < sizeof some) break;
  }
  size_ = static_cast<std::size_t>(to - text_.data());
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
