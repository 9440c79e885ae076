#include "diagnose/crash/unwind.hpp"

#include <elfutils/libdwfl.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <memory>
#include <utility>

namespace mpimedic::diagnose {
namespace {

constexpr std::size_t most_frames = 200;

struct Walk {
  DyingProcess& process;
  record::Registers registers;
  Dwfl* dwfl = nullptr;
  std::vector<StackFrame> frames{};
  std::map<Dwarf_Addr, SourcePlace> places{};
};

bool read_word(Dwfl* /*dwfl*/, Dwarf_Addr address, Dwarf_Word* word, void* walk) {
  const std::vector<std::uint8_t> bytes = static_cast<Walk*>(walk)->process.read(address, sizeof *word);
  if (bytes.size() != sizeof *word) return false;
  std::memcpy(word, bytes.data(), sizeof *word);
#if defined(__aarch64__)
  // Grace signs the upper bits of saved return addresses, and the walk uses nothing but addresses.
  *word &= (Dwarf_Word{1} << 48) - 1;
#endif
  return true;
}

pid_t only_thread(Dwfl* /*dwfl*/, void* walk, void** thread) {
  return std::exchange(*thread, walk) == nullptr ? static_cast<Walk*>(walk)->process.incident().thread : 0;
}

bool set_registers(Dwfl_Thread* thread, void* walk) {
  constexpr int power_link_register = 65;
  const record::Registers& registers = static_cast<Walk*>(walk)->registers;
  dwfl_thread_state_register_pc(thread, registers.program_counter);
  if (registers.link != 0) dwfl_thread_state_registers(thread, power_link_register, 1, &registers.link);
  return dwfl_thread_state_registers(thread, 0, registers.count, registers.values.data());
}

int add_frame(Dwfl_Frame* state, void* data) {
  Walk& walk = *static_cast<Walk*>(data);
  Dwarf_Addr address = 0;
  bool is_exact = false;
  if (!dwfl_frame_pc(state, &address, &is_exact)) return DWARF_CB_ABORT;
  if (!is_exact) --address;

  StackFrame& frame = walk.frames.emplace_back();
  frame.interrupted = is_exact && walk.frames.size() > 1;
  dwfl_frame_reg(state, walk.registers.stack_index, &frame.stack_pointer);
  Dwfl_Module* module = dwfl_addrmodule(walk.dwfl, address);
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  const char* file = dwfl_module_info(module, nullptr, &start, &end, nullptr, nullptr, nullptr, nullptr);
  if (file == nullptr || address >= end) return DWARF_CB_ABORT;

  frame.file = file;
  Dwarf_Addr bias = start;
  dwfl_module_getelf(module, &bias);
  frame.offset = address - bias;
  const auto [known, is_new] = walk.places.try_emplace(address);
  if (is_new) {
    known->second = frame.owner() == Owner::program ? place_at(module, address)
                                                    : SourcePlace{symbol_at(module, address), {}};
  }
  frame.place = known->second;
  return walk.frames.size() < most_frames ? DWARF_CB_OK : DWARF_CB_ABORT;
}

// After a call through a bad pointer there is no code to unwind, but the return address is where calls put
// it.
void return_from_nowhere(Walk& walk) {
  record::Registers& registers = walk.registers;
  std::uint64_t& stack_pointer = registers.values.at(registers.stack_index);
  walk.frames.push_back({.file = {}, .stack_pointer = stack_pointer, .place = {}});
#if defined(__x86_64__)
  read_word(nullptr, stack_pointer, &registers.program_counter, &walk);
  stack_pointer += sizeof stack_pointer;
  registers.values.at(registers.count - 1) = --registers.program_counter;
#else
  constexpr std::size_t arm_link_register = 30;
  registers.program_counter =
      (registers.link != 0 ? registers.link : registers.values.at(arm_link_register)) - 1;
#endif
}

}  // namespace

std::vector<StackFrame> unwind(DyingProcess& process, const std::vector<Mapping>& mappings) {
  use_local_debug_information_only();
  Dwfl_Callbacks files{};
  files.find_elf = dwfl_linux_proc_find_elf;
  files.find_debuginfo = dwfl_standard_find_debuginfo;
  Dwfl_Thread_Callbacks threads{};
  threads.next_thread = only_thread;
  threads.memory_read = read_word;
  threads.set_initial_registers = set_registers;

  const record::Incident& incident = process.incident();
  const std::unique_ptr<Dwfl, decltype(&dwfl_end)> dwfl(dwfl_begin(&files), dwfl_end);
  Walk walk{process, incident.registers, dwfl.get()};
  if (!dwfl || incident.registers.count == 0 || dwfl_linux_proc_report(dwfl.get(), incident.process) != 0 ||
      dwfl_report_end(dwfl.get(), nullptr, nullptr) != 0 ||
      !dwfl_attach_state(dwfl.get(), nullptr, incident.process, &threads, &walk)) {
    return {};
  }
  const bool in_code = std::ranges::any_of(mappings, [&](const Mapping& mapping) {
    return mapping.holds(incident.registers.program_counter) &&
           mapping.permissions.find('x') != std::string::npos;
  });
  if (!in_code) return_from_nowhere(walk);
  const std::size_t first = walk.frames.size();
  dwfl_getthread_frames(dwfl.get(), incident.thread, add_frame, &walk);
  if (first < walk.frames.size()) walk.frames[first].interrupted = false;
  return walk.frames;
}

}  // namespace mpimedic::diagnose
