#include "diagnose/stack/unwinder.hpp"

#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <utility>

#include "diagnose/stack/classifier.hpp"
#include "diagnose/stack/source_location.hpp"
#include "record/processes.hpp"

namespace mpimedic::diagnose {
namespace {

constexpr std::size_t most_frames = 200;
constexpr std::string_view deleted_mark = " (deleted)";

// In DWARF's numbering.
#if defined(__x86_64__)
constexpr std::array preserved_numbers{3, 6, 12, 13, 14, 15};
#elif defined(__aarch64__)
constexpr std::array preserved_numbers{19, 20, 21, 22, 23, 24, 25, 26, 27, 28};
#else
constexpr std::array preserved_numbers{14, 15, 16, 17, 18, 19, 20, 21, 22,
                                       23, 24, 25, 26, 27, 28, 29, 30, 31};
#endif

std::string without_deleted_mark(std::string path) {
  if (path.ends_with(deleted_mark)) path.resize(path.size() - deleted_mark.size());
  return path;
}

// The process may be in a container, and its program may have been built again since it started.
int open_object(Dwfl_Module* module, void** process, const char* name, Dwarf_Addr base, char** file,
                Elf** elf) {
  const std::string directory = record::process_directory(*static_cast<const int*>(*process));
  const std::string path =
      name == record::link_target(directory + "/exe") ? directory + "/exe" : directory + "/root" + name;
  std::error_code ignored;
  const int descriptor =
      std::filesystem::is_regular_file(path, ignored) ? open(path.c_str(), O_RDONLY | O_CLOEXEC) : -1;
  if (descriptor < 0) return dwfl_linux_proc_find_elf(module, process, name, base, file, elf);
  *file = strdup(name);
  return descriptor;
}

std::uint64_t address_of_symbol(Dwfl_Module* module, std::string_view name) {
  for (int index = dwfl_module_getsymtab(module); index-- > 1;) {
    GElf_Sym symbol{};
    GElf_Addr address = 0;
    GElf_Word section = 0;
    const char* found = dwfl_module_getsym_info(module, index, &symbol, &address, &section, nullptr, nullptr);
    if (found != nullptr && found == name && section != SHN_UNDEF) return address;
  }
  return 0;
}

// Of ".../libpython3.9.so" or ".../array.cpython-39-x86_64-linux-gnu.so"; else 0.
int python_version_in(std::string_view path) {
  const std::string name(record::file_name(path));
  for (const std::string_view start : {"python3.", ".cpython-3"}) {
    if (const std::size_t at = name.find(start); at != std::string::npos)
      return static_cast<int>(std::strtol(&name[at + start.size()], nullptr, 10));
  }
  return 0;
}

// The function of another file that the instruction before this address has called, or 0.
std::uint64_t imported_callee([[maybe_unused]] std::uint64_t return_address,
                              [[maybe_unused]] Memory& memory) {
#if defined(__x86_64__)
  constexpr std::uint8_t direct_call = 0xe8, bound_prefix = 0xf2;
  constexpr std::uint16_t call_through_table = 0x15ff, jump_through_table = 0x25ff;
  constexpr std::uint32_t landing_pad = 0xfa1e0ff3;
  const auto target_of = [&](std::uint64_t end) { return end + memory.number_at<std::int32_t>(end - 4); };
  if (memory.number_at<std::uint16_t>(return_address - 6) == call_through_table)
    return memory.number_at(target_of(return_address));
  if (memory.number_at<std::uint8_t>(return_address - 5) != direct_call) return 0;
  std::uint64_t stub = target_of(return_address);
  if (memory.number_at<std::uint32_t>(stub) == landing_pad) stub += sizeof landing_pad;
  if (memory.number_at<std::uint8_t>(stub) == bound_prefix) ++stub;
  if (memory.number_at<std::uint16_t>(stub) == jump_through_table)
    return memory.number_at(target_of(stub + 6));
#endif
  return 0;
}

}  // namespace

// What elfutils' callbacks need.
struct Unwinder::Walk {
  Unwinder& unwinder;
  record::Registers registers{};
  Memory* memory = nullptr;
  std::vector<Frame> frames{};
  bool is_innermost = true;

