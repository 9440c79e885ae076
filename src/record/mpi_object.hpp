// The kinds of MPI object that a program makes, and must free.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace mpimedic::record {

enum class MpiObject : std::uint8_t { communicator, window, file, datatype, request };
inline constexpr std::array<std::string_view, 5> mpi_object_names{"communicator", "window", "file",
                                                                  "datatype", "request"};
constexpr const auto& names_of(MpiObject /*tag*/) { return mpi_object_names; }

}  // namespace mpimedic::record
