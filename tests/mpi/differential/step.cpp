#include "mpi/differential/step.hpp"

#include "mpi/support/driver.hpp"

namespace mpimedic::test {

Step::Step(int seed, int number)
    : shared(Random(seed).branch(number)),
      own(shared.branch(rank())),
      trial([this](int) { return draw_place(); }, own.next()),
      placement_(own.branch(0)),
      layout_choices_(own.branch(1)),
      title_("seed " + std::to_string(seed) + " step " + std::to_string(number) + ":") {}

void Step::describe(const std::string& words) {
  title_ += " " + words;
  watch(title_);
}

Trial::Place Step::draw_place() {
  const Memory memory = placement_.pick({Memory::host, Memory::pinned, Memory::device, Memory::device,
                                         Memory::device, Memory::pool, Memory::managed});
  describe(std::string("[") + name_of(memory) + "]");
  return {memory, placement_.below(driver::device_count())};
}

MPI_Datatype Step::layout_for(const Payload& payload) {
  const Layout layout = draw_layout(layout_choices_, payload);
  describe(layout.name);
  return layouts_.emplace_back(layout.type);
}

bool Step::draw_large() {
  const bool large = shared.one_in(3) && HAVE_LARGE_COUNTS;
  if (large) describe("large-count");
  return large;
}

Communicator Step::draw_communicator(bool allow_inter) {
  const int kind = shared.below(allow_inter ? 4 : 3);
  if (kind < 2) return Communicator::duplicate(MPI_COMM_WORLD);
  describe(kind == 2 ? "reversed" : "intercommunicator");
  if (kind == 3) return Communicator::between_first_and_rest();
  MPI_Comm reversed = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, 0, -rank(), &reversed);
  return Communicator(reversed);
}

void Step::complete(Requests& requests, RequestKinds kinds) {
  Completion call = own.pick(completion_calls());
  // MPICH and Intel MPI report an error in the status of these requests when there is none.
  const bool tests_all = call == Completion::testall || call == Completion::get_status_all;
  if (tests_all && kinds == RequestKinds::of_mpi_4 && !is_open_mpi()) call = Completion::waitall;
  const Statuses statuses = own.one_in(3) ? Statuses::ignored : Statuses::wanted;
  describe(name_of(call) + std::string(statuses == Statuses::ignored ? "-without-statuses" : ""));
  requests.shuffle(own);
  requests.complete(call, statuses);
}

Family::Family(const char* name, int weight, void (*run)(Step&)) : weight(weight), run(run) {
  all()[name] = this;
}

std::map<std::string, const Family*>& Family::all() {
  static std::map<std::string, const Family*> families;
  return families;
}

}  // namespace mpimedic::test
