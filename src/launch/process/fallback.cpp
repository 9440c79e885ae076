#include "launch/process/fallback.hpp"

#include <fmt/core.h>

#include "launch/process/record_filter.hpp"
#include "record/keeper_socket.hpp"

namespace mpimedic::launch {

Uplink::Fallback fallback_to(std::function<void(std::string line)> write) {
  if (record::standard_error_leads_to_run()) {
    return [write = std::move(write), start = record_start(environment_value(record::variable::run_id))](
               std::string_view body, const std::optional<CopyMark>& mark) {
      write(fmt::format("{}{}{}\n", start, mark ? mark->text() : "", body));
    };
  }
  return [write = std::move(write)](std::string_view body, const std::optional<CopyMark>& /*mark*/) {
    const std::optional<RankRecord> record = parse_record(body);
    if (const auto line = record::line_for_people(record ? record->rank : -1, body))
      write(std::string(line->view()));
  };
}

}  // namespace mpimedic::launch
