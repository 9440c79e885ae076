#include "guard/fatal/mpi_error.hpp"

#include <dlfcn.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cinttypes>
#include <csignal>
#include <cstdarg>

#include "guard/fatal/arguments.hpp"
#include "guard/fatal/last_output.hpp"
#include "guard/fatal/memory_limit.hpp"
#include "guard/ledger/ledger.hpp"
#include "guard/ledger/objects.hpp"
#include "guard/process/call_site.hpp"
#include "record/watchdog_question.hpp"
#include "record/writing.hpp"

namespace mpimedic::guard::fatal {
namespace {

// A tick of `run`, one of the peer's watchdog, and room for a busy node.
constexpr int time_for_peers_ms = 1500;

struct PostedReceive {
  const Call* call = nullptr;
  std::uint64_t comm = 0;
  int own_rank = 0, peer = 0, tag = 0;
  std::uint64_t number = 0;
  Word count = 0, type = 0;
};

struct FailedCall {
  const Call* call = nullptr;  // null if the guard does not wrap it
  Arguments arguments{};
  int code = 0;
  std::int64_t time_ns = 0;
  std::uint64_t calls = 0;
  CallSite site;
  int comm_size = 0;
  std::array<PostedReceive, 128> receives{};
  std::size_t receive_count = 0;

  void add_receive(PostedReceive receive, const ledger::Communicator* communicator) {
    if (receive_count == receives.size() || receive.peer == abi::constants().proc_null) return;
    if (communicator != nullptr) {
      receive.comm = communicator->id.get();
      receive.own_rank = communicator->rank.get();
    }
    receives[receive_count++] = receive;
  }

  void add_request(Handle handle) {
    const ledger::Request* request = ledger::find_request(handle);
    const Call* maker = request != nullptr ? request->call.get() : nullptr;
    if (maker == nullptr || maker->at.source == none || maker->contact != Contact::message) return;
    add_receive({maker, 0, 0, request->peer.get(), request->tag.get(), request->number.get(),
                 request->count.get(), request->type.get()},
                request->own_communicator());
  }

  void take(int error_code, const ledger::ThreadCall* thread) {
    call = thread != nullptr ? thread->call.get() : nullptr;
    code = error_code;
    time_ns = record::epoch_ns();
    calls = calls_so_far();
    site = CallSite::here();
    comm_size = 0;
    receive_count = 0;
    if (call == nullptr) return;
    for (Index i = 0; i < call->arity; ++i) arguments[i] = thread->argument(i);
    const Roles& at = call->at;
    const ledger::Communicator* communicator =
        at.comm != none ? ledger::find_communicator(abi::to_handle(arguments[at.comm])) : nullptr;
    if (communicator != nullptr) comm_size = communicator->size.get();
    if (call->kind == Kind::blocking && at.source != none) {
      const Buffer& buffer = call->buffers().back();
      add_receive({call, 0, 0, thread->integer(at.source), thread->integer(at.receive_tag),
                   thread->number.get(), arguments[buffer.count], arguments[buffer.type]},
                  communicator);
    } else if (call->kind == Kind::completion) {
      std::ranges::for_each(thread->requests_before(), [this](Handle handle) { add_request(handle); });
    }
  }

