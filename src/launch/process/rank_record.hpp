// One line of record/format.hpp, taken apart.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "record/events.hpp"

namespace mpimedic::launch {

namespace event = record::event;

// A view into the line that it was parsed from, and so are the events that it gives.
struct RankRecord {
  std::string_view event;
  int rank = -1;
  std::uint64_t launch = 0;  // see record::LaunchId
  bool is_child = false;
  std::string_view words;  // KEY=VALUE ...
  std::string_view text;

  // Whether it is any of these.
  template <class... Events>
  bool is() const {
    return ((event == Events::event_name) || ...);
  }

  template <class Event>
  std::optional<Event> as() const {
    if (!is<Event>()) return std::nullopt;
    auto value = record::read_fields<Event>(words);
    if constexpr (requires { value.text; }) value.text = text;
    return value;
  }

  // What `parse_record` takes.
  std::string body() const;
};

// `body` is the line after the marker and the id, without its newline.
std::optional<RankRecord> parse_record(std::string_view body);

}  // namespace mpimedic::launch
