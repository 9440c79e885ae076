#include "guard/process/settings.hpp"

#include <cstdlib>

#include "guard/process/output.hpp"
#include "record/format.hpp"

namespace mpimedic::guard {
namespace {

const char* value_of(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr && *value != '\0' ? value : nullptr;
}

// The command refuses a bad value before the job starts. Here the job is running, and every default is safe.
template <class Value>
void read_setting(Value& setting, const char* variable, std::optional<Value> (*parse)(std::string_view),
                  const char* valid) {
  const char* text = value_of(variable);
  if (text == nullptr) return;
  if (const std::optional<Value> value = parse(text)) {
    setting = *value;
  } else {
    write_note(Line("%s=%s is ignored: it must be %s", variable, text, valid));
  }
}

Settings read_settings() {
  Settings result;
  for (const char* variable : {record::variable::site_gpu_mode, record::variable::gpu_mode})
    read_setting(result.mode, variable, record::parse_gpu_mode, "auto, stage, native or strict");
  read_setting(result.pinned_limit, record::variable::pinned_limit, record::parse_size,
               "a size such as 512M");
  read_setting(result.direct, record::variable::direct, record::parse_switch, "0 or 1");
  read_setting(result.direct_from, record::variable::direct_from, record::parse_size, "a size such as 32K");
  read_setting(result.shared_gpu_ipc_from, record::variable::shared_gpu_ipc_from, record::parse_size,
               "a size such as 4M");
  read_setting(result.wait_for_gpu, record::variable::wait_for_gpu, record::parse_switch, "0 or 1");
  read_setting(result.no_window_locks, record::variable::no_window_locks, record::parse_switch, "0 or 1");
  read_setting(result.quiet, record::variable::quiet, record::parse_switch, "0 or 1");
  read_setting(result.hang_after_ms, record::variable::hang_after, record::parse_seconds,
               "a positive number of seconds");
  read_setting(result.kill_on_hang, record::variable::kill_on_hang, record::parse_switch, "0 or 1");
  read_setting(result.verify, record::variable::verify, record::parse_switch, "0 or 1");
  read_setting(result.fix, record::variable::fix, record::parse_switch, "0 or 1");
  read_setting(result.no_start_checks, record::variable::no_start_checks, record::parse_switch, "0 or 1");
  result.call_sites = value_of(record::variable::call_sites) != nullptr;
  result.tell_setup = value_of(record::variable::tell_setup) != nullptr;
  result.under_run = value_of(record::variable::run_id) != nullptr;
  result.by_site = value_of(record::variable::site_gpu_mode) != nullptr;
  return result;
}

}  // namespace

const Settings& settings() {
  static const Settings values = read_settings();
  return values;
}

}  // namespace mpimedic::guard
