// Reading the environment and small files.
#pragma once

#include <string>
#include <string_view>

#include "record/text.hpp"

namespace mpimedic::guard::start {

// Empty if unset.
std::string_view text_of(const char* variable);

// The number with which the text, or the variable's value, starts.
int number_in(std::string_view text, int otherwise);
int number_of(const char* variable, int otherwise);

// Both are empty on failure.
std::string contents_of(const std::string& file);
std::string link_target(const std::string& link);

using record::contains;
using record::file_name;

}  // namespace mpimedic::guard::start
