// The two flags that decide whether IBM Spectrum MPI reads GPU memory. They exclude each other.
#pragma once

#include <cstdint>
#include <string>

#include "launch/line/grammar.hpp"
#include "launch/system/posix.hpp"
#include "record/settings.hpp"

namespace mpimedic::launch {

enum class SpectrumFlag : std::uint8_t {
  none,
  gpu,                // it takes GPU buffers
  disable_gpu_hooks,  // without its CUDA hooks, which break a program that uses CUDA before MPI_Init
};

// The command with that flag and without the other, inside the user's own -M where there is one. Unchanged
// for `none`, for another MPI's launcher, and where -M switches Spectrum off.
Command with_spectrum_flags(const Command& command, const Grammar& grammar, SpectrumFlag wanted);

struct SpectrumChoice {
  SpectrumFlag flag = SpectrumFlag::none;
  std::string note{};  // if it takes the place of the user's own
};

// By mode and rank count; an unknown count is several. The user's own flag stays unless it defeats the mode.
SpectrumChoice choose_spectrum_flag(const Command& command, const Grammar& grammar, record::GpuMode mode,
                                    bool allow_gpu);

}  // namespace mpimedic::launch
