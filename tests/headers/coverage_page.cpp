// Prints docs/coverage.md from the call table.
#include <iostream>
#include <string>

#include "guard/table/table.hpp"

namespace mpimedic::guard {
namespace {

std::string when_data_moves(const Call& call) {
  switch (call.kind) {
    case Kind::blocking: return "during the call";
    case Kind::nonblocking: return "at the call and at completion";
    case Kind::persistent: return "at each start and completion";
    case Kind::partitioned: return "partition by partition";
    case Kind::one_sided: return "at the call and at synchronisation";
    case Kind::split_begin: return "at the call and at its `_end`";
    case Kind::window_create: return "through a host shadow";
    case Kind::window_attach: return "through a host shadow at its own address";
    default: return "never: host memory stands in";
  }
}

std::string buffers_of(const Call& call) {
  constexpr const char* access[] = {"read", "written", "both"};
  std::string text;
  for (const Buffer& buffer : call.buffers()) {
    text += (text.empty() ? "`" : ", `") + std::string(call.parameter(buffer.pointer)) + "` ";
    text += access[static_cast<int>(buffer.access)];
  }
  return text;
}

std::string name_of(const Call& call) {
  const bool has_large_form = &call != &calls.back() && (&call + 1)->large;
  return "`" + std::string(call.name) + (has_large_form ? "[_c]`" : "`");
}

void print() {
  std::cout
      << "# Calls that the guard covers\n\n"
         "Generated from `src/guard/table/calls.def` by `build/tests/headers/coverage_page`. Each name is\n"
         "also exported with a leading `P`, and `[_c]` marks a large-count form.\n\n"
         "## Calls with data buffers\n\n| Call | Buffers | GPU data moves |\n| --- | --- | --- |\n";
  for (const Call& call : calls) {
    if (call.large || call.buffers().empty()) continue;
    std::cout << "| " << name_of(call) << " | " << buffers_of(call) << " | " << when_data_moves(call)
              << " |\n";
  }
  std::cout << "\n## Other intercepted calls\n\n"
               "These start or complete staged operations, free handles, start and end MPI, or can wait for "
               "another process.\n";
  std::size_t column = 0;
  for (const Call& call : calls) {
    if (call.large || !call.buffers().empty()) continue;
    const std::string name = name_of(call);
    const bool new_line = column == 0 || column + name.size() > 108;
    std::cout << (column == 0 ? "" : ",") << (new_line ? "\n" : " ") << name;
    column = (new_line ? 0 : column) + name.size() + 2;
  }
  std::cout << ".\n";
}

}  // namespace
}  // namespace mpimedic::guard

int main() { mpimedic::guard::print(); }
