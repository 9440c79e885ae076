// What the user may have meant by an unknown word.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

namespace mpimedic::cli {

// The one of `known` that is a slip of the fingers away from `typed`, or that `typed` is a part of. Letter
// case, leading dashes and _ for - do not count. Nothing if none is close, or if two are equally close.
std::optional<std::string_view> meant_by(std::string_view typed, const std::vector<std::string_view>& known);

}  // namespace mpimedic::cli
