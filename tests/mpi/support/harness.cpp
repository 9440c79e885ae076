#include "mpi/support/harness.hpp"

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

namespace mpimedic::test {
namespace {

// Two kinds of memory that take turns.
struct Mix {
  enum Turns { by_rank, by_buffer };

  Memory even;
  Memory odd;
  Turns turns;

  Trial::Place operator()(int buffer) const {
    return {(turns == by_rank ? rank() : buffer) % 2 == 0 ? even : odd};
  }

  std::string description() const {
    return std::string("with ") + name_of(even) + " and " + name_of(odd) + " memory in turn by " +
           (turns == by_rank ? "rank" : "buffer");
  }
};

constexpr Mix all_on_host{Memory::host, Memory::host, Mix::by_rank};
constexpr std::array gpu_mixes{
    Mix{Memory::device, Memory::device, Mix::by_rank}, Mix{Memory::device, Memory::host, Mix::by_rank},
    Mix{Memory::host, Memory::pool, Mix::by_rank},     Mix{Memory::pool, Memory::pinned, Mix::by_buffer},
    Mix{Memory::host, Memory::device, Mix::by_buffer}, Mix{Memory::managed, Memory::managed, Mix::by_rank},
};

std::string first_difference(const Trial& trial, const Trial& reference) {
  const auto& actual = trial.observations();
  const auto& expected = reference.observations();
  for (std::size_t i = 0; i < std::min(actual.size(), expected.size()); ++i) {
    if (actual[i].text != expected[i].text) return "'" + actual[i].text + "', not '" + expected[i].text + "'";
    const std::string found = difference(actual[i].image, expected[i].image, actual[i].origin);
    if (!found.empty()) return actual[i].text + " (observation " + std::to_string(i) + "): " + found;
  }
  return actual.size() == expected.size() ? "" : "the number of observations differs";
}

// Replaces GoogleTest's printer, which would have all ranks talk at once.
class JobListener : public testing::EmptyTestEventListener {
  void OnTestStart(const testing::TestInfo& test) override {
    name_ = std::string(test.test_suite_name()) + "." + test.name();
    watch(name_);
    MPI_Barrier(MPI_COMM_WORLD);
  }

  void OnTestPartResult(const testing::TestPartResult& result) override {
    if (!result.failed()) return;
    const std::string place = result.file_name() == nullptr ? "" : result.file_name();
    const std::string text = place + ":" + std::to_string(result.line_number()) + ": " + result.message();
    if (result.fatally_failed()) abort_job(text);
    std::fprintf(stderr, "FAILED: rank %d in %s\n%s\n", rank(), name_.c_str(), text.c_str());
  }

  void OnTestEnd(const testing::TestInfo& test) override {
    const bool failed = on_any_rank(test.result()->Failed());
    if (rank() != 0) return;
    const char* outcome = test.result()->Skipped() ? "skipped" : "ok";
    std::printf("%-8s%s (%lld ms)\n", failed ? "FAILED" : outcome, name_.c_str(),
                static_cast<long long>(test.result()->elapsed_time()));
    std::fflush(stdout);
  }

  std::string name_;
};

}  // namespace

void expect_same_as_on_host(const std::function<void(Trial&)>& scenario) {
  Trial reference(all_on_host);
  scenario(reference);
  EXPECT_EQ(reference.finish(), "");
  EXPECT_TRUE(on_any_rank(!reference.observations().empty())) << "the scenario observes nothing";

  for (const Mix& mix : gpu_mixes) {
    SCOPED_TRACE(mix.description());
    Trial trial(mix);
    scenario(trial);
    std::string fault = trial.finish();
    if (fault.empty()) fault = first_difference(trial, reference);
    if (!fault.empty()) ADD_FAILURE() << fault;
    // This also keeps a wildcard receive from matching a message of the next trial.
    if (on_any_rank(!fault.empty())) return;
  }
}

void expect_same_as_on_host(const std::function<void(Trial&, int)>& scenario) {
  for (const int count : {few, many}) {
    SCOPED_TRACE("count " + std::to_string(count));
    expect_same_as_on_host([&](Trial& trial) { scenario(trial, count); });
  }
}

testing::AssertionResult holds(const Buffer& buffer, const Bytes& bytes, std::ptrdiff_t offset) {
  const std::string deviation = buffer.deviation_from(bytes, offset);
  return deviation.empty() ? testing::AssertionSuccess() : testing::AssertionFailure() << deviation;
}

testing::AssertionResult is_untouched(const Buffer& buffer) { return holds(buffer, {}); }

}  // namespace mpimedic::test

int main(int argc, char** argv) {
  using namespace mpimedic::test;
  testing::InitGoogleTest(&argc, argv);
  int wanted_threads = MPI_THREAD_SINGLE;
  for (const std::string_view option : std::vector<std::string_view>(argv + 1, argv + argc)) {
    if (option == "--host") {
      driver::do_without_gpu();
    } else if (option == "--threads") {
      wanted_threads = MPI_THREAD_MULTIPLE;
    } else {
      abort_job("unknown option " + std::string(option));
    }
  }
  int provided_threads = 0;
  MPI_Init_thread(&argc, &argv, wanted_threads, &provided_threads);

  testing::UnitTest& tests = *testing::UnitTest::GetInstance();
  delete tests.listeners().Release(tests.listeners().default_result_printer());
  tests.listeners().Append(new JobListener);
  const bool passed = RUN_ALL_TESTS() == 0;
  if (tests.test_to_run_count() == 0) abort_job("the filter selects no test");

  watch("MPI_Finalize");
  MPI_Finalize();
  return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
