// Optimised, so that the C++ library's code is inlined into the line that is at fault.
#include <vector>

int main(int argc, char** /*argv*/) {
  const std::vector<int> numbers(argc);
  return numbers.at(argc);  // throws
}
