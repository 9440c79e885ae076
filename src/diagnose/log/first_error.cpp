#include "diagnose/log/first_error.hpp"

#include "diagnose/ascii.hpp"
#include "diagnose/printable.hpp"
#include "diagnose/rules/pattern.hpp"
#include "record/failure_words.hpp"

namespace mpimedic::diagnose::logs {
namespace {

constexpr std::uint64_t lines_before_failure = 40;
constexpr std::size_t longest_error = 300;

std::string layer_of(std::string_view lower) {
  struct Layer {
    const char* name;
    Pattern pattern;
  };
  // The lowest come first, since a message may name the layers that it has passed through.
  static const std::array layers{
      Layer{"UCX", Pattern(R"(\bucx +(error|warn|fatal)|\buc[pts]_\w+)")},
      Layer{"libfabric", Pattern(R"(libfabric|\bofi\b|\bfi_\w+)")},
      Layer{"NCCL", Pattern(R"(\b[nr]ccl)")},
      Layer{"the GPU's runtime", Pattern(R"(\b(cuda|hip|hsa)[ _]?(error|status)|\bze_result)")},
      Layer{"PMIx", Pattern(R"(\bpmix)")},
      Layer{"Slurm", Pattern(R"(\b(slurmstepd|srun|sbatch|salloc)\b)")},
      Layer{"PBS", Pattern(R"(\bpbs(_\w+)?:)")},
      Layer{"LSF", Pattern(R"(\b(lsf|jsrun|jsm)\b)")},
      Layer{"Flux", Pattern(R"(\bflux-(job|shell))")},
      Layer{"Hydra, the launcher", Pattern(R"(\bhyd[a-z]*_|\[(proxy:|mpiexec@))")},
      Layer{"Open MPI", Pattern(R"(open mpi|\b(ompi|opal|orte|prte|mca)_\w+|\b(prterun|orterun))")},
      Layer{"MPI", Pattern(R"(\bp?mpi[a-z]{0,3}_\w+|\bmpich\b|\bmpirun\b)")},
      Layer{"ssh", Pattern(R"(\bssh\w*:)")},
      Layer{"the dynamic loader", Pattern(R"(\bld\.so\b|shared object)")},
      Layer{"the shell", Pattern(R"(: line \d+: )")}};
  const auto* found =
      std::ranges::find_if(layers, [lower](const Layer& layer) { return layer.pattern.found_in(lower); });
  return found != layers.end() ? found->name : "";
}

std::string node_of(std::string_view lower) {
  static const Patterns ways{
      Pattern(R"(\[(?P<node>[a-z][\w.-]*):\d+[\]: ])"), Pattern(R"(@(?P<node>[a-z][\w.-]*)\])"),
      Pattern(R"(error: (?P<node>[\w.-]+): tasks? \d)"), Pattern(R"(\b(on node|host:) (?P<node>[\w-]+))")};
  for (const Pattern& way : ways) {
    if (std::optional<Pattern::Match> match = way.find(lower)) return match->captures["node"];
  }
  return {};
}

}  // namespace

std::vector<std::string_view> error_words() {
  return {"error",      "fatal",  "cannot",           "can not",   "can't",     "could",
          "unable",     "fail",   "invalid",          "abort",     "exception", "traceback",
          "panicked",   "severe", "no such",          "not found", "not exist", "out of memory",
          "not enough", "denied", "terminate called", "killed",    "signal"};
}

bool reads_like_error(std::string_view message) {
  // Python names its exception after this, and in one word.
  if (message.starts_with("Traceback (most")) return false;
  const std::string_view first_word = message.substr(0, message.find(": "));
  return record::tells_of_failure(message) || (!holds(first_word, " ") && first_word.ends_with("Error")) ||
         record::has_phrase(
             message, {"aborted", "killed", "caught signal", "received signal", "on signal", "by signal"});
}

void ErrorTrail::add(const SeenLine& line) {
  if (is_closed_) return;
  while (!lines_.empty() && !lines_.front().quote.position.within(lines_before_failure, line.position))
    lines_.pop_front();
  if (lines_.size() <= lines_before_failure)
    lines_.push_back(
        {{line.position, std::string(trimmed(line.text).substr(0, 2 * longest_error))}, line.ranks.first});
}

void ErrorTrail::add_failure(const SeenLine& line) {
  add(line);
  is_closed_ = true;
}

std::optional<FirstError> ErrorTrail::first(const std::vector<std::string>& files) const {
  if (lines_.empty()) return std::nullopt;
  const auto& [quote, rank] = lines_.front();
  const std::string lower = lower_case(quote.text);
  return FirstError{{files[quote.position.file], quote.position.line, printable(quote.text, longest_error)},
                    layer_of(lower),
                    rank,
                    node_of(lower)};
}

}  // namespace mpimedic::diagnose::logs
