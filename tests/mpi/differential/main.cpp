// Runs random MPI programs, and writes all that each rank observes to DIRECTORY/RANK.txt.
//   differential DIRECTORY SEEDS STEPS FAMILY [--host]
// SEEDS and STEPS are each a number or a range such as 1-20. FAMILY is a name or `all`. Steps do not depend
// on one another, so a single one can be run again.
#include <mpi.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>
#include <vector>

#include "mpi/differential/step.hpp"
#include "mpi/support/driver.hpp"

namespace mpimedic::test {
namespace {

struct NumberRange {
  explicit NumberRange(const std::string& text)
      : first(std::stoi(text)), last(std::stoi(text.substr(text.find('-') + 1))) {}

  int first;
  int last;
};

// Each name as often as its family's weight.
std::vector<std::string> family_lots(const std::string& wanted) {
  std::vector<std::string> lots;
  for (const auto& [name, family] : Family::all()) {
    if (wanted == "all" || wanted == name) lots.insert(lots.end(), family->weight, name);
  }
  if (lots.empty()) abort_job("there is no family " + wanted);
  return lots;
}

// MPI's own message would not name the step.
void fail_on_error(MPI_Comm* /*comm*/, int* code, ...) {
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(*code, text.data(), &length);
  abort_job(text.data());
}

void name_the_step_on_errors() {
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_Comm_create_errhandler(fail_on_error, &handler);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
  MPI_Errhandler_free(&handler);
}

void run_step(Step& step, const std::string& family, std::ostream& transcript) {
  step.describe(family);
  Family::all().at(family)->run(step);
  const std::string fault = step.trial.finish();
  if (!fault.empty()) abort_job(fault);

  transcript << step.title() << '\n';
  for (const Trial::Observation& seen : step.trial.observations()) {
    transcript << "  " << seen.text;
    if (!seen.image.empty())
      transcript << ": " << seen.image.size() << " bytes, hash " << hash_of(seen.image);
    transcript << '\n';
  }
  transcript.flush();
}

void run_programs(const std::string& directory, NumberRange seeds, NumberRange steps,
                  const std::string& family) {
  const std::vector<std::string> lots = family_lots(family);
  std::ofstream transcript(directory + "/" + std::to_string(rank()) + ".txt");
  for (int seed = seeds.first; seed <= seeds.last; ++seed) {
    for (int number = steps.first; number <= steps.last; ++number) {
      Step step(seed, number);
      run_step(step, step.shared.pick(lots), transcript);
    }
  }
  if (!transcript.flush()) abort_job("cannot write the transcript in " + directory);
}

}  // namespace
}  // namespace mpimedic::test

int main(int argc, char** argv) {
  using namespace mpimedic::test;
  const bool on_host = argc == 6 && std::string(argv[5]) == "--host";
  if (argc != 5 && !on_host) {
    std::fputs("usage: differential DIRECTORY SEEDS STEPS FAMILY [--host]\n", stderr);
    return 2;
  }
  // The behaviour tests start the GPU after MPI, so this program does it before.
  catch_crashes();
  on_host ? driver::do_without_gpu() : driver::start();
  MPI_Init(&argc, &argv);
  // Under a user's error handler, most MPIs' messages would not go direct.
  const char* direct = std::getenv("MPIMEDIC_DIRECT");
  if (on_host || (direct != nullptr && std::string(direct) == "0")) name_the_step_on_errors();
  if (const char* nth = std::getenv("MPIMEDIC_TEST_DIE_AT_WRITE"); nth != nullptr && rank() == 0)
    WriteLog::at_write(std::stoi(nth), [] { std::raise(SIGKILL); });
  run_programs(argv[1], NumberRange(argv[2]), NumberRange(argv[3]), argv[4]);
  watch("MPI_Finalize");
  MPI_Finalize();
}
