// The test program once more, in a process of its own.
#pragma once

#include <sys/socket.h>
#include <sys/types.h>
#include <unistd.h>

#include <functional>
#include <stdexcept>
#include <string_view>

namespace conformance {

// For `main`.
void start_death_tests_afresh();

// Runs `body` in a new process that has not loaded a driver yet; its standard error must match `pattern`.
void in_fresh_process(const std::function<void()>& body, const char* pattern = "");

// One that answers orders until it is killed.
class SecondProcess {
 public:
  // Its `main` gets this argument, and must call `answer_orders`.
  static constexpr std::string_view kArgument = "--peer";

  SecondProcess();
  SecondProcess(const SecondProcess&) = delete;
  SecondProcess& operator=(const SecondProcess&) = delete;
  ~SecondProcess() { kill(); }

  pid_t id() const { return process_; }
  void kill();

 protected:
  template <class Order, class Answer>
  static int answer_orders(const Answer& answer) {
    for (Order order{}; recv(STDIN_FILENO, &order, sizeof order, 0) > 0;) {
      const auto reply = answer(order);
      send(STDIN_FILENO, &reply, sizeof reply, MSG_NOSIGNAL);
    }
    return 0;
  }

  template <class Reply, class Order>
  Reply reply_to(const Order& order) const {
    Reply reply{};
    send(channel_, &order, sizeof order, MSG_NOSIGNAL);
    if (recv(channel_, &reply, sizeof reply, 0) <= 0)
      throw std::runtime_error("the second process has failed");
    return reply;
  }

 private:
  pid_t process_ = 0;
  int channel_ = -1;
};

}  // namespace conformance
