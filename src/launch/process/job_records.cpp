#include "launch/process/job_records.hpp"

#include "launch/process/fallback.hpp"
#include "record/settings.hpp"

namespace mpimedic::launch {

JobRecords::JobRecords(const std::string& run_id, Collector::Reach reach, Handler handler)
    : handler_(std::move(handler)), collector_(run_id, reach, [this](std::string_view body) {
        if (const std::optional<RankRecord> record = parse_record(body)) take(*record, unread_output_);
      }) {
  if (!environment_value(record::variable::run_id).empty())
    outer_.emplace(Contact::inherited(), fallback_to([this](const std::string& line) { lines_ += line; }));
  export_contact(collector_.contact());
}

RecordFilter JobRecords::filter(RecordFilter::Settings settings) {
  settings.is_new = [this](const CopyMark& mark) { return collector_.is_new(mark); };
  return {std::move(settings), [this](const RankRecord& record) {
            take(record, 0);
            return std::exchange(lines_, {});
          }};
}

void JobRecords::follow(JobProcess& job) {
  job_ = &job;
  job.serve_too(*this);
}

void JobRecords::finish() {
  unread_output_ = 0;
  collector_.finish();
  if (outer_) outer_->finish();
  show();
}

void JobRecords::add_awaited(std::vector<pollfd>& events) const {
  collector_.add_awaited(events);
  if (outer_) outer_->add_awaited(events);
}

Service::Clock::time_point JobRecords::due() const {
  return std::min(collector_.due(), outer_ ? outer_->due() : never);
}

void JobRecords::advance() {
  unread_output_ = job_->unread_output();
  collector_.advance();
  if (outer_) {
    outer_->advance();
    if (const std::optional<std::string> question = outer_->take_question()) {
      collector_.ask_all(*question);
      owes_answer_ = true;
    }
    if (owes_answer_ && collector_.is_answered()) {
      outer_->finish_answer();
      owes_answer_ = false;
    }
  }
  show();
}

void JobRecords::take(const RankRecord& record, std::size_t unread_output) {
  lines_ += handler_(record, unread_output);
  if (outer_) outer_->send(record.body());
}

void JobRecords::show() {
  if (!lines_.empty()) job_->say(std::exchange(lines_, {}));
}

}  // namespace mpimedic::launch
