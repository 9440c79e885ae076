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

record::GpuVendors vendors_in(const RankRecord& record, std::string_view key) {
  return record::GpuVendors::of_bits(record.number(key));
}

}  // namespace

std::optional<std::string> Fold::add(const RankRecord& record) {
  positions_.add(record);
  deaths_.add(record);
  facts_.used_gpus |= vendors_in(record, "gpus");
  facts_.gpus_at_hand |= vendors_in(record, "gpus_at_hand");
  if (record.number("other_gpu") != 0) facts_.has_other_gpu = true;
  if (record.number("cannot_stage") != 0) facts_.cannot_stage = true;
  if (record.event == record::event::error) return add_message(errors_of(record.value("cause")), record);
  if (record.event == record::event::note) return add_message(facts_.notes, record);
  if (record.event == record::event::init) add_init(record);
  if (record.event == record::event::start) facts_.foreign_launcher = record.text;
  if (record.event == record::event::attach) add_attach(record);
  if (record.event == record::event::native) add_native(record);
  if (record.event == record::event::summary) add_summary(record);
  return std::nullopt;
}

diagnose::JobFacts Fold::facts() const {
  diagnose::JobFacts facts = facts_;
  facts.deaths = deaths_.deaths();
  for (const auto& [rank, running] : running_by_rank_) facts.unfinished += running;
  if (!attached_ranks_.empty() && largest_size_ > attached_ranks_.size()) {
    facts.unseen = largest_size_ - attached_ranks_.size();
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

void Fold::add_init(const RankRecord& record) {
  facts_.reached_init = true;
  facts_.library = record.text;
}

void Fold::add_attach(const RankRecord& record) {
  ++facts_.attached;
  facts_.library = record.text;
  ++running_by_rank_[record.rank];
  attached_ranks_.insert(record.rank);
  largest_size_ = std::max(largest_size_, record.number("size"));
  if (record.value("abi") == "mpich") facts_.mpi_has_mpich_abi = true;
  facts_.claimed_gpus |= vendors_in(record, "claims_gpu");
}

void Fold::add_native(const RankRecord& record) {
  ++native_records_;
  facts_.passed_gpus |= vendors_in(record, "gpus");
  facts_.native_ranks.insert(record.rank);
  const std::string memory(record.value("memory"));
  if (!facts_.native_calls_by_memory.contains(memory)) facts_.readable_memory.insert(memory);
  if (record.number("readable") == 0) facts_.readable_memory.erase(memory);
  facts_.native_calls_by_memory[memory].emplace(record.value("call"));
}

void Fold::add_summary(const RankRecord& record) {
  const auto running = running_by_rank_.find(record.rank);
  if (record.number("mpi") != 0 && running != running_by_rank_.end()) {
    if (--running->second == 0) running_by_rank_.erase(running);
    facts_.reporting_ranks.insert(record.rank);
  }
  if (record.number("gpu") != 0) facts_.gpu_used = true;
  facts_.initialised_gpus |= vendors_in(record, "driver");
  if (record.number("staged_calls") != 0) facts_.staging_ranks.insert(record.rank);
  if (record.number("direct_calls") != 0) facts_.direct_ranks.insert(record.rank);
  if (record.number("native_calls") != 0) facts_.native_ranks.insert(record.rank);
  facts_.gpu.staged_calls += record.number("staged_calls");
  facts_.gpu.staged_bytes += record.number("staged_bytes");
  facts_.gpu.native_calls += record.number("native_calls");
  facts_.gpu.direct_calls += record.number("direct_calls");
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
