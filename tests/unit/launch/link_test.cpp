// The link between the keepers and `run`, with both ends in this process.
#include <fmt/core.h>
#include <gtest/gtest.h>
#include <sys/wait.h>

#include <csignal>
#include <random>

#include "launch/line/one_node.hpp"
#include "launch/link/collector.hpp"
#include "launch/link/uplink.hpp"
#include "launch/rank/forwarder.hpp"
#include "launch/rank/rank_output.hpp"

namespace mpimedic::launch {
namespace {

using Bodies = std::vector<std::string>;

// Some need several datagrams.
Bodies numbered_bodies(int count, int rank = 0) {
  Bodies bodies;
  for (int number = 0; number < count; ++number)
    bodies.push_back(fmt::format("note rank={} | {}{}", rank, number, std::string(number * 331 % 1900, '.')));
  return bodies;
}

void serve_until(const std::vector<Service*>& services, const std::function<bool()>& is_done) {
  const auto deadline = Service::Clock::now() + std::chrono::minutes(1);
  while (!is_done()) {
    ASSERT_LT(Service::Clock::now(), deadline);
    std::vector<pollfd> events;
    for (const Service* service : services) service->add_awaited(events);
    poll(events.data(), events.size(), 5);
    for (Service* service : services) service->advance();
  }
}

// Stands between one keeper and `run`. It loses, repeats and holds back datagrams, in both directions.
class BadNetwork final : public Service {
 public:
  explicit BadNetwork(const Contact& run) : contact(run), run_(run.addresses.front()) {
    SocketAddress& own = contact.addresses.front();
    own = SocketAddress::parse(loopback_host, "0").value_or(own);
    socket_ = own.open(bind);
    socklen_t size = own.size();
    getsockname(socket_.get(), own.get(), &size);
  }

  void add_awaited(std::vector<pollfd>& events) const override {
    events.push_back({socket_.get(), POLLIN, 0});
  }
  Clock::time_point due() const override { return never; }
  void advance() override {
    std::string bytes(Datagram::most_bytes, '\0');
    SocketAddress source;
    socklen_t size = sizeof source.storage;
    const ssize_t got = recvfrom(socket_.get(), bytes.data(), bytes.size(), 0, source.get(), &size);
    if (got < 0) return;
    bytes.resize(static_cast<std::size_t>(got));
    seen += bytes;
    const bool is_from_run = source.port() == run_.port();
    if (!is_from_run) keeper_ = source;
    sent_.emplace_back(bytes, is_from_run ? keeper_ : run_);
    if (random_() % 8 != 0) pass(sent_.back());
    if (random_() % 3 == 0) pass(sent_[random_() % sent_.size()]);
  }

  Contact contact;
  std::string seen;

 private:
  void pass(const std::pair<std::string, SocketAddress>& datagram) const {
    const auto& [bytes, address] = datagram;
    sendto(socket_.get(), bytes.data(), bytes.size(), 0, address.get(), address.size());
  }

  SocketAddress run_, keeper_;
  Descriptor socket_;
  std::vector<std::pair<std::string, SocketAddress>> sent_;
  std::mt19937 random_{1};
};

class Link : public testing::Test {
 protected:
  Uplink::Fallback fallback() {
    return [this](std::string_view body, const std::optional<CopyMark>& mark) {
      copies.emplace_back(body, mark);
    };
  }
  Contact contact() const { return run.contact().value_or(Contact{}); }

