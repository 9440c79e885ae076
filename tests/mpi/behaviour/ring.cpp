#include "mpi/behaviour/ring.hpp"

namespace mpimedic::test {
namespace {

Bytes message(int sender, std::size_t size, int serial) {
  return data_bytes(size, Random(serial).branch(sender).next());
}

}  // namespace

MPI_Request start_send(const void* data, int count, MPI_Datatype type, int tag, MPI_Comm comm) {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Isend(data, count, type, next_rank(), tag, comm, &request);
  return request;
}

MPI_Request start_receive(void* data, int count, MPI_Datatype type, int tag, MPI_Comm comm) {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Irecv(data, count, type, previous_rank(), tag, comm, &request);
  return request;
}

MPI_Status wait_for(MPI_Request request) {
  MPI_Status status{};
  MPI_Wait(&request, &status);
  return status;
}

bool was_cancelled(const MPI_Status& status) {
  int cancelled = 0;
  MPI_Test_cancelled(&status, &cancelled);
  return cancelled != 0;
}

void pass_on(Trial& trial, int send_count, MPI_Datatype send_type, int receive_count,
             MPI_Datatype receive_type) {
  MPI_Request send = start_send(trial.input(send_count, send_type), send_count, send_type);
  MPI_Status status{};
  MPI_Recv(trial.output(receive_count, receive_type), receive_count, receive_type, previous_rank(), 0,
           MPI_COMM_WORLD, &status);
  trial.note(status, receive_type);
  wait_for(send);
}

Bytes outgoing(std::size_t size, int serial) { return message(rank(), size, serial); }
Bytes incoming(std::size_t size, int serial) { return message(previous_rank(), size, serial); }

Exchange::Exchange(int size, int serial, Memory memory, int device)
    : size(size), serial(serial), out(memory, size, device), in(memory, size, device) {
  out.write(outgoing(size, serial));
  out.make_read_only();
}

MPI_Request Exchange::start_send(MPI_Comm comm) const {
  return test::start_send(out.data(), size, MPI_BYTE, serial, comm);
}

MPI_Request Exchange::start_receive(MPI_Comm comm) const {
  return test::start_receive(in.data(), size, MPI_BYTE, serial, comm);
}

int Exchange::run(MPI_Comm comm) const {
  return MPI_Sendrecv(out.data(), size, MPI_BYTE, next_rank(), serial, in.data(), size, MPI_BYTE,
                      previous_rank(), serial, comm, MPI_STATUS_IGNORE);
}

testing::AssertionResult Exchange::arrived() const { return holds(in, incoming(size, serial)); }

}  // namespace mpimedic::test
