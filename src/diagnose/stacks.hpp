// Where the ranks of a job stand in its program, and which of them is at fault.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "diagnose/frame.hpp"
#include "diagnose/rank_set.hpp"

namespace mpimedic::diagnose {

struct Stack {
  RankSet ranks;
  std::vector<Frame> frames;  // innermost first
};

struct Suspect {
  int rank = 0;
  std::string host{};
  int pid = 0;
  std::string state{};  // "computing", "blocked on a lock"
  std::string place{};  // in the program's own code; empty if unknown
};

// Gathers the ranks whose frames have the same functions, files and lines.
class StackMerger {
 public:
  // A rank without frames is left out.
  void add(int rank, const std::vector<Frame>& frames);
  // Those of the suspects first, and then the loneliest, since that is where the trouble usually is.
  std::vector<Stack> take(std::span<const Suspect> suspects = {});

 private:
  std::map<std::string, Stack> by_frames_;
};

// "MPI_Barrier <- solver.c:42 (exchange) <- solver.c:90 (main)", cut short where it would not fit.
std::string stack_text(std::span<const Frame> frames);

// A screenful at most, for any number of stacks.
std::vector<std::string> stack_lines(std::span<const Stack> stacks);
std::vector<std::string> suspect_lines(std::span<const Suspect> suspects);

}  // namespace mpimedic::diagnose
