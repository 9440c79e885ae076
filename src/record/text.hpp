// Text helpers for the parts that have glibc alone.
#pragma once

#include <string_view>

namespace mpimedic::record {

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

inline std::string_view file_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

}  // namespace mpimedic::record