  // Only then do its receives matter.
  bool may_be_truncation() const {
    const std::string_view error = error_name(code);
    return receive_count > 0 && (error == "MPI_ERR_TRUNCATE" || error == "MPI_ERR_IN_STATUS");
  }
};

// Not on the stack, of which a thread may have little.
constinit FailedCall fatal_call, returned_call;
constinit std::atomic_flag returned_call_in_use = ATOMIC_FLAG_INIT;

constinit std::atomic<pid_t> reporting_thread{0};
constinit std::atomic<bool> has_reported{false};

pid_t own_thread() { return static_cast<pid_t>(syscall(SYS_gettid)); }

// A second error must not end the process under the report of the first.
void wait_for_other_report(pid_t thread) {
  constexpr int patience_ms = 10'000;
  for (int waited = 0; thread != own_thread() && !has_reported && waited < patience_ms; ++waited)
    poll(nullptr, 0, 1);
}

void report_receives(const FailedCall& failed) {
  for (const PostedReceive& receive : std::span(failed.receives).first(failed.receive_count)) {
    const std::int64_t count = receive.call->large ? receive.count : static_cast<int>(receive.count);
    write_record(
        event::Receive{.call = receive.call->name,
                       .message = {receive.comm, std::max(receive.peer, record::any), receive.own_rank,
                                   std::max(receive.tag, record::any), receive.number},
                       .elements = elements_of(count, abi::to_handle(receive.type))});
  }
}

void report(const FailedCall& failed, std::string_view name, std::string_view site, bool is_returned) {
  const ledger::Communicator* world = ledger::find_communicator(abi::predefined().comm_world);
  if (failed.call != nullptr) write_record(event::Arguments{arguments_text(*failed.call, failed.arguments)});
  if (failed.may_be_truncation()) report_receives(failed);
  write_record(event::MpiError{.call = name,
                               .error = error_name(failed.code),
                               .time = static_cast<std::uint64_t>(failed.time_ns),
                               .returned = is_returned,
                               .comm_size = failed.comm_size,
                               .world_size = world != nullptr ? world->size.get() : 0,
                               .text = site});
}

void wait_for_peers(const FailedCall& failed) {
  wait_until_output_is_read();
  if (!failed.may_be_truncation() || std::getenv(record::variable::record_file) != nullptr) return;
  const std::int64_t until = record::clock_ns(CLOCK_MONOTONIC) + time_for_peers_ms * std::int64_t{1'000'000};
  while (record::clock_ns(CLOCK_MONOTONIC) < until) poll(nullptr, 0, 50);
}

// MPI has other names for a function inside: "internal_Send", "PMPI_Send".
std::string_view without_prefix(std::string_view name) {
  return name.substr(std::min(name.find('_') + 1, name.size()));
}

// Without a name, MPI has failed somewhere in the thread's call.
void report_fatal_error(std::string_view name, int code, std::string_view message) {
  const int saved_errno = errno;
  const ledger::ThreadCall* thread = ledger::own_call_if_any();
  if (thread != nullptr && !thread->inside()) thread = nullptr;
  // The guard raises its own errors in this way, and has said more of them.
  if ((thread != nullptr && name.ends_with("_call_errhandler")) || !abi::is_known()) return;
  if (const pid_t before = reporting_thread.exchange(own_thread()); before != 0)
    return wait_for_other_report(before);
  // Under another name, a callback has made the call. A large-count form may be served by the small one.
  if (thread != nullptr && !name.empty() &&
      !without_prefix(thread->call.get()->name).starts_with(without_prefix(name)))
    thread = nullptr;
  fatal_call.take(code, thread);

  const std::string_view own_name = without_prefix(name);
  const Line call = thread != nullptr ? Line("%s", fatal_call.call->name)
                    : name.empty()    ? Line("MPI")
                                      : Line("MPI_%.*s", static_cast<int>(own_name.size()), own_name.data());
  const Line place = fatal_call.site.describe_in_this_thread();
  if (run_id() == nullptr) {
    const Line arguments =
        thread != nullptr ? arguments_text(*fatal_call.call, fatal_call.arguments) : Line();
    write_note(Line("%s%s%s%s has failed%s%s%s", call.c_str(), thread != nullptr ? "(" : "",
                    arguments.c_str(), thread != nullptr ? ")" : "", place.c_str(),
                    *error_name(code) != '\0' ? ", with " : "", error_name(code)));
    report_leaks();
    wait_until_output_is_read();
  } else {
    record::for_each_piece(message, "\n", [](std::string_view line) {
      if (!line.empty()) write_record(event::MpiMessage{line});
    });
    report_leaks();
    report_failed_allocation(std::nullopt);
    const std::string_view site = place;
    report(fatal_call, call, site.substr(std::min(site.size(), std::string_view(" at ").size())), false);
    wait_for_peers(fatal_call);
  }
  has_reported = true;
  errno = saved_errno;
}

constexpr std::array open_mpi_handlers{
    "ompi_mpi_errors_are_fatal_comm_handler", "ompi_mpi_errors_are_fatal_win_handler",
    "ompi_mpi_errors_are_fatal_file_handler", "ompi_mpi_errors_abort_comm_handler",
    "ompi_mpi_errors_abort_win_handler",      "ompi_mpi_errors_abort_file_handler"};
constinit std::array<void*, open_mpi_handlers.size()> original_handlers{};

// Open MPI calls a handler with variable arguments, of which the first is the name of the call.
template <std::size_t index>
void before_open_mpi_handler(void* object, int* code, ...) {
  std::va_list values;
  va_start(values, code);
  const char* call = va_arg(values, const char*);
  va_end(values);
  // It would raise another error over a code that it does not know.
  constexpr int last_old_class = 53;
  std::array<char, 512> message{};
  if (int length = 0; code != nullptr && *code > 0 && *code <= last_old_class)
    pmpi::Error_string(*code, message.data(), &length);
  report_fatal_error(call != nullptr ? call : "", code != nullptr ? *code : 0, message.data());
  reinterpret_cast<void (*)(void*, int*, ...)>(original_handlers[index])(object, code, call, nullptr);
}

template <std::size_t... index>
auto open_mpi_wrappers(std::index_sequence<index...> /*all*/) {
  return std::array{reinterpret_cast<void*>(before_open_mpi_handler<index>)...};
}

// The program may hold the copy of an object that the library uses.
void* open_mpi_symbol(const char* name) {
  void* found = dlsym(RTLD_DEFAULT, name);
  if (found == nullptr) found = dlsym(abi::library_if_found()->loaded, name);
  dlerror();
  return found;
}

bool is_enough_to_run_out(record::MpiObject kind, std::uint64_t count) {
  const bool is_cheap = kind == record::MpiObject::request || kind == record::MpiObject::datatype;
  return count >= (is_cheap ? 50'000 : 50);
}

// An open file takes up to three.
bool may_fill_descriptors(std::uint64_t files) {
  constexpr std::uint64_t others = 64;
  rlimit limit{};
  return getrlimit(RLIMIT_NOFILE, &limit) == 0 && 3 * files + others >= limit.rlim_cur;
}

void report_sends(const record::SendsQuestion& question) {
  constexpr int most_records = 512;
  int records = 0;
  ledger::for_each_communicator([&](const ledger::Communicator& communicator) {
    if (record::SendsQuestion::short_id(communicator.id.get()) != question.comm) return;
    communicator.channels.for_each([&](const ledger::Channel& channel) {
      if (channel.peer() != question.receiver) return;
      const std::uint64_t last = channel.sent.count();
      for (std::uint64_t number = last; number > 0 && last - number < channel.last_sent.size(); --number) {
        const auto& [count, type] = channel.last_sent[number % channel.last_sent.size()];
        if (++records > most_records) return;
        write_record(event::Sent{
            {communicator.id.get(), communicator.rank.get(), channel.peer(), channel.tag(), number},
            elements_of(count.get(), abi::to_handle(type.get()))});
      }
    });
  });
}

}  // namespace

void watch_open_mpi_handlers() {
  if (&abi::constants() != &abi::open_mpi) return;
  // Each object has a quarter of this, and padding to 1024 bytes.
  constexpr std::size_t words = 64;
  const auto wrappers = open_mpi_wrappers(std::make_index_sequence<open_mpi_handlers.size()>());
  std::ranges::transform(open_mpi_handlers, original_handlers.begin(), open_mpi_symbol);
  for (const char* name : {"ompi_mpi_errors_are_fatal", "ompi_mpi_errors_abort"}) {
    auto* object = static_cast<void**>(open_mpi_symbol(name));
    for (void*& word : std::span(object, object != nullptr ? words : 0)) {
      const auto* found = std::ranges::find(original_handlers, word);
      if (word != nullptr && found != original_handlers.end())
        word = wrappers[found - original_handlers.begin()];
    }
  }
}

bool has_had_fatal_error() { return reporting_thread != 0; }

void note_library_output(std::string_view text) {
  if (text.starts_with("Assertion failed in file ")) return report_fatal_error({}, 0, text);
  // "Abort(CODE) on node 1 (rank 1 in comm 0): Fatal error in internal_Send: Invalid rank, error stack: ..."
  constexpr std::string_view lead = "Fatal error in ", code_lead = "Abort(";
  const std::size_t start = text.find(lead);
  if (start == std::string_view::npos) return;
  int code = 0;
  if (const std::size_t at = text.find(code_lead); at < start)
    std::from_chars(text.data() + at + code_lead.size(), text.data() + start, code);
  text.remove_prefix(start);
  report_fatal_error(text.substr(lead.size(), text.find(':') - lead.size()), code, text);
}

[[gnu::cold, gnu::noinline]] void note_returned_error(const ledger::ThreadCall& thread, int code) {
  // The answer to a question about GPUs is no error code.
  if (run_id() == nullptr || !ledger::is_open() || always_intercepted(thread.call.get()->kind) ||
      returned_call_in_use.test_and_set())
    return;
  const int saved_errno = errno;
  returned_call.take(code, &thread);
  returned_call_in_use.clear();
  errno = saved_errno;
}

void report_returned_error(bool may_wait) {
  if (returned_call_in_use.test_and_set()) return;
  if (returned_call.call != nullptr && returned_call.calls >= calls_so_far()) {
    report(returned_call, returned_call.call->name, returned_call.site.file_and_address(), true);
    if (may_wait) wait_for_peers(returned_call);
    returned_call.call = nullptr;
  }
  returned_call_in_use.clear();
}

void report_leaks() {
  for (std::size_t index = 0; index < record::mpi_object_names.size(); ++index) {
    const auto kind = static_cast<record::MpiObject>(index);
    const auto [count, origin] = ledger::live_objects(kind);
    if (!is_enough_to_run_out(kind, count) || origin == nullptr) continue;
    if (run_id() == nullptr) {
      write_note(Line("%" PRIu64 " %ss have not been freed; most come from %s%s", count,
                      record::mpi_object_names[index].data(), origin->maker->name,
                      origin->site.describe().c_str()));
      continue;
    }
    write_record(
        event::Leak{.kind = kind,
                    .count = count,
                    .maker = origin->maker->name,
                    .fills_descriptors = kind == record::MpiObject::file && may_fill_descriptors(count),
                    .text = origin->site.file_and_address()});
  }
}

void answer_question_on_sends(std::uint64_t question) { report_sends(record::SendsQuestion::from(question)); }

}  // namespace mpimedic::guard::fatal
