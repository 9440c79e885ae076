#include "launch/watch/fold.hpp"

#include <algorithm>

#include "diagnose/job/job_summary.hpp"
#include "record/format.hpp"

namespace mpimedic::launch {
namespace {

std::optional<std::string> add_message(diagnose::MessageGroup& group, const RankRecord& record) {
  group.ranks.insert(record.rank);
  for (diagnose::Message& message : group.messages) {
    if (message.text == record.text) {
      message.ranks.insert(record.rank);
      return std::nullopt;
    }
  }
  if (group.messages.size() == Fold::most_texts_per_cause) {
    ++group.omitted;
    return std::nullopt;
  }
  diagnose::Message& message = group.messages.emplace_back();
  message.text = record.text;
  message.ranks.insert(record.rank);
  return diagnose::attributed_text(message);
}

}  // namespace

std::optional<std::string> Fold::add(const RankRecord& record) {
  positions_.add(record);
  deaths_.add(record);
  if (const auto error = record.as<event::Error>()) return add_message(errors_of(error->cause), record);
  if (const auto note = record.as<event::Note>()) {
    if (note->cannot_stage) facts_.cannot_stage = true;
    return add_message(facts_.notes, record);
  }
  if (const auto init = record.as<event::Init>()) add_init(record.rank, *init);
  if (const auto start = record.as<event::Start>()) facts_.foreign_launcher = start->text;
  if (const auto attach = record.as<event::Attach>()) add_attach(record.rank, *attach);
  if (const auto native = record.as<event::Native>()) add_native(record.rank, *native);
  if (const auto crash = record.as<event::Crash>()) add_gpu_use(crash->use);
  if (const auto summary = record.as<event::Summary>()) add_summary(record.rank, *summary);
  return std::nullopt;
}

diagnose::JobFacts Fold::facts() const {
  diagnose::JobFacts facts = facts_;
  facts.deaths = deaths_.deaths();
  for (const auto& [rank, running] : running_by_rank_) facts.unfinished += running;
  if (!attached_ranks_.empty() && largest_size_ > attached_ranks_.size()) {
    facts.unseen = largest_size_ - attached_ranks_.size();
    facts.starting = guarded_ranks_.size() - attached_ranks_.size();
  }
  // A rank that crashed sent no totals, but each of its native records stands for a call.
  facts.gpu.native_calls = std::max(facts.gpu.native_calls, native_records_);
  // Strict mode and calls that cannot be staged refuse a buffer only because it is on a GPU.
  const bool refused = std::any_of(facts.errors.begin(), facts.errors.end(), [](const auto& group) {
    return group.cause == record::cause::strict || group.cause == record::cause::unsupported;
  });
  facts.gpu_used = facts.gpu_used || refused || facts.gpu.copied_calls() > 0 || facts.gpu.native_calls > 0;
  return facts;
}

void Fold::add_gpu_use(const event::GpuUse& use) {
  facts_.used_gpus |= use.gpus;
  facts_.gpus_at_hand |= use.gpus_at_hand;
  if (use.other_gpu) facts_.has_other_gpu = true;
}

void Fold::add_init(int rank, const event::Init& init) {
  guarded_ranks_.insert(rank);
  facts_.reached_init = true;
  facts_.library = init.text;
}

void Fold::add_attach(int rank, const event::Attach& attach) {
  ++facts_.attached;
  facts_.library = attach.text;
  ++running_by_rank_[rank];
  attached_ranks_.insert(rank);
  guarded_ranks_.insert(rank);
  largest_size_ = std::max<std::uint64_t>(largest_size_, std::max(attach.size, 0));
  if (attach.abi == "mpich") facts_.mpi_has_mpich_abi = true;
  facts_.claimed_gpus |= attach.claims_gpu;
  add_gpu_use(attach.use);
}

void Fold::add_native(int rank, const event::Native& native) {
  ++native_records_;
  facts_.used_gpus |= native.gpus;
  facts_.passed_gpus |= native.gpus;
  facts_.native_ranks.insert(rank);
  const std::string memory(native.memory);
  if (!facts_.native_calls_by_memory.contains(memory)) facts_.readable_memory.insert(memory);
  if (!native.readable) facts_.readable_memory.erase(memory);
  facts_.native_calls_by_memory[memory].emplace(native.call);
}

void Fold::add_summary(int rank, const event::Summary& summary) {
  const auto running = running_by_rank_.find(rank);
  if (summary.mpi && running != running_by_rank_.end()) {
    if (--running->second == 0) running_by_rank_.erase(running);
    facts_.reporting_ranks.insert(rank);
  }
  if (summary.gpu) facts_.gpu_used = true;
  facts_.initialised_gpus |= summary.driver;
  add_gpu_use(summary.use);
  if (summary.staged_calls != 0) facts_.staging_ranks.insert(rank);
  if (summary.direct_calls != 0) facts_.direct_ranks.insert(rank);
  if (summary.native_calls != 0) facts_.native_ranks.insert(rank);
  facts_.gpu.staged_calls += summary.staged_calls;
  facts_.gpu.staged_bytes += summary.staged_bytes;
  facts_.gpu.native_calls += summary.native_calls;
  facts_.gpu.direct_calls += summary.direct_calls;
}

diagnose::MessageGroup& Fold::errors_of(std::string_view cause) {
  for (diagnose::MessageGroup& group : facts_.errors) {
    if (group.cause == cause) return group;
  }
  diagnose::MessageGroup& group = facts_.errors.emplace_back();
  group.cause = cause;
  return group;
}

}  // namespace mpimedic::launch