  Bodies received;
  std::vector<std::pair<std::string, std::optional<CopyMark>>> copies;
  Collector run{"id", Collector::Reach::this_node,
                [this](std::string_view body) { received.emplace_back(body); }};
};

TEST(Datagram, OpensOnlyUnchangedWithItsKeyAndInItsDirection) {
  const LinkKey key = new_link_key();
  const Datagram datagram{1, 2, 3, 4, 5, true, std::string(Datagram::most_payload, 'x')};
  const std::string sealed = seal(datagram, Direction::to_run, key);
  EXPECT_EQ(unseal(sealed, Direction::to_run, key), datagram);
  EXPECT_FALSE(unseal(sealed, Direction::to_keeper, key));
  EXPECT_FALSE(unseal(sealed, Direction::to_run, new_link_key()));
  for (std::size_t at = 0; at < sealed.size(); ++at) {
    std::string changed = sealed;
    changed[at] = static_cast<char>(changed[at] ^ 1);
    EXPECT_FALSE(unseal(changed, Direction::to_run, key));
    EXPECT_FALSE(unseal(sealed.substr(0, at), Direction::to_run, key));
  }
}

TEST(Contact, LeadsToTheLoopbackAddressFromRunsOwnNodeOnly) {
  const auto routes = [](const std::string& network, const std::string& addresses) {
    std::string hosts;
    const auto contact = Contact::parse(fmt::format("id,{:064},{},{}", 7, network, addresses));
    for (const SocketAddress& address : contact.value_or(Contact{}).routes()) hosts += address.host() + ' ';
    return hosts;
  };
  const std::string addresses = "127.0.0.1/5,203.0.113.7/6,2001:db8::7/7";
  EXPECT_EQ(routes(own_network(), addresses), "127.0.0.1 ");
  EXPECT_EQ(routes("another", addresses), "203.0.113.7 2001:db8::7 ");
  for (const std::string& own : own_hosts()) EXPECT_EQ(routes("another", own + "/5"), "");
  EXPECT_EQ(routes("another", "localhost/5"), "");
}

TEST(Streams, SkipWhatAKeeperCanNoLongerSend) {
  Streams streams;
  Bodies lines;
  const auto keep = [&](std::string_view line) { lines.emplace_back(line); };
  EXPECT_EQ(streams.add({.offset = 0, .payload = "one\ntw"}, keep), 6U);
  EXPECT_EQ(streams.add({.offset = 14, .payload = "four\n"}, keep), 6U);
  EXPECT_EQ(streams.add({.offset = 14, .oldest = 14, .payload = "four\n"}, keep), 19U);
  EXPECT_EQ(lines, (Bodies{"one", "four"}));
}

TEST_F(Link, BringsEachRecordOnceAndInOrderOverABadNetwork) {
  BadNetwork network(contact());
  Uplink keeper(network.contact, fallback());
  const Bodies bodies = numbered_bodies(60);
  for (const std::string& body : bodies) keeper.send(body);
  serve_until({&run, &network, &keeper}, [&] { return keeper.has_confirmed(keeper.sent()); });
  EXPECT_EQ(received, bodies);
  EXPECT_EQ(network.seen.find("note"), std::string::npos);
}

// Whether the copies or the datagrams that have waited are read first, and in any mix.
TEST_F(Link, GivesEachRecordOnceWhenRunWasStoppedMidway) {
  const Bodies bodies = numbered_bodies(12);
  for (const std::size_t copies_first : {0, 2, 8}) {
    received.clear();
    copies.clear();
    Uplink keeper(contact(), fallback());
    for (std::size_t number = 0; number < bodies.size(); ++number) {
      keeper.send(bodies[number]);
      if (number != 3) continue;
      serve_until({&run, &keeper}, [&] { return keeper.has_confirmed(keeper.sent()); });
      copies.clear();
    }
    serve_until({&keeper}, [&] { return keeper.is_late(); });
    ASSERT_EQ(copies.size(), 8U);
    for (std::size_t index = 0; index <= copies.size(); ++index) {
      if (index == copies_first)
        serve_until({&run, &keeper}, [&] { return keeper.has_confirmed(keeper.sent()); });
      if (index < copies.size() && run.is_new(copies[index].second.value_or(CopyMark{})))
        received.push_back(copies[index].first);
    }
    EXPECT_EQ(received, bodies);
    EXPECT_FALSE(keeper.is_late());
  }
}

TEST_F(Link, TakesNothingFromAnotherJobAndDoesNotAnswerIt) {
  Contact other = contact();
  other.key = new_link_key();
  Uplink stranger(other, fallback());
  stranger.send("note rank=0 | stranger");
  const Descriptor noise = contact().addresses.front().open(connect);
  for (std::size_t size = 0; size < 4000; size += 50)
    send(noise.get(), std::string(size, 'x').data(), size, 0);
  Uplink keeper(contact(), [](auto&&... /*unused*/) {});
  keeper.send("note rank=0 | own");
  serve_until({&run, &stranger, &keeper}, [&] { return stranger.is_late() && !received.empty(); });
  EXPECT_EQ(received, Bodies{"note rank=0 | own"});
  EXPECT_EQ(copies.size(), 1U);
  char reply = 0;
  EXPECT_LT(recv(noise.get(), &reply, 1, 0), 0);
}

TEST_F(Link, IsLostForGoodOnceRunHasGone) {
  Uplink keeper(contact(), fallback());
  serve_until({&run, &keeper}, [&] { return keeper.has_confirmed(0); });
  run.finish();
  keeper.send("note rank=0 | late");
  serve_until({&keeper}, [&] { return keeper.is_late(); });
  EXPECT_TRUE(keeper.is_lost());
  EXPECT_FALSE(keeper.finish());
  EXPECT_EQ(copies.size(), 1U);
}

TEST_F(Link, AsksEachKeeperOnceAndDoesNotWaitForADeadOne) {
  BadNetwork network(contact());
  Uplink keeper(network.contact, fallback());
  {
    Uplink killed(contact(), fallback());
    serve_until({&run, &network, &keeper, &killed},
                [&] { return keeper.has_confirmed(0) && killed.has_confirmed(0); });
  }
  run.ask_all("stacks");
  Bodies questions;
  serve_until({&run, &network, &keeper}, [&] {
    if (const std::optional<std::string> question = keeper.take_question()) {
      questions.push_back(*question);
      for (const std::string& body : numbered_bodies(20)) keeper.send(body);
      keeper.finish_answer();
    }
    return !questions.empty() && run.is_answered();
  });
  EXPECT_EQ(questions, Bodies{"stacks"});
  EXPECT_EQ(received, numbered_bodies(20));
}

TEST_F(Link, AKeeperAnswersForAStoppedRank) {
  setenv(record::variable::run_id, "id", 1);
  export_contact(contact());
  Descriptor listener = listen_as_keeper();
  const pid_t rank = fork();
  if (rank == 0) {
    write_line(record::OutputLine("id", 5, record::LaunchId::of(9, false), event::Alive{}).view());
    raise(SIGSTOP);
    _exit(0);
  }
  Forwarder keeper(std::move(listener), rank, [&](const Question& question) {
    for (const KeptProcess& process : question.processes) {
      const std::string text = fmt::format("{} of {}", question.text, process.pid);
      question.answer(
          record::OutputLine("id", process.rank, process.launch, event::Note{.text = text}).view());
    }
  });
  waitpid(rank, nullptr, WUNTRACED);
  serve_until({&run, &keeper}, [&] { return !received.empty(); });
  run.ask_all("stacks");
  serve_until({&run, &keeper}, [&] { return received.size() > 1 && run.is_answered(); });
  kill(rank, SIGKILL);
  waitpid(rank, nullptr, 0);
  export_contact(std::nullopt);
  for (const char* name : {record::variable::run_id, record::variable::keeper}) unsetenv(name);

  ASSERT_EQ(received.size(), 2U);
  EXPECT_TRUE(received[1].starts_with("note rank=5 ")) << received[1];
  EXPECT_TRUE(received[1].ends_with(fmt::format(" launch=9 | stacks of {}", rank))) << received[1];
}

TEST(OneNode, IsTakenOnlyForAPlainLine) {
  const auto stays = [](const Grammar& launcher, Command words) {
    words.insert(words.begin(), "/proc/self/exe");
    return stays_on_one_node(words, &launcher);
  };
  if (!stays(open_mpi_4, {"-n", "2", "app", "--host"})) GTEST_SKIP() << "this is inside a scheduler's job";
  EXPECT_TRUE(stays(mpich_hydra, {"-n", "2", "app"}));
  EXPECT_FALSE(stays(open_mpi_4, {"-H", "a,b", "app"}));
  EXPECT_FALSE(stays(open_mpi_5, {"--hostfile", "h", "app"}));
  EXPECT_FALSE(stays(mpich_hydra, {"-n", "1", "app", ":", "-host", "b", "app"}));
  EXPECT_FALSE(stays(intel_hydra, {"-f", "h", "app"}));
  EXPECT_FALSE(stays(slurm_srun, {"app"}));
  setenv("HYDRA_HOST_FILE", "h", 1);
  EXPECT_FALSE(stays(mpich_hydra, {"-n", "2", "app"}));
  unsetenv("HYDRA_HOST_FILE");
}

}  // namespace
}  // namespace mpimedic::launch
