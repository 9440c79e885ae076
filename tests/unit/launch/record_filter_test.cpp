#include "launch/process/record_filter.hpp"

#include <gtest/gtest.h>

#include <random>

#include "launch/line/line_label.hpp"
#include "record/format.hpp"

namespace mpimedic::launch {
namespace {

std::vector<std::string> all_labels() {
  std::vector<std::string> labels = open_mpi_labels();
  labels.insert(labels.end(), hydra_labels.begin(), hydra_labels.end());
  labels.emplace_back("<%h:%r %%>");
  return labels;
}

const std::vector<std::string> sample_labels{"",
                                             "[12] ",
                                             "[1,0]<stderr>:",
                                             "[1,0]<stderr>: ",
                                             "[1,0][node7:9225]<stderr>: ",
                                             "[prterun-node7-9233@1,0]<stderr>: ",
                                             "[Fri Dec 25 12:25:01 2026][1,0]<stderr>: ",
                                             "Fri Dec  4 12:24:59 2026<stderr>:",
                                             "Fri Dec 25 12:25:00 2026[1,0]<stderr>:",
                                             "2026-12-25 12:24:57 : ",
                                             "<node7.site:3 %>"};

struct Stream {
  explicit Stream(std::vector<std::string> labels = all_labels())
      : filter({"id7", std::move(labels)}, [this](const RankRecord& record) {
          texts.emplace_back(record.text);
          return shown;
        }) {}

  const std::string& feed(std::string_view bytes) {
    filter.feed(bytes, output);
    return output;
  }

