// One function for each of our parsers. It takes any bytes, and aborts if a property does not hold.
#pragma once

#include <string_view>

namespace mpimedic::fuzz {

using Target = void (*)(std::string_view bytes);

// The names are those of the files in seeds/. Aborts on another.
Target target_named(std::string_view name);

}  // namespace mpimedic::fuzz
