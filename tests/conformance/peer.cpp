#include "peer.hpp"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <stdexcept>
#include <string>
#include <utility>

namespace conformance {

int Peer::serve() {
  CUcontext context = nullptr;
  Reply reply{};
  must(cuInit(0));
  must(cuDevicePrimaryCtxRetain(&context, 0));
  must(cuCtxSetCurrent(context));
  must(cuDeviceGetUuid_v2(&reply.uuid, 0));
  for (Order order{}; recv(STDIN_FILENO, &order, sizeof order, 0) > 0;) {
    const Bytes bytes = pattern(order.filled, order.seed);
    switch (order.what) {
      case Order::share:
        must(cuMemAlloc_v2(&reply.address, order.size));
        if (!bytes.empty()) upload(reply.address, bytes);
        must(cuIpcGetMemHandle(&reply.handle, reply.address));
        break;
      case Order::fill: upload(reply.address, bytes); break;
      case Order::compare: reply.holds = download(reply.address, order.size) == bytes; break;
      case Order::free: must(cuMemFree_v2(reply.address)); break;
    }
    send(STDIN_FILENO, &reply, sizeof reply, MSG_NOSIGNAL);
  }
  return 0;
}

Peer::Peer() {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
    throw std::runtime_error("no socket pair");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
  std::string program = "/proc/self/exe";
  std::string argument(kArgument);
  char* arguments[] = {program.data(), argument.data(), nullptr};
  const int failure = posix_spawn(&process_, program.c_str(), &actions, nullptr, arguments, environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  channel_ = ends[0];
  if (failure != 0) throw std::runtime_error("the second process did not start");
}

void Peer::kill() {
  if (process_ == 0) return;
  ::kill(process_, SIGKILL);
  waitpid(std::exchange(process_, 0), nullptr, 0);
  close(channel_);
}

Peer::Reply Peer::ask(const Order& order) const {
  Reply reply{};
  send(channel_, &order, sizeof order, MSG_NOSIGNAL);
  if (recv(channel_, &reply, sizeof reply, 0) <= 0) throw std::runtime_error("the second process has failed");
  return reply;
}

CUdeviceptr open_handle(const CUipcMemHandle& handle) {
  CUdeviceptr address = 0;
  must(cuIpcOpenMemHandle_v2(&address, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
  return address;
}

}  // namespace conformance
