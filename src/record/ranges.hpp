// Lists of numbers such as "0-3,8", as ranks and CPUs are written.
#pragma once

#include <string_view>

#include "record/codec.hpp"
#include "record/text.hpp"

namespace mpimedic::record {

// Gives `visit` the first and the last number of each range. What is malformed is left out.
template <class Visit>
void for_each_range(std::string_view text, const Visit& visit) {
  for_each_piece(text, ",", [&](std::string_view range) {
    int first = 0, last = 0;
    if (read_value(range.substr(0, range.find('-')), first) &&
        read_value(range.substr(range.rfind('-') + 1), last) && first <= last)
      visit(first, last);
  });
}

}  // namespace mpimedic::record
