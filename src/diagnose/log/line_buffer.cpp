#include "diagnose/log/line_buffer.hpp"

#include "diagnose/ascii.hpp"

namespace mpimedic::diagnose::logs {
namespace {

constexpr std::size_t overlap = 256;

// 0xA0 is the second byte of a no-break space.
constexpr CharacterSet is_plain([](char c) { return static_cast<unsigned char>(c) >= ' ' && c != '\xa0'; });

}  // namespace

void LineBuffer::append(std::string_view bytes) {
  while (!bytes.empty()) {
    if (state_ == State::text) {
      std::string_view room = bytes.substr(0, line_begin_ + longest_line - text_.size());
      const std::string_view plain = take_while(room, is_plain);
      text_ += plain;
      bytes.remove_prefix(plain.size());
      if (bytes.empty()) break;
    }
    add(bytes.front());
    bytes.remove_prefix(1);
  }
}

void LineBuffer::add(char c) {
  if (c == '\n' || c == '\r') {
    end_line();
    ++(c == '\n' ? newlines_ : returns_);
    state_ = State::text;
  } else if (c == '\x1b') {
    state_ = State::escape;
  } else if (c == '\0' || (state_ != State::text && continues_escape(c))) {
    return;
  } else if (c == '\xa0' && text_.size() > line_begin_ && text_.back() == '\xc2') {
    text_.back() = ' ';
  } else if (static_cast<unsigned char>(c) >= ' ' || c == '\t') {
    if (text_.size() - line_begin_ == longest_line) split_line();
    text_ += c;
  }
}

bool LineBuffer::continues_escape(char c) {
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
  std::string_view line = std::string_view(text_).substr(line_begin_);
  if (line.empty()) return;
  for (const std::string_view mark : {"\xef\xbb\xbf", "\xff\xfe", "\xfe\xff"}) take(line, mark);
  // As in editors, a lone carriage return starts a numbered line only where newlines are not in use.
  lines_.push_back({text_.size() - line.size(), text_.size(), (newlines_ > 0 ? newlines_ : returns_) + 1});
  line_begin_ = text_.size();
}

void LineBuffer::split_line() {
  end_line();
  text_ += text_.substr(text_.size() - overlap);
}

void LineBuffer::drop(std::size_t count) {
  if (count == 0) return;
  const std::size_t bytes = lines_[count - 1].end;
  lines_.erase(lines_.begin(), lines_.begin() + static_cast<std::ptrdiff_t>(count));
  for (Line& line : lines_) line = {line.begin - bytes, line.end - bytes, line.number};
  text_.erase(0, bytes);
  line_begin_ -= bytes;
}

}  // namespace mpimedic::diagnose::logs
