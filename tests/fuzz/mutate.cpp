// mutate TARGET ROUNDS FILE...: gives a target seeded mutations of the cases in the files, each of which
// follows a line that starts with "#### ". With 0 rounds it gives each file as it is, to repeat a failure.
#include <csignal>
#include <cstdio>
#include <random>

#include "fuzz/targets.hpp"
#include "record/system.hpp"

namespace mpimedic::fuzz {
namespace {

std::string_view current_input;

void show_current_input(int /*signal*/) {
  dprintf(STDERR_FILENO, "The input was:\n%.*s\n", static_cast<int>(current_input.size()),
          current_input.data());
}

void add_cases(const std::string& text, std::vector<std::string>& cases) {
  for (std::size_t at = text.find("\n#### "); at != std::string::npos;) {
    const std::size_t start = text.find('\n', at + 1) + 1;
    at = text.find("\n#### ", start);
    cases.push_back(text.substr(start, std::min<std::size_t>(at - start, 4096)) + '\n');
  }
}

class Mutator {
 public:
  explicit Mutator(std::vector<std::string> cases) : cases_(std::move(cases)) {}

  std::string next() {
    std::string text = cases_[below(cases_.size())];
    for (std::size_t changes = below(6); changes > 0; --changes) change(text);
    return text;
  }

 private:
  // Not a distribution, which each library computes in its own way.
  std::size_t below(std::size_t end) { return random_() % end; }

  std::string part_of(const std::string& text) {
    const std::size_t start = below(text.size() + 1);
    return text.substr(start, below(200));
  }

  void change(std::string& text) {
    constexpr std::array numbers{"",
                                 "0",
                                 "-1",
                                 "16777216",
                                 "2147483647",
                                 "4294967296",
                                 "-2147483648",
                                 "9223372036854775807",
                                 "18446744073709551615"};
    const std::size_t at = below(text.size() + 1);
    const std::size_t digit = std::min(text.find_first_of("0123456789", at), text.size());
    switch (below(6)) {
      case 0: text.replace(at, 1, 1, static_cast<char>(below(256))); break;
      case 1: text.erase(at, below(20)); break;
      case 2: text.insert(at, part_of(text)); break;
      case 3: text.insert(at, part_of(cases_[below(cases_.size())])); break;
      case 4:
        text.replace(digit, text.find_first_not_of("0123456789", digit) - digit,
                     numbers[below(numbers.size())]);
        break;
      default: text.erase(at, text.find('\n', at) - at);
    }
  }

  std::vector<std::string> cases_;
  std::mt19937 random_{1};
};

}  // namespace
}  // namespace mpimedic::fuzz

int main(int argc, char** argv) {
  using namespace mpimedic;
  if (argc < 4) return 2;
  const fuzz::Target target = fuzz::target_named(argv[1]);
  const long rounds = std::strtol(argv[2], nullptr, 10);
  std::vector<std::string> cases;
  for (int file = 3; file < argc; ++file) {
    if (rounds == 0) target(record::read_file(argv[file]));
    fuzz::add_cases(record::read_file(argv[file]), cases);
  }
  if (cases.empty()) return rounds == 0 ? 0 : 2;

  std::signal(SIGABRT, fuzz::show_current_input);
  fuzz::Mutator mutator(std::move(cases));
  for (long round = 0; round < rounds; ++round) {
    const std::string input = mutator.next();
    // A copy of the exact size, so that a sanitizer sees a read past its end.
    const std::vector<char> bytes(input.begin(), input.end());
    fuzz::current_input = {bytes.data(), bytes.size()};
    target(fuzz::current_input);
  }
}
