// The command's side of record/incident.hpp.
#pragma once

#include <cstdint>
#include <string>

#include "diagnose/stack/memory.hpp"
#include "record/incident.hpp"

namespace mpimedic::diagnose {

class DyingProcess final : public Memory {
 public:
  // Throws if the socket does not deliver an incident.
  explicit DyingProcess(int socket);

  const record::Incident& incident() const { return incident_; }

  // Ask this last: the process may never answer again.
  std::string memory_kind(std::uint64_t address);
  bool is_stuck() const { return stuck_; }

 private:
  Bytes read_page(std::uint64_t start) override { return ask({record::Question::Kind::page, start}); }
  Bytes ask(record::Question question);

  int socket_;
  record::Incident incident_;
  bool stuck_ = false;
};

}  // namespace mpimedic::diagnose
