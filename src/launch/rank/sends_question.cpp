#include "launch/rank/sends_question.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <fstream>

#include "launch/system/text.hpp"
#include "record/sends_question.hpp"

namespace mpimedic::launch {

void pass_on_sends_question(const Question& question) {
  using record::SendsQuestion;
  if (question.text.substr(0, question.text.find(' ')) != SendsQuestion::event_name) return;
  const auto sends = record::read_fields<SendsQuestion>(question.text);
  for (const KeptProcess& process : question.processes) {
    std::error_code has_ended;
    for (const auto& task :
         std::filesystem::directory_iterator(fmt::format("/proc/{}/task", process.pid), has_ended)) {
      std::string name;
      std::getline(std::ifstream(task.path() / "comm"), name);
      const std::optional<int> thread = parse_number<int>(task.path().filename().string());
      if (thread && thread != process.pid && name == record::watchdog_thread_name)
        sends.leave_with(process.pid, *thread);
    }
  }
}

}  // namespace mpimedic::launch
