// Facts for the setups that cannot be had here.
#pragma once

#include "check/checkup.hpp"
#include "record/probe_protocol.hpp"

namespace mpimedic::check::test {

using record::Memory;
using record::Operation;

inline Cell cell_of(Operation operation, Memory memory = Memory::device,
                    std::size_t bytes = record::small_bytes) {
  return {record::Scope::same_node, memory, bytes, operation};
}

// Two healthy ranks on one node. `fields` are added to each place, as in a message.
inline Checkup two_ranks(const std::string& mpi, const std::string& fields = "") {
  Checkup checkup;
  checkup.setup.mpi = mpi;
  checkup.mpi_name = "the MPI";
  for (const int rank : {0, 1})
    checkup.survey.places[rank] =
        record::read_fields<Place>("host=a cpus=11 library=/lib/libmpi.so " + fields);
  checkup.survey.nodes = {{"a", {0, 1}}};
  checkup.native.world_size = 2;
  return checkup;
}

}  // namespace mpimedic::check::test
