// From a thread's registers and its process's memory to frames with names.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "diagnose/frame.hpp"
#include "diagnose/rules/rules.hpp"
#include "diagnose/stack/memory.hpp"
#include "diagnose/stack/python.hpp"
#include "record/incident.hpp"

struct Dwfl;
struct Dwfl_Module;

namespace mpimedic::diagnose {

// What is known of the code in files. The ranks of a node share it, so that each address is looked up once.
struct Symbols {
  explicit Symbols(Rules all) : rules(std::move(all)) {}

  Rules rules;
  std::map<std::string, Owner, std::less<>> owners;
  std::map<std::pair<std::string, std::uint64_t>, std::vector<Frame>> functions;
};

// For one process.
class Unwinder {
 public:
  Unwinder(int process, Symbols& symbols);
  Unwinder(const Unwinder&) = delete;
  Unwinder& operator=(const Unwinder&) = delete;
  ~Unwinder();

  const std::vector<Mapping>& mappings() const { return mappings_; }
  const std::string& executable() const { return executable_; }

  // Innermost first, with Python's frames in place of its interpreter's. Without a count of registers, only
  // the stack pointer and the program counter are known. A smashed stack gives few frames, and no error.
  std::vector<Frame> frames(const record::Registers& registers, Memory& memory);
  // Only Python's, of the thread that has this address on its stack.
  std::vector<Frame> interpreted_frames(std::uint64_t on_stack, Memory& memory);

  // What the registers that calls preserve held in each frame of the last `frames`, by its stack pointer.
  const std::map<std::uint64_t, Bytes>& preserved_registers() const { return preserved_; }

 private:
  struct Walk;

  Owner owner_of(const std::string& object);
  // Gives whether the address is in some file.
  bool add_frames_at(std::uint64_t address, Frame frame, std::vector<Frame>& frames);
  void add_mpi_calls(std::vector<Frame>& frames, Memory& memory);
  void find_python(Memory& memory);

  int process_;
  Symbols& symbols_;
  std::string executable_;
  std::vector<Mapping> mappings_;
  bool has_mpi_library_ = false;
  std::optional<PythonInterpreter> python_;  // once it has been looked for
  std::string python_object_;
  std::map<std::uint64_t, Bytes> preserved_;
  std::unique_ptr<Walk> walk_;
  Dwfl* dwfl_ = nullptr;
};

}  // namespace mpimedic::diagnose
