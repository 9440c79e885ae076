// Names the cause of a job's failure from its output, in one pass and in bounded memory.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "diagnose/finding.hpp"
#include "diagnose/rules/rules.hpp"

namespace mpimedic::diagnose {

// Valid during the call that receives it.
struct LogLine {
  std::string_view file;
  std::uint64_t number = 0;
  std::string_view text;     // without escape codes, control characters and the line's end
  std::string_view message;  // the same without prefixes
  int rank = -1;             // from the prefixes
};

struct AnalysisOptions {
  Setup setup{};        // what the caller knows, which goes before what the log suggests
  bool failed = false;  // the caller knows that the job failed
  std::function<void(const LogLine&)> on_own_line{};  // receives each line that holds "mpimedic"
};

struct Diagnosis {
  std::vector<Finding> findings;  // best first
  Setup setup;
  bool failed = false;             // the job failed, whether or not a cause was found
  std::vector<Harmless> harmless;  // the first finding has them too
  std::uint64_t lines = 0;
  std::optional<FirstError> first_error;  // only where there is no finding
};

// All files are taken as the output of one job.
class LogAnalysis {
 public:
  explicit LogAnalysis(const Rules& rules, AnalysisOptions options = {});
  LogAnalysis(const LogAnalysis&) = delete;
  LogAnalysis& operator=(const LogAnalysis&) = delete;
  ~LogAnalysis();

  void begin_file(std::string name);
  // The pieces may be of any size, and end anywhere.
  void feed(std::string_view bytes);
  Diagnosis finish();

 private:
  class Reader;
  std::unique_ptr<Reader> reader_;
};

}  // namespace mpimedic::diagnose
