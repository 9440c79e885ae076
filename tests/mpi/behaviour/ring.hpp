// Most tests pass messages round the ring of all ranks, so that every rank both sends and receives.
#pragma once

#include "mpi/support/harness.hpp"

namespace mpimedic::test {

// To the next rank, and from the previous one.
MPI_Request start_send(const void* data, int count, MPI_Datatype type, int tag = 0,
                       MPI_Comm comm = MPI_COMM_WORLD);
MPI_Request start_receive(void* data, int count, MPI_Datatype type, int tag = 0,
                          MPI_Comm comm = MPI_COMM_WORLD);
MPI_Status wait_for(MPI_Request request);
bool was_cancelled(const MPI_Status& status);

// Sends new data of one layout to the next rank, and receives the previous rank's in another.
void pass_on(Trial& trial, int send_count, MPI_Datatype send_type, int receive_count,
             MPI_Datatype receive_type);

// For tests that state what they expect. Each rank's message is different, and so is each `serial`.
Bytes outgoing(std::size_t size, int serial = 0);
Bytes incoming(std::size_t size, int serial = 0);

// The two buffers of one such message in each direction.
struct Exchange {
  explicit Exchange(int size, int serial = 0, Memory memory = Memory::device, int device = 0);

  MPI_Request start_send(MPI_Comm comm = MPI_COMM_WORLD) const;
  MPI_Request start_receive(MPI_Comm comm = MPI_COMM_WORLD) const;
  // Both at once, with MPI_Sendrecv.
  int run(MPI_Comm comm = MPI_COMM_WORLD) const;
  testing::AssertionResult arrived() const;

  int size;
  int serial;  // also the tag
  Buffer out;
  Buffer in;
};

}  // namespace mpimedic::test
