// Files of this folder that the build puts into the program.
#pragma once

#include <string_view>

namespace mpimedic::suite::embedded {

extern const std::string_view switches;    // modes/switches.toml
extern const std::string_view wrap_tests;  // ctest/WrapTests.cmake
extern const std::string_view page_style;  // write/page.css

}  // namespace mpimedic::suite::embedded
