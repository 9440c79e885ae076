// Reads the frames of CPython 3.8 to 3.14 from a process's memory, without running any of its code.
#pragma once

#include <cstdint>
#include <vector>

#include "diagnose/frame.hpp"
#include "diagnose/stack/memory.hpp"

namespace mpimedic::diagnose {

struct PythonInterpreter {
  int minor_version = 0;
  std::uint64_t runtime = 0;    // the address of _PyRuntime
  std::uint64_t code_type = 0;  // and of PyCode_Type
};

// Of the thread whose stack is that mapping, innermost first. A frame's `stack_pointer` is the address of
// Python's own record of it. There are none for another version, or a build with another layout.
std::vector<Frame> python_frames(const PythonInterpreter& interpreter, Memory& memory, const Mapping& stack);

}  // namespace mpimedic::diagnose
