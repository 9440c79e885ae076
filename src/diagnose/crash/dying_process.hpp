// The command's side of record/incident.hpp.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "record/incident.hpp"

namespace mpimedic::diagnose {

class DyingProcess {
 public:
  // Throws if the socket does not deliver an incident.
  explicit DyingProcess(int socket);

  const record::Incident& incident() const { return incident_; }

  // Fewer bytes where the memory ends.
  std::vector<std::uint8_t> read(std::uint64_t address, std::size_t size);

  // Ask this last: the process may never answer again.
  std::string memory_kind(std::uint64_t address);
  bool is_stuck() const { return stuck_; }

 private:
  std::vector<std::uint8_t> ask(record::Question question);

  int socket_;
  record::Incident incident_;
  std::map<std::uint64_t, std::vector<std::uint8_t>> pages_;
  bool stuck_ = false;
};

}  // namespace mpimedic::diagnose
