#include "check/launches/survey.hpp"

#include "check/step/messages.hpp"
#include "launch/system/text.hpp"
#include "record/probe_protocol.hpp"

namespace mpimedic::check {
namespace {

namespace protocol = record::probe;

std::vector<Node> nodes_of(const std::map<int, Message>& places) {
  std::vector<Node> nodes;
  std::map<std::string, std::size_t> index_by_identity;
  for (const auto& [rank, place] : places) {
    const auto [entry, is_new] = index_by_identity.emplace(place.text("node"), nodes.size());
    if (is_new) nodes.push_back({place.text("host"), {}});
    nodes[entry->second].ranks.push_back(rank);
  }
  return nodes;
}

}  // namespace

std::map<std::string, std::string> Survey::variables() const { return variables_in(first()); }

std::map<std::string, diagnose::RankSet> Survey::ranks_by(
    const std::function<std::string(const Message&)>& of) const {
  std::map<std::string, diagnose::RankSet> groups;
  for (const auto& [rank, place] : places) groups[of(place)].insert(rank);
  return groups;
}

std::vector<record::GpuVendor> Survey::gpu_candidates(record::GpuVendors preferred) const {
  const auto of_any_rank = [this](const char* key) {
    record::GpuVendors vendors;
    for (const auto& [rank, place] : places) vendors |= record::GpuVendors::of_bits(place.number(key));
    return vendors;
  };
  const record::GpuVendors of_program = of_any_rank("program_gpus");
  const record::GpuVendors of_mpi = of_any_rank("mpi_gpus");
  const record::GpuVendors on_nodes = of_any_rank("gpus_on_node");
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
void Survey::imitate_program(Message& task) const {
  const auto add_for = [&](const diagnose::RankSet& ranks) {
    task.add("on", ranks.size() == places.size() ? "all" : ranks.ranges());
  };
  std::map<std::pair<std::string, std::string>, diagnose::RankSet> settings;
  std::map<std::vector<std::string>, diagnose::RankSet> libraries;
  for (const auto& [rank, place] : places) {
    libraries[place.all("library")].insert(rank);
    for (const auto& field : place.fields()) {
      if (launch::is_listed(field.first, "set unset limit gpu_library")) settings[field].insert(rank);
    }
  }
  for (const auto& [paths, ranks] : libraries) {
    add_for(ranks);
    for (const std::string& path : paths) task.add("library", path);
  }
  for (const auto& [field, ranks] : settings) {
    add_for(ranks);
    task.add(field.first, field.second);
  }
}

Survey survey_ranks(Launcher& launcher) {
  Survey survey;
  std::set<int> started;
  const Message task = Message(protocol::scout_task).add("start_ms", launcher.limits().launch.count());
  survey.launched = launcher.launch(task, {}, [&](int rank, const Message& message) {
    if (message.kind() == protocol::hello) started.insert(rank);
    if (message.kind() == protocol::place) survey.places.emplace(rank, message);
    if (message.kind() != protocol::missed) return Next::go_on;
    if (survey.missed.kind().empty()) survey.missed = message;
    return Next::end_it;
  });
  survey.ranks_started = !started.empty();
  if (survey.places.size() != started.size() || !survey.launched.succeeded) survey.places.clear();
  survey.nodes = nodes_of(survey.places);
  return survey;
}

std::int64_t limit_in(const Message& place, std::string_view name, bool hard) {
  for (const std::string& entry : place.all(hard ? "hard_limit" : "limit")) {
    const auto [limit, value] = launch::assignment_in(entry);
    if (limit == name) return launch::parse_number<std::int64_t>(value).value_or(0);
  }
  return protocol::unlimited;
}

}  // namespace mpimedic::check
