// One of the structs of record/probe_protocol.hpp on its way: "KIND KEY=VALUE ...", as a line or as
// arguments.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "record/codec.hpp"

namespace mpimedic::record {

class Message {
 public:
  template <HasFields Event>
  Message(const Event& event) : line_(Event::event_name) {
    write_fields(line_, event);
  }
  explicit Message(std::string_view line) : line_(line) {}
  explicit Message(const std::vector<std::string>& words) {
    for (const std::string& word : words) line_.append(line_.empty() ? "" : " ").append(word);
  }

  const std::string& line() const { return line_; }
  std::vector<std::string> words() const {
    const std::vector<std::string_view> words = split(line_, " ");
    return {words.begin(), words.end()};
  }

  template <class Event>
  bool is() const {
    return std::string_view(line_).substr(0, line_.find(' ')) == Event::event_name;
  }

  template <class Event>
  std::optional<Event> as() const {
    if (!is<Event>()) return std::nullopt;
    return read_fields<Event>(std::string_view(line_).substr(Event::event_name.size()));
  }

 private:
  std::string line_;
};

}  // namespace mpimedic::record