  static Walk& of(void* data) { return *static_cast<Walk*>(data); }

  static bool read_word(Dwfl* /*dwfl*/, Dwarf_Addr address, Dwarf_Word* word, void* walk) {
    const Bytes bytes = of(walk).memory->read(address, sizeof *word);
    if (bytes.size() != sizeof *word) return false;
    std::memcpy(word, bytes.data(), sizeof *word);
#if defined(__aarch64__)
    // Grace signs the upper bits of saved return addresses, and the walk uses nothing but addresses.
    *word &= (Dwarf_Word{1} << 48) - 1;
#endif
    return true;
  }

  // Whichever thread is unwound goes by the process's id.
  static pid_t only_thread(Dwfl* /*dwfl*/, void* walk, void** thread) {
    return std::exchange(*thread, walk) == nullptr ? of(walk).unwinder.process_ : 0;
  }

  static bool set_registers(Dwfl_Thread* thread, void* walk) {
    constexpr int power_link_register = 65;
    const record::Registers& registers = of(walk).registers;
    dwfl_thread_state_register_pc(thread, registers.program_counter);
    if (registers.link != 0) dwfl_thread_state_registers(thread, power_link_register, 1, &registers.link);
    const std::uint32_t first = registers.count > 0 ? 0 : record::Registers::stack_index;
    return dwfl_thread_state_registers(thread, static_cast<int>(first), std::max(registers.count, 1U),
                                       &registers.values.at(first));
  }

  static int add_frame(Dwfl_Frame* state, void* data) {
    Walk& walk = of(data);
    Dwarf_Addr address = 0;
    bool is_exact = false;
    if (!dwfl_frame_pc(state, &address, &is_exact)) return DWARF_CB_ABORT;
    Frame frame{.return_address = is_exact ? 0 : address,
                .interrupted = !std::exchange(walk.is_innermost, false) && is_exact};
    dwfl_frame_reg(state, record::Registers::stack_index, &frame.stack_pointer);
    Bytes& preserved = walk.unwinder.preserved_[frame.stack_pointer];
    for (const int number : preserved_numbers) {
      std::array<std::uint8_t, sizeof(Dwarf_Word)> bytes{};
      if (Dwarf_Word value = 0; dwfl_frame_reg(state, number, &value) == 0)
        bytes = std::bit_cast<decltype(bytes)>(value);
      preserved.insert(preserved.end(), bytes.begin(), bytes.end());
    }
    const bool is_in_file = walk.unwinder.add_frames_at(is_exact ? address : address - 1, frame, walk.frames);
    return is_in_file && walk.frames.size() < most_frames ? DWARF_CB_OK : DWARF_CB_ABORT;
  }

