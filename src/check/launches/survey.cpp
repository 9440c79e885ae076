#include "check/launches/survey.hpp"

#include "check/step/messages.hpp"
#include "launch/system/text.hpp"
#include "record/probe_protocol.hpp"

namespace mpimedic::check {
namespace {

namespace protocol = record::probe;

std::vector<Node> nodes_of(const std::map<int, Place>& places) {
  std::vector<Node> nodes;
  std::map<std::string, std::size_t> index_by_identity;
  for (const auto& [rank, place] : places) {
    const auto [entry, is_new] = index_by_identity.emplace(place.node, nodes.size());
    if (is_new) nodes.push_back({place.host, {}});
    nodes[entry->second].ranks.push_back(rank);
  }
  return nodes;
}

}  // namespace

std::map<std::string, std::string> Survey::variables() const { return variables_in(first()); }

std::map<std::string, diagnose::RankSet> Survey::ranks_by(
    const std::function<std::string(const Place&)>& of) const {
  std::map<std::string, diagnose::RankSet> groups;
  for (const auto& [rank, place] : places) groups[of(place)].insert(rank);
  return groups;
}

std::vector<record::GpuVendor> Survey::gpu_candidates(record::GpuVendors preferred) const {
  const auto of_any_rank = [this](record::GpuVendors Place::*member) {
    record::GpuVendors vendors;
    for (const auto& [rank, place] : places) vendors |= place.*member;
    return vendors;
  };
  const record::GpuVendors of_program = of_any_rank(&Place::program_gpus);
  const record::GpuVendors of_mpi = of_any_rank(&Place::mpi_gpus);
  const record::GpuVendors on_nodes = of_any_rank(&Place::gpus_on_node);
  std::vector<record::GpuVendor> vendors(record::gpu_vendors.begin(), record::gpu_vendors.end());
  std::erase_if(vendors,
                [&](record::GpuVendor vendor) { return !of_program.or_else(vendor).has_any(vendor); });
  // hwloc brings runtimes into an MPI too, so those count only beside a GPU.
  std::ranges::stable_sort(vendors, std::greater<>(), [&](record::GpuVendor vendor) {
    return std::tuple(preferred.has_any(vendor), on_nodes.has_any(vendor),
                      on_nodes.has_any(vendor) && of_mpi.has_any(vendor));
  });
  return vendors;
}

// Field by field, since ranks usually differ in one variable at most, and a command line has its limits.
void Survey::imitate_program(Task& task) const {
  const auto add_for = [&](const diagnose::RankSet& ranks) -> protocol::ForRanks& {
    return task.changes.emplace_back(
        protocol::ForRanks{.on = ranks.size() == places.size() ? "all" : ranks.ranges()});
  };
  std::map<protocol::Strings, diagnose::RankSet> libraries;
  for (const auto& [rank, place] : places) libraries[place.library].insert(rank);
  for (const auto& [paths, ranks] : libraries) add_for(ranks).library = paths;
  for (const auto& [from, to] : {std::pair{&Place::gpu_library, &protocol::ForRanks::gpu_library},
                                 {&Place::limit, &protocol::ForRanks::limit},
                                 {&Place::set, &protocol::ForRanks::set},
                                 {&Place::unset, &protocol::ForRanks::unset}}) {
    std::map<std::string, diagnose::RankSet> items;
    for (const auto& [rank, place] : places) {
      for (const std::string& item : place.*from) items[item].insert(rank);
    }
    for (const auto& [item, ranks] : items) add_for(ranks).*to = {item};
  }
}

Survey survey_ranks(Launcher& launcher) {
  Survey survey;
  std::set<int> started;
  const Task task{.work = protocol::Work::scout, .start_ms = launcher.limits().launch.count()};
  survey.launched = launcher.launch(task, {}, [&](int rank, const Message& message) {
    if (message.is<protocol::Hello>()) started.insert(rank);
    if (auto place = message.as<Place>()) survey.places.emplace(rank, std::move(*place));
    if (!message.is<protocol::Missed>()) return Next::go_on;
    if (!survey.missed) survey.missed = message.as<protocol::Missed>();
    return Next::end_it;
  });
  survey.ranks_started = !started.empty();
  if (survey.places.size() != started.size() || !survey.launched.succeeded) survey.places.clear();
  survey.nodes = nodes_of(survey.places);
  return survey;
}

std::int64_t limit_in(const Place& place, std::string_view name, bool hard) {
  for (const std::string& entry : hard ? place.hard_limit : place.limit) {
    const auto [limit, value] = launch::assignment_in(entry);
    if (limit == name) return launch::parse_number<std::int64_t>(value).value_or(0);
  }
  return protocol::unlimited;
}

}  // namespace mpimedic::check