  std::vector<std::string> texts;
  std::string shown;
  std::string output;
  RecordFilter filter;
};

std::string note(const std::string& text) { return "mpimedic@id7 note rank=0 | " + text + '\n'; }

TEST(RecordFilter, TakesTheLabelsOfSiteLaunchers) {
  Stream srun({rank_labels.begin(), rank_labels.end()});
  EXPECT_EQ(srun.feed(" 7: " + note("a") + "12: x\nP1  3: " + note("b")), "12: x\n");
  Stream pals({pals_labels.begin(), pals_labels.end()});
  EXPECT_EQ(pals.feed("nid001.site 3: " + note("a")), "");
  Stream script({script_labels.begin(), script_labels.end()});
  EXPECT_EQ(script.feed("0: " + note("a") + "step 5: " + note("b")), "step 5: ");
}

TEST(RecordFilter, KeepsOutputThatALauncherHasPutInsideARecord) {
  std::string line = "mpimedic@id7 moving rank=0 sum=???? launch=12345 | some words";
  record::fill_in_sum(line);
  EXPECT_EQ(Stream().feed(line + "\r\n"), "");
  for (std::size_t cut = line.find(" launch"); cut < line.size(); ++cut) {
    const std::string mixed = line.substr(0, cut) + "42\n" + line.substr(cut) + '\n';
    EXPECT_EQ(Stream().feed(mixed), mixed);
  }
}

TEST(RankRecord, HasEventRankFieldsAndText) {
  const RankRecord record =
      parse_record("error rank=3 cause=x bytes=12 launch=7 | a=b | c\r").value_or(RankRecord{});
  EXPECT_EQ(record.rank, 3);
  EXPECT_EQ(record.launch, 7U);
  EXPECT_FALSE(record.as<event::Note>());
  const event::Error error = record.as<event::Error>().value_or(event::Error{});
  EXPECT_EQ(error.cause, "x");
  EXPECT_FALSE(error.call);
  EXPECT_EQ(error.text, "a=b | c");
}

template <class Event>
std::string line_of(const Event& event) {
  std::string line(record::OutputLine("id7", 3, record::LaunchId::of(9, true), event).view());
  EXPECT_FALSE(record::has_wrong_sum(line.substr(0, line.size() - 1)));
  return line.erase(line.find(record::sum_key), record::blank_sum.size());
}

// Logs of earlier releases hold these.
TEST(RankRecord, AWaitKeepsItsForm) {
  std::string pending;
  record::append_item(pending, event::Pending{"MPI_Irecv", record::OperationRole::receive, 1, -1, 7, 4});
  record::append_item(pending, event::Pending{});
  EXPECT_EQ(
      line_of(event::Wait{.why = record::Occasion::stall,
                          .state = record::RankState::waiting,
                          .ms = 400,
                          .call = "MPI_Waitall",
                          .lists = {.pending = {pending}},
                          .parts = 0,
                          .text = "a.c:9"}),
      "mpimedic@id7 wait rank=3 why=stall state=waiting ms=400 call=MPI_Waitall needs=any more=1 exact=0 "
      "threads=1 works=0 pending=MPI_Irecv:r:1:-1:7:4,:u:0:0:0:0 parts=0 launch=9 child=1 | a.c:9\n");
}

TEST(RankRecord, NoValueOrTextBreaksTheLine) {
  EXPECT_EQ(line_of(event::Error{.cause = "a | b\n", .text = "c\nd"}),
            "mpimedic@id7 error rank=3 cause=a_|_b_ launch=9 child=1 | c d\n");
  EXPECT_EQ(line_of(event::Note{.text = std::string(5000, 'x')}).size() + record::blank_sum.size(),
            record::max_line);
}

TEST(RankRecord, AMalformedValueLeavesTheDefault) {
  const RankRecord record = parse_record("wait rank=0 state=asleep ms=-4 more=no parts=1x comms=1:0:2:5:,1:0")
                                .value_or(RankRecord{});
  const event::Wait wait = record.as<event::Wait>().value_or(event::Wait{.more = false});
  EXPECT_EQ(wait.state, record::RankState::busy);
  EXPECT_EQ(wait.ms, 0U);
  EXPECT_TRUE(wait.more);
  EXPECT_FALSE(wait.parts);
  std::vector<std::uint64_t> counts;
  EXPECT_FALSE(read_items(wait.lists.comms, [&](const auto& item) { counts.push_back(item.collectives); }));
  EXPECT_EQ(counts, std::vector<std::uint64_t>{5});
}

TEST(RankRecord, RefusesWhatTheGuardNeverWrites) {
  for (const char* body :
       {"", "note", "note rank=x", "note rank=99999999999", "note rank=0 stray", "note rank=0 | \t"}) {
    EXPECT_FALSE(parse_record(body)) << body;
  }
}

TEST(RecordFilter, DropsEachLabelWithItsRecord) {
  for (const std::string& label : sample_labels) {
    Stream stream;
    EXPECT_EQ(stream.feed((label + "before\n").append(label).append(note("x")) + "after\n"),
              label + "before\nafter\n");
    EXPECT_EQ(stream.texts.size(), 1U);
  }
}

TEST(RecordFilter, KeepsTextThatOnlyLooksLikeALabel) {
  Stream stream(open_mpi_labels());
  EXPECT_EQ(stream.feed("[3] " + note("x")), "[3] ");
}

TEST(RecordFilter, PassesAnUnfinishedLineAtOnce) {
  Stream stream;
  EXPECT_EQ(stream.feed("\r[===>   ] 40%"), "\r[===>   ] 40%");
  EXPECT_FALSE(stream.filter.holds_a_guess());
}

TEST(RecordFilter, ReleasesAWrongGuess) {
  Stream stream;
  EXPECT_EQ(stream.feed("starting mpi"), "starting ");
  ASSERT_TRUE(stream.filter.holds_a_guess());
  stream.filter.release(stream.output);
  EXPECT_EQ(stream.output, "starting mpi");
}

TEST(RecordFilter, WaitsForTheRestOfARecord) {
  Stream stream;
  EXPECT_EQ(stream.feed("mpimedic@id7 note ra"), "");
  EXPECT_FALSE(stream.filter.holds_a_guess());
  EXPECT_EQ(stream.feed("nk=0 | x\n"), "");
  EXPECT_EQ(stream.texts, std::vector<std::string>{"x"});
}

TEST(RecordFilter, HoldsNoMoreThanALine) {
  const std::string endless =
      "mpimedic@id7 note rank=0 | " + std::string(record::max_line + CopyMark::longest, 'x') + '!';
  EXPECT_EQ(Stream().feed(endless), endless);
}

TEST(RecordFilter, FindsARecordAfterACutOne) {
  Stream stream;
  EXPECT_EQ(stream.feed("mpimedic@id7 note rank=1 | cut" + note("whole")), "mpimedic@id7 note rank=1 | cut");
  EXPECT_EQ(stream.texts, std::vector<std::string>{"whole"});
}

TEST(RecordFilter, ShowsOwnLinesOnAFreshLine) {
  Stream stream;
  stream.shown = "own\n";
  EXPECT_EQ(stream.feed("50%" + note("x") + note("y")), "50%\nown\nown\n");
}

TEST(RecordFilter, TakesOutACopyOfWhatTheLinkHasBroughtAndIgnoresIt) {
  std::vector<std::string> texts;
  RecordFilter filter(
      {.run_id = "id7", .labels = {}, .is_new = [](const CopyMark& mark) { return mark.end > 20; }},
      [&](const RankRecord& record) { return texts.emplace_back(record.text), ""; });
  std::string output;
  filter.feed("mpimedic@id7 #a:14 note rank=0 | old\nown\nmpimedic@id7 #a:28 note rank=0 | new\n", output);
  EXPECT_EQ(output, "own\n");
  EXPECT_EQ(texts, std::vector<std::string>{"new"});
}

std::string random_job_output(std::mt19937& random) {
  static const std::vector<std::string> near_misses{"mpimedic@",
                                                    "mpimedic@id7",
                                                    "mpimedic@id77 note rank=0 | other job\n",
                                                    "mpimedic@id7 no record\n",
                                                    "mmmpi",
                                                    "[[0] ",
                                                    "\r\n"};
  std::string bytes;
  switch (random() % 4) {
    case 0: bytes = near_misses[random() % near_misses.size()]; break;
    case 1: bytes = sample_labels[random() % sample_labels.size()]; break;
    case 2: bytes.assign(random() % 3000, 'x'); break;
    default:
      std::generate_n(std::back_inserter(bytes), random() % 200, [&] { return static_cast<char>(random()); });
  }
  // Text that ends like a label cannot be told from one.
  return bytes + "!\n"[random() % 2];
}

TEST(RecordFilter, AnyChunkingGivesTheSameBytesAndRecords) {
  for (unsigned seed = 0; seed < 150; ++seed) {
    std::mt19937 random(seed);
    std::string input;
    std::string expected;
    std::vector<std::string> texts;
    for (int piece = 0; piece < 12; ++piece) {
      if (random() % 3 == 0) {
        texts.push_back("text " + std::to_string(random()));
        input += sample_labels[random() % sample_labels.size()] + note(texts.back());
      } else {
        const std::string bytes = random_job_output(random);
        input += bytes;
        expected += bytes;
      }
    }

    Stream stream;
    const std::size_t largest_chunk = std::size_t{4} << random() % 11;
    for (std::size_t at = 0, length = 0; at < input.size(); at += length) {
      length = 1 + random() % largest_chunk;
      stream.feed(std::string_view(input).substr(at, length));
    }
    stream.filter.release(stream.output);
    ASSERT_EQ(stream.output, expected) << "seed " << seed;
    ASSERT_EQ(stream.texts, texts) << "seed " << seed;
  }
}

}  // namespace
}  // namespace mpimedic::launch