  // After a call through a bad pointer there is no code to unwind, but the return address is where calls put
  // it.
  void return_from_nowhere() {
    std::uint64_t& stack_pointer = registers.values.at(record::Registers::stack_index);
    frames.push_back({.stack_pointer = stack_pointer});
#if defined(__x86_64__)
    registers.program_counter = memory->number_at(stack_pointer) - 1;
    stack_pointer += sizeof stack_pointer;
    registers.values.at(registers.count - 1) = registers.program_counter;
#else
    constexpr std::size_t arm_link_register = 30;
    registers.program_counter =
        (registers.link != 0 ? registers.link : registers.values.at(arm_link_register)) - 1;
#endif
  }
};

Unwinder::Unwinder(int process, Symbols& symbols)
    : process_(process),
      symbols_(symbols),
      executable_(record::link_target(record::process_directory(process) + "/exe")),
      mappings_(read_mappings(process)),
      walk_(new Walk{*this}) {
  static const Dwfl_Callbacks files{open_object, dwfl_standard_find_debuginfo, nullptr, nullptr};
  static const Dwfl_Thread_Callbacks threads{Walk::only_thread,   nullptr, Walk::read_word,
                                             Walk::set_registers, nullptr, nullptr};
  has_mpi_library_ = std::ranges::any_of(mappings_, [this](const Mapping& mapping) {
    return record::file_name(mapping.path).starts_with("libmpi") && owner_of(mapping.path) == Owner::mpi;
  });
  use_local_debug_information_only();
  const auto name_process = [](Dwfl_Module* /*module*/, void** data, const char* /*name*/,
                               Dwarf_Addr /*base*/, void* id) { return *data = id, int{DWARF_CB_OK}; };
  dwfl_ = dwfl_begin(&files);
  const bool is_ready = dwfl_ != nullptr && dwfl_linux_proc_report(dwfl_, process) == 0 &&
                        dwfl_report_end(dwfl_, nullptr, nullptr) == 0 &&
                        dwfl_getmodules(dwfl_, name_process, &process_, 0) == 0 &&
                        dwfl_attach_state(dwfl_, nullptr, process, &threads, walk_.get());
  if (!is_ready) dwfl_end(std::exchange(dwfl_, nullptr));
}

Unwinder::~Unwinder() { dwfl_end(dwfl_); }

Owner Unwinder::owner_of(const std::string& object) {
  if (object == executable_) return Owner::program;
  if (record::contains(object, "/lib-dynload/")) return Owner::system;  // Python's own modules
  const auto [entry, is_new] = symbols_.owners.try_emplace(object);
  if (is_new) entry->second = owner_of_library(symbols_.rules.book().frames, object);
  return entry->second;
}

bool Unwinder::add_frames_at(std::uint64_t address, Frame frame, std::vector<Frame>& frames) {
  Dwfl_Module* module = dwfl_addrmodule(dwfl_, address);
  Dwarf_Addr bias = 0;
  Dwarf_Addr end = 0;
  const char* object = dwfl_module_info(module, nullptr, &bias, &end, nullptr, nullptr, nullptr, nullptr);
  if (object == nullptr || address >= end) return frames.push_back(frame), false;

  dwfl_module_getelf(module, &bias);
  frame.object = without_deleted_mark(object);
  frame.offset = address - bias;
  // Any other executable with an interpreter in it has code of its own too.
  const bool is_python =
      object == python_object_ && (object != executable_ || record::file_name(object).starts_with("python"));
  frame.owner = is_python ? Owner::system : owner_of(object);
  const auto [known, is_new] = symbols_.functions.try_emplace({object, frame.offset});
  if (is_new) {
    known->second = frame.owner == Owner::program
                        ? functions_at(module, address)
                        : std::vector<Frame>{{.function = symbol_at(module, address)}};
  }
  for (const Frame& function : known->second) {
    Frame& added = frames.emplace_back(frame);
    added.function = function.function;
    added.file = function.file;
    added.line = function.line;
    frame.interrupted = false;
    // Only names tell an MPI that was linked into the program.
    const FrameRule* rule =
        has_mpi_library_ ? nullptr : rule_for_function(symbols_.rules.book().frames, added.function);
    if (rule != nullptr && rule->owner == Owner::mpi && added.owner == Owner::program)
      added.owner = Owner::mpi;
  }
  return true;
}

// An MPI call that ends in a jump to another function has left no frame of its own.
void Unwinder::add_mpi_calls(std::vector<Frame>& frames, Memory& memory) {
  for (std::size_t level = 1; level < frames.size(); ++level) {
    const Frame& callee = frames[level - 1];
    if (callee.owner != Owner::mpi || frames[level].object == callee.object ||
        !mpi_call_named(callee.function).empty())
      continue;
    const std::uint64_t address = imported_callee(frames[level].return_address, memory);
    Dwfl_Module* module = address != 0 ? dwfl_addrmodule(dwfl_, address) : nullptr;
    std::string name = module != nullptr ? symbol_at(module, address) : "";
    if (mpi_call_named(name).empty()) continue;
    Frame call{.function = std::move(name),
               .object = callee.object,
               .owner = Owner::mpi,
               .stack_pointer = callee.stack_pointer};
    frames.insert(frames.begin() + static_cast<std::ptrdiff_t>(level), std::move(call));
  }
}

// The interpreter is in libpython, or else in the executable.
void Unwinder::find_python(Memory& memory) {
  python_.emplace();
  const auto is_library = [](const Mapping& one) {
    return record::file_name(one.path).starts_with("libpython3.");
  };
  const auto names_version = [](const Mapping& one) { return python_version_in(one.path) != 0; };
  const auto named = std::ranges::find_if(mappings_, names_version);
  if (named == mappings_.end() && !record::file_name(executable_).starts_with("python")) return;
  // An executable that has it built in may still load the library, for an extension that is linked to it.
  for (const auto found : {std::ranges::find(mappings_, executable_, &Mapping::path),
                           std::ranges::find_if(mappings_, is_library)}) {
    Dwfl_Module* module = found != mappings_.end() ? dwfl_addrmodule(dwfl_, found->begin) : nullptr;
    if (module == nullptr || address_of_symbol(module, "_PyEval_EvalFrameDefault") == 0) continue;
    const std::uint64_t version = address_of_symbol(module, "Py_Version");
    const int by_name = python_version_in(found->path) != 0 || named == mappings_.end()
                            ? python_version_in(found->path)
                            : python_version_in(named->path);
    python_ = {version != 0 ? static_cast<int>(memory.number_at(version) >> 16 & 0xff) : by_name,
               address_of_symbol(module, "_PyRuntime"), address_of_symbol(module, "PyCode_Type")};
    python_object_ = found->path;
    return;
  }
}

std::vector<Frame> Unwinder::interpreted_frames(std::uint64_t on_stack, Memory& memory) {
  const Mapping* stack = mapping_at(mappings_, on_stack);
  if (dwfl_ == nullptr || stack == nullptr) return {};
  if (!python_) find_python(memory);
  return python_frames(*python_, memory, *stack);
}

std::vector<Frame> Unwinder::frames(const record::Registers& registers, Memory& memory) {
  if (dwfl_ == nullptr) return {};
  const std::vector<Frame> interpreted = interpreted_frames(registers.stack_pointer(), memory);
  preserved_.clear();
  Walk& walk = *walk_;
  walk.registers = registers;
  walk.memory = &memory;
  walk.is_innermost = true;
  const Mapping* code = mapping_at(mappings_, registers.program_counter);
  if (registers.count > 0 && (code == nullptr || !record::contains(code->permissions, "x")))
    walk.return_from_nowhere();
  dwfl_getthread_frames(dwfl_, process_, Walk::add_frame, &walk);
  std::vector<Frame> frames = std::exchange(walk.frames, {});
  add_mpi_calls(frames, memory);
  if (interpreted.empty()) return frames;

  // What Python's code has called stays. An interpreter's own functions among that are the system's.
  const auto is_interpreter = [object = without_deleted_mark(python_object_)](const Frame& frame) {
    return frame.object == object;
  };
  auto rest = std::ranges::find(frames, "_PyEval_EvalFrameDefault", &Frame::function);
  if (rest == frames.end()) rest = std::ranges::find_if(frames, is_interpreter);
  frames.erase(rest, frames.end());
  for (Frame& frame : frames) {
    if (is_interpreter(frame)) frame.owner = Owner::system;
  }
  frames.insert(frames.end(), interpreted.begin(), interpreted.end());
  return frames;
}

}  // namespace mpimedic::diagnose
