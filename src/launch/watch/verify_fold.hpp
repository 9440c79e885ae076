// Folds what --verify has found in one launch, and compares its ranks' collective calls.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "diagnose/finding.hpp"
#include "diagnose/hang/position_text.hpp"
#include "launch/process/rank_record.hpp"

namespace mpimedic::launch {

class VerifyFold {
 public:
  void add(const RankRecord& record);

  std::vector<diagnose::Finding> findings(const diagnose::SiteLookup& look_up) const;

 private:
  struct Side {
    int rank = -1;
    std::string call;  // an item of a list of event::Agreement
    std::string site;
  };
  struct Disagreement {
    std::uint64_t number = 0;
    Side one, other;
  };
  // A call that some members have told of, but not all.
  struct OpenCall {
    Side first;
    std::string expected;
    diagnose::RankSet told;
  };
  struct Communicator {
    int size = 0;
    std::map<std::uint64_t, OpenCall> open;
    std::optional<Disagreement> first;
    // From this call on, members that agree well enough may still expect different calls.
    std::uint64_t inexact_from = UINT64_MAX;
    std::map<int, event::CollectivesDone> done;

    std::optional<Disagreement> earliest() const;
  };

  void add_collective(int rank, const event::Collective& collective);
  void add_done(int rank, const event::CollectivesDone& done);

  std::vector<diagnose::Finding> misuses_;
  std::map<std::uint64_t, Communicator> communicators_;
};

}  // namespace mpimedic::launch
