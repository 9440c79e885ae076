#include "diagnose/job/mpi_error.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "diagnose/ascii.hpp"
#include "diagnose/printable.hpp"
#include "diagnose/wording.hpp"
#include "record/text.hpp"

namespace mpimedic::diagnose {
namespace {

using enum Confidence;
using record::MpiObject;

std::string at_site(const std::string& site, const SiteLookup& look_up) {
  return site.empty() ? "" : " at " + look_up(site);
}

Finding usage_finding(const LastWords& words, Confidence confidence, std::string summary) {
  Finding finding = new_finding(record::cause::usage, confidence, std::move(summary));
  finding.ranks.insert(words.rank);
  if (!words.error.message.empty()) finding.evidence.push_back({{}, 0, words.error.message.back()});
  return finding;
}

// "400 bytes (100 MPI_INT)"
std::string size_of(const MessageEnd& end) {
  std::string elements = end.type.empty() ? counted(end.count, "element") + " of a derived datatype"
                                          : fmt::format("{} {}", end.count, end.type);
  if (!end.bytes) return elements;
  return end.count > 0 || *end.bytes == 0 ? fmt::format("{} ({})", counted(*end.bytes, "byte"), elements)
                                          : counted(*end.bytes, "byte");
}

bool could_match(const MessageEnd& receive, const MessageEnd& sent) {
  const record::event::Envelope& wanted = receive.envelope;
  const record::event::Envelope& given = sent.envelope;
  return wanted.comm == given.comm && wanted.receiver == given.receiver &&
         (wanted.sender == record::any || wanted.sender == given.sender) &&
         (wanted.tag == record::any || wanted.tag == given.tag);
}

bool is_too_long(const MessageEnd& receive, const MessageEnd& sent) {
  return receive.bytes && sent.bytes && *sent.bytes > *receive.bytes;
}

// MPICH sometimes knows: "Message from rank 0 and tag 7 truncated; 400 bytes received but buffer size is 40".
// Some releases swap the two numbers.
std::optional<MessageEnd> sent_by_mpis_word(const MpiError& error) {
  for (std::string_view text : error.message) {
    text.remove_prefix(std::min(text.find("Message from rank "), text.size()));
    std::vector<int> numbers;
    for (const std::string_view lead :
         {"message from rank ", " and tag ", " truncated; ", " bytes received but buffer size is "}) {
      if (const std::optional<int> number = take(text, lead) ? take_number(text) : std::nullopt)
        numbers.push_back(*number);
    }
    if (numbers.size() < 4 || error.receives.size() != 1) continue;
    MessageEnd sent{.envelope = error.receives.front().envelope, .bytes = std::max(numbers[2], numbers[3])};
    sent.envelope.sender = numbers[0];
    sent.envelope.tag = numbers[1];
    return sent;
  }
  return std::nullopt;
}

struct Truncation {
  MessageEnd receive, sent;
  bool is_that_message = false;  // and not another that could have met this receive
};

std::optional<Truncation> find_truncation(const MpiError& error, const std::vector<MessageEnd>& all_sent) {
  std::optional<Truncation> found;
  for (const MessageEnd& receive : error.receives) {
    const bool has_wildcard = receive.envelope.sender == record::any || receive.envelope.tag == record::any;
    for (const MessageEnd& sent : all_sent) {
      if (!could_match(receive, sent) || !is_too_long(receive, sent)) continue;
      if (!has_wildcard && sent.envelope.number == receive.envelope.number)
        return Truncation{receive, sent, true};
      if (!found && (has_wildcard || sent.envelope.number > receive.envelope.number)) found = {receive, sent};
    }
  }
  if (const std::optional<MessageEnd> sent = sent_by_mpis_word(error))
    return Truncation{error.receives.front(), *sent, true};
  return found;
}

std::string message_from(const record::event::Envelope& envelope) {
  return fmt::format("from {} with {}",
                     envelope.sender == record::any ? "any rank" : fmt::format("rank {}", envelope.sender),
                     envelope.tag == record::any ? "any tag" : fmt::format("tag {}", envelope.tag));
}

std::string truncation_text(const MpiError& error, const std::optional<Truncation>& found, bool is_named) {
  const auto buffer_of = [&](const MessageEnd& receive) {
    return receive.call == error.call ? "its buffer" : "the buffer of its " + receive.call;
  };
  if (found) {
    const record::event::Envelope& envelope = found->sent.envelope;
    const bool is_renumbered = found->sent.rank >= 0 && found->sent.rank != envelope.sender;
    return fmt::format("{} message {}{} has {}, but {} holds only {}", found->is_that_message ? "the" : "a",
                       message_from(envelope),
                       is_renumbered ? fmt::format(" (rank {} of MPI_COMM_WORLD)", found->sent.rank) : "",
                       size_of(found->sent), buffer_of(found->receive), size_of(found->receive));
  }
  if (is_named && error.receives.size() == 1) {
    const MessageEnd& receive = error.receives.front();
    return fmt::format("the message {} is longer than {}, which holds {}", message_from(receive.envelope),
                       buffer_of(receive), size_of(receive));
  }
  if (error.receives.empty()) return "another rank has sent more than this one receives";
  return is_named ? "a message is longer than the buffer of its receive"
                  : "one of its requests has failed, as a receive does whose message is too long";
}

std::optional<Finding> truncation_finding(const JobFacts& facts, const LastWords& words,
                                          const SiteLookup& look_up) {
  const MpiError& error = words.error;
  const std::optional<Truncation> found = find_truncation(error, facts.deaths.sent);
  // Open MPI also raises it when its own copy from a GPU fails.
  const bool is_named = error.error == "MPI_ERR_TRUNCATE" && facts.gpu.native_calls == 0;
  if (!found && !is_named && (error.error != "MPI_ERR_IN_STATUS" || error.receives.empty()))
    return std::nullopt;

  const Confidence confidence = is_named || (found && found->is_that_message) ? certain
                                : found                                       ? likely
                                                                              : possible;
  Finding finding =
      usage_finding(words, confidence,
                    fmt::format("{}{}: {}", found || is_named ? "a message was truncated: " : "",
                                mpi_error_text(error, look_up), truncation_text(error, found, is_named)));
  constexpr std::size_t most_listed = 4;
  for (std::size_t i = 0;
       !found && error.receives.size() > 1 && i < std::min(error.receives.size(), most_listed); ++i) {
    const MessageEnd& receive = error.receives[i];
    finding.evidence.push_back(
        {{},
         0,
         fmt::format("{} {}, for {}", receive.call, message_from(receive.envelope), size_of(receive))});
  }
  finding.fixes.push_back(
      {error.receives.empty()
           ? "give the call the same count and datatype on all ranks"
           : "make the receive's count as large as the sender's, or ask for the size first with "
             "MPI_Probe and MPI_Get_count"});
  return finding;
}

std::optional<Finding> argument_finding(const JobFacts& facts, const LastWords& words,
                                        const SiteLookup& look_up) {
  const MpiError& error = words.error;
  const bool is_rank = record::is_listed(error.error, "MPI_ERR_RANK MPI_ERR_ROOT");
  // A handle from another MPI's header is invalid too.
  const bool is_handle =
      record::is_listed(error.error, "MPI_ERR_COMM MPI_ERR_TYPE MPI_ERR_OP MPI_ERR_GROUP MPI_ERR_REQUEST");
  if (!is_rank && !is_handle &&
      !record::is_listed(
          error.error, "MPI_ERR_BUFFER MPI_ERR_COUNT MPI_ERR_TAG MPI_ERR_TOPOLOGY MPI_ERR_DIMS MPI_ERR_ARG"))
    return std::nullopt;
  std::string summary = mpi_error_text(error, look_up);
  if (is_rank && error.comm_size > 0) summary += ": its communicator has " + counted(error.comm_size, "rank");
  // Under the launcher of another MPI, each process is alone.
  const bool is_alone = error.world_size <= 1;
  const bool may_be_setup =
      (is_rank && is_alone && (facts.attached > 1 || !facts.foreign_launcher.empty())) ||
      (!is_rank && facts.gpu.native_calls > 0);
  // MPI-IO gives some of these classes to failures of the system.
  const bool is_sure = !is_alone && !is_handle && !error.call.starts_with("MPI_File");
  return usage_finding(words, may_be_setup ? possible : is_sure ? certain : likely, std::move(summary));
}

struct LeakAdvice {
  MpiObject kind;
  const char* fix;
  // How the names of the calls start that fail once these have run out. Windows and files hold a
  // communicator.
  std::string_view victims;
  std::uint64_t too_many;  // MPICH has 2,048 communicators, and 262,144 requests
};

constexpr std::string_view context_users =
    "MPI_Comm_ MPI_Cart_ MPI_Graph_ MPI_Dist_ MPI_Intercomm_ MPI_Win_ MPI_File_open";
constexpr std::array<LeakAdvice, 5> leak_advice{{
    {MpiObject::communicator,
     "call MPI_Comm_free on each communicator that is no longer needed, or make it once and keep it",
     context_users, 500},
    {MpiObject::window,
     "call MPI_Win_free on each window that is no longer needed, or make it once and keep it", context_users,
     500},
    {MpiObject::file, "call MPI_File_close on each file that is no longer needed", context_users, 500},
    {MpiObject::datatype,
     "call MPI_Type_free on each datatype that is no longer needed, or make it once and keep it", "MPI_Type_",
     100'000},
    {MpiObject::request,
     "complete each request with MPI_Wait or MPI_Test, or give it up with MPI_Request_free", "MPI_", 200'000},
}};

const LeakAdvice& advice_on(const Leak& leak) {
  return *std::ranges::find(leak_advice, leak.kind, &LeakAdvice::kind);
}

// Nothing if the failure is of another kind.
std::optional<Confidence> explains_failure(const Leak& leak, const LastWords& words) {
  const MpiError& error = words.error;
  const LeakAdvice& advice = advice_on(leak);
  const bool is_cheap = leak.kind == MpiObject::datatype || leak.kind == MpiObject::request;
  const bool is_victim = std::ranges::any_of(record::split(advice.victims, " "), [&](std::string_view start) {
    return error.call.starts_with(start);
  });
  const bool mpi_says_so = std::ranges::any_of(error.message, [](const std::string& line) {
    return holds(line, "Too many communicators") || holds(line, "Cannot allocate context ID");
  });
  if (mpi_says_so)
    return is_cheap ? std::nullopt : std::optional(leak.count >= advice.too_many ? certain : likely);
  if (leak.fills_descriptors && error.call == "MPI_File_open") return likely;
  if (leak.count < advice.too_many) return std::nullopt;
  // A large allocation fails by itself.
  if (words.allocation && words.allocation->bytes < (64 << 20)) return is_cheap ? likely : possible;
  const bool has_run_out = record::is_listed(error.error, "MPI_ERR_OTHER MPI_ERR_INTERN MPI_ERR_UNKNOWN") ||
                           (error.error == "MPI_ERR_NO_MEM" && is_cheap) ||
                           (!error.message.empty() && error.message.front().starts_with("Assertion failed"));
  if (has_run_out) return is_victim ? likely : possible;
  return is_victim && !is_cheap && (error.error.empty() || error.error == "MPI_ERR_NO_MEM")
             ? std::optional(possible)
             : std::nullopt;
}

}  // namespace

std::string mpi_error_text(const MpiError& error, const SiteLookup& look_up) {
  const std::string call =
      error.arguments.empty() ? error.call : fmt::format("{}({})", error.call, error.arguments);
  const char* verb = error.returned ? "returned" : "failed with";
  const std::string what = !error.error.empty() ? error.error
                           : !error.message.empty()
                               ? fmt::format("\"{}\"", printable(error.message.front(), 120))
                               : "an error";
  return fmt::format("{}{} {} {}", call, at_site(error.site, look_up), verb, what);
}

std::optional<Finding> misuse_finding(const JobFacts& facts, const LastWords& words,
                                      const SiteLookup& look_up) {
  const MpiError& error = words.error;
  std::optional<Finding> finding = truncation_finding(facts, words, look_up);
  if (!finding) finding = argument_finding(facts, words, look_up);
  if (!finding) return std::nullopt;
  // The program may have dealt with it.
  if (error.returned) finding->confidence = std::max(finding->confidence, likely);
  for (const LastWords& other : facts.deaths.last_words) {
    if (other.error.call == error.call && other.error.site == error.site && other.error.error == error.error)
      finding->ranks.insert(other.rank);
  }
  return finding;
}

std::optional<Finding> leak_finding(const LastWords& words, const SiteLookup& look_up) {
  const Leak* worst = nullptr;
  Confidence confidence = possible;
  for (const Leak& leak : words.leaks) {
    const std::optional<Confidence> explains = explains_failure(leak, words);
    if (!explains ||
        (worst != nullptr && std::pair(confidence, leak.count) <= std::pair(*explains, worst->count)))
      continue;
    worst = &leak;
    confidence = *explains;
  }
  if (worst == nullptr) return std::nullopt;
  const std::string_view noun = names_of(worst->kind)[static_cast<std::size_t>(worst->kind)];
  Finding finding = usage_finding(
      words, confidence,
      fmt::format("the program has made {} and never freed them, most by {}{}, until no more could be made",
                  counted(worst->count, noun), worst->maker, at_site(worst->site, look_up)));
  if (!words.error.call.empty())
    finding.evidence.insert(finding.evidence.begin(), {{}, 0, mpi_error_text(words.error, look_up)});
  finding.fixes.push_back({advice_on(*worst).fix});
  return finding;
}

}  // namespace mpimedic::diagnose
