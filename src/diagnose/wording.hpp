// Numbers in words.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace mpimedic::diagnose {

// "1 rank", "3 ranks"
std::string counted(std::uint64_t count, std::string_view noun);

// "SIGSEGV", or "signal 42"
std::string signal_name(int signal);

}  // namespace mpimedic::diagnose
