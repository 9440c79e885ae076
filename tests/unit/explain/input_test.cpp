#include <algorithm>
#include <array>
#include <random>

#include "diagnose/log/line_buffer.hpp"
#include "diagnose/log/prefix.hpp"
#include "diagnose/rules/message_text.hpp"
#include "unit/explain/support.hpp"

namespace explain_test {
namespace {

using namespace std::string_literals;

const Rules& tank_rules() {
  static const Rules rules =
      rules_of(cause("tank", 95, R"(match = '^the coolant tank has run dry after \d+ steps')"));
  return rules;
}

const std::string tank_line = "The coolant tank has run dry after 12 steps";

// The line of the first finding's first evidence; 0 for no finding.
std::uint64_t tank_found_at(std::string_view log) {
  const Diagnosis diagnosis = diagnose(tank_rules(), log);
  return diagnosis.findings.empty() ? 0 : diagnosis.findings.front().evidence.at(0).line;
}

TEST(Prefix, IsRemovedAndGivesTheRank) {
  const std::vector<std::pair<std::string, int>> prefixes{{"[node-7.x:01234] ", -1},
                                                          {"[n1:823  :0:823]    ", -1},
                                                          {"[1,5]<stderr>:", 5},
                                                          {"[prterun-n1-77@1,6]<stdout>: ", 6},
                                                          {"[1,2][n1:55]<stderr>: ", 2},
                                                          {"  17: ", 17},
                                                          {"[3] ", 3},
                                                          {"[4]", 4},
                                                          {"[rank8]: ", 8},
                                                          {"> > ", -1},
                                                          {"2024-05-01T12:00:00.1234567Z 9: ", 9},
                                                          {"2024-05-01 12:00:00,123 ", -1},
                                                          {"[12:00:00] ", -1},
                                                          {"[1668693503.473099] [n1:5:0] ", -1},
                                                          {"web_1  | ", -1},
                                                          {"==123== ", -1},
                                                          {"build\tRun tests\t2024-05-01T12:00:00.1Z ", -1},
                                                          {"Wed Feb 22 23:01:58 2023[1,7]<stderr>:", 7},
                                                          {"    12\t", -1},
                                                          {"2452 [n1:5] ", -1},
                                                          {"```", -1},
                                                          {"node01: ", -1},
                                                          {"x3005c0s1.hsn.example 12: ", 12},
                                                          {"Feb  2 23:01:58 ", -1},
                                                          {"Feb 22 23:01:58 n1 app[7]: ", -1}};
  for (const auto& [prefix, rank] : prefixes) {
    const std::string line = prefix + "some text";
    EXPECT_EQ(logs::strip_prefixes(line).message, "some text") << prefix;
    EXPECT_EQ(logs::strip_prefixes(line).rank, rank) << prefix;
  }
}

TEST(Prefix, LeavesWhatBelongsToTheMessage) {
  for (const char* line : {"[proxy:0:0@n1] failed", "[mpiexec@n1] failed", "128 slots are needed", "a b | c",
                           "[[1,1],0] failed", "[ RUN      ] Test", "10.1.2.3 is down", "python3: failed",
                           "libfoo.so.40: failed", "E1234: failed"}) {
    EXPECT_EQ(logs::strip_prefixes(line).message, line);
  }
}

TEST(Input, SavedFormsReadAlike) {
  std::string utf16 = "\xff\xfe";
  for (const char c : "a\r\n\r\n" + tank_line + "\r\n") utf16 += c + "\0"s;
  for (const std::string& log :
       {"a\n\n" + tank_line + "\n", "a\n\n" + tank_line, "a\r\n\r\n" + tank_line + "\r\n",
        "a\r\r" + tank_line + "\r", "a\n10%\r20%\n30%\r" + tank_line,
        "a\n\n\x1b[1;31m" + tank_line + "\x1b[0m", utf16, "a\n\n\x1b]0;title\a\x1b(B\x1b" + tank_line,
        "a\n\xff\x80\x01\n\0\0"s + tank_line + "\xfe",
        "a\n\nTHE  COOLANT\tTANK\xc2\xa0HAS RUN DRY AFTER 1 STEPS"s, "a\n\n\xef\xbb\xbf" + tank_line}) {
    EXPECT_EQ(tank_found_at(log), 3U) << log;
  }
  EXPECT_EQ(tank_found_at("a\nnot: " + tank_line), 0U);
}

TEST(Input, TextIsFoundWhereverItIsWrapped) {
  for (const std::string prefix : {"", "> ", "[1,0]<stderr>:", "[n1:5] "}) {
    for (std::size_t width = 12; width < tank_line.size(); ++width) {
      std::string log = "start\n";
      for (std::string_view rest = tank_line; !rest.empty();) {
        const std::size_t end = rest.size() <= width ? rest.size() : rest.rfind(' ', width);
        log += prefix + std::string(rest.substr(0, end)) + "\r\n";
        rest.remove_prefix(std::min(end + 1, rest.size()));
      }
      EXPECT_EQ(tank_found_at(log), 2U) << log;
    }
  }
}

TEST(Input, AWildcardStaysWithinItsLine) {
  const Rules rules = rules_of(cause("a", 95, "match = ['coolant .*leaks', 'boiler [^:]*bursts']"));
  EXPECT_EQ(verdict(rules, "coolant is fine\nthe roof leaks\nboiler is fine\na pipe bursts"), "");
  EXPECT_EQ(verdict(rules, "coolant pipe leaks"), "a certain");
}

TEST(Input, PiecesOfAnySizeGiveTheSameResult) {
  const std::string log =
      repeated("\x1b[32mstep 1\x1b[0m\r\n", 5000) + "The coolant tank\r\nhas run dry after 3 steps\r\nend";
  for (const std::size_t size : {1, 7, 4096, 65535, 65537}) {
    LogAnalysis analysis(tank_rules());
    for (std::size_t at = 0; at < log.size(); at += size)
      analysis.feed(std::string_view(log).substr(at, size));
    const Diagnosis diagnosis = analysis.finish();
    ASSERT_EQ(diagnosis.findings.size(), 1U) << size;
    EXPECT_EQ(diagnosis.findings[0].evidence.at(0).line, 5001U);
    EXPECT_EQ(diagnosis.lines, 5003U);
  }
}

TEST(Input, AnErrorIsFoundAnywhereInALongLine) {
  const Rules rules = rules_of(cause("a", 95, "match = 'tank has run dry'"));
  for (std::size_t at = 4070; at < 4110; at += 3) {
    const std::string log = "a\n" + std::string(at, 'z') + "tank has run dry" + std::string(9000, 'z');
    const Evidence evidence = diagnose(rules, log).findings.at(0).evidence.at(0);
    EXPECT_EQ(evidence.line, 2U);
    EXPECT_TRUE(has(evidence.text, "tank has run dry")) << at;
    EXPECT_LT(evidence.text.size(), 400U);
  }
}

TEST(Input, NumbersCountAfterAFloodOfOneShape) {
  const Rules rules = rules_of(cause("a", 95, R"(match = 'pump error 80[34]\b')") +
                               cause("b", 95, R"(match = '\b10\.9\.8\.7\b')"));
  const std::string flood = repeated("pump error 801 at 10.9.8.6\n", 500);
  EXPECT_EQ(verdict(rules, flood), "");
  EXPECT_EQ(verdict(rules, flood + "pump error 804 at 10.9.8.6\n"), "a certain");
  EXPECT_EQ(verdict(rules, flood + "pump error 801 at 10.9.8.7\n"), "b certain");
}

TEST(Input, AFloodRemembersOnlyTheNumbersThatDecide) {
  const Rules rules = rules_of(cause("a", 95,
                                     R"(match = 'pump error 0x8f\b')"
                                     "\nunless = 'in test 7'"));
  const auto line = [](const std::string& test, const std::string& first, const std::string& second) {
    return "In  test\t" + test + ":    Pump error " + first + ",   pump error " + second + '\n';
  };
  const std::string flood = repeated(line("1", "0x11", "0x11"), 100);
  EXPECT_EQ(verdict(rules, flood + line("1", "0x8f", "0x11")), "a certain");
  EXPECT_EQ(verdict(rules, flood + line("1", "0x11", "0x8F")), "a certain");
  EXPECT_EQ(verdict(rules, flood + line("7", "0x8f", "0x11")), "");
  EXPECT_EQ(verdict(rules, flood + line("7", "0x8f", "0x11") + line("1", "0x8f", "0x11")), "a certain");
}

TEST(Input, WrappedTextIsFoundAfterMoreShapesThanAreKept) {
  std::string log;
  for (int i = 0; i < 40'000; ++i) {
    log += "coolant ";
    for (int rest = i; rest > 0; rest /= 20) log += static_cast<char>('g' + rest % 20);
    log += '\n';
  }
  EXPECT_EQ(tank_found_at(log + "The coolant tank has\nrun dry after 2 steps"), 40'001U);
}

TEST(Input, WrappedTextIsFoundAtEveryLineOfALog) {
  for (std::size_t before = 0; before < 560; before += before < 40 || before > 500 ? 1 : 23) {
    std::string log;
    for (std::size_t line = 0; line < before; ++line) log += std::string(1 + line % 30, 'z') + '\n';
    log += "The coolant\ntank has\nrun dry\nafter 2 steps\n" + repeated("and so on\n", 20);
    EXPECT_EQ(tank_found_at(log), before + 1);
  }
}

TEST(Input, APatternNeedsNoLongWord) {
  const Rules rules = rules_of(cause("a", 95, R"(match = '^E\d+ [a-z]+$')"));
  EXPECT_EQ(verdict(rules, repeated("E12 7\n", 100) + "e12 pump"), "a certain");
}

TEST(Input, AReportMayFollowAProgressLineThatHasNoNewline) {
  const Rules rules =
      rules_of(cause("a", 95, "crash = {signal = 'abrt'}") + cause("b", 95, "match = 'bad tank'"));
  EXPECT_EQ(verdict(rules, "step 100Aborted (core dumped)"), "a certain");
  EXPECT_EQ(verdict(rules, "step 100Bad tank"), "b certain");
}

TEST(Input, RanksAreFolded) {
  std::string log;
  for (int rank = 2999; rank >= 0; --rank)
    log += rank == 5 ? "" : std::to_string(rank) + ": " + tank_line + '\n';
  EXPECT_EQ(diagnose(tank_rules(), log).findings.at(0).ranks.ranges(), "0-4,6-2999");
  EXPECT_EQ(diagnose(tank_rules(), tank_line + " on rank 7").findings.at(0).ranks.ranges(), "7");
  EXPECT_EQ(diagnose(tank_rules(), tank_line + " sending to rank 7").findings.at(0).ranks.ranges(), "");
  EXPECT_EQ(diagnose(tank_rules(), "3: Test command: a\n3: " + tank_line).findings.at(0).ranks.ranges(), "");
}

TEST(Input, FilesKeepTheirOwnNamesAndNumbers) {
  LogAnalysis analysis(tank_rules());
  analysis.begin_file("out");
  analysis.feed("one\ntwo\nno newline");
  analysis.begin_file("err");
  analysis.feed(tank_line);
  const Evidence evidence = analysis.finish().findings.at(0).evidence.at(0);
  EXPECT_EQ(evidence.file, "err");
  EXPECT_EQ(evidence.line, 1U);
}

TEST(Input, OwnLinesReachTheCallback) {
  std::vector<std::string> lines;
  AnalysisOptions options;
  options.on_own_line = [&](const LogLine& line) {
    lines.push_back(std::to_string(line.number) + '/' + std::to_string(line.rank) + '/' +
                    std::string(line.message));
  };
  diagnose(tank_rules(), "a\n4: \x1b[1mmpimedic: rank 4: hello\r\nb\n", options);
  EXPECT_EQ(lines, std::vector<std::string>{"2/4/mpimedic: rank 4: hello"});
}

std::string random_text(std::mt19937& random, std::string_view alphabet, std::size_t size) {
  std::string text(size, ' ');
  for (char& c : text) c = alphabet[random() % alphabet.size()];
  return text;
}

TEST(Property, LinesAreCleanedAlikeInOnePieceAndByteByByte) {
  std::mt19937 random(6);
  const auto numbered = [](const logs::LineBuffer& buffer) {
    std::string text;
    for (const auto& line : buffer.lines()) (text += std::to_string(line.number) + ':') += buffer.text(line);
    return text;
  };
  const std::array alphabets{"aaaaaaaaaaaaaaaa\t\n\r\0\1\x1b\x1b[[3;m]\a\xc2\xa0"s, "a\0\2\t"s,
                             std::string(60, 'a') + "\r\n\x1b[m"};
  for (std::size_t round = 0; round < 60; ++round) {
    const std::string bytes = random_text(random, alphabets.at(round % alphabets.size()), 10'000);
    logs::LineBuffer whole;
    logs::LineBuffer single;
    whole.append(bytes);
    for (const char& c : bytes) single.append({&c, 1});
    whole.end_input();
    single.end_input();
    EXPECT_EQ(numbered(whole), numbered(single));
  }
}

TEST(MessageText, IsFoldedAndHasAShape) {
  EXPECT_EQ(collapse_blanks(" \tA  b\n c\t"), " A b\n c ");
  EXPECT_EQ(folded("Rank\t 7 DIED"), "rank 7 died");
  EXPECT_EQ(shape_of("face 12 at 0x7fAB, 1.5e-3 of node07z"), "face 00 at 0x0000, 0.00-0 of node00z");
}

TEST(Property, ShuffledPiecesOfLogsAreSurvived) {
  const std::vector<std::string> pieces{"\n",
                                        "\n",
                                        "\n",
                                        " ",
                                        "#0 ",
                                        "#1 ",
                                        "[n:1] ",
                                        "[n:2] ",
                                        "[ 0] ",
                                        "[ 1] ",
                                        "0: ",
                                        "0x7f00 ",
                                        "in ",
                                        "at ",
                                        " at ",
                                        "from ",
                                        "f",
                                        "(",
                                        ")",
                                        "()",
                                        "[0x1]",
                                        "]",
                                        "/lib/libc.so.6",
                                        "a.c:1",
                                        "(unknown line)",
                                        "Caught signal ",
                                        "11",
                                        "Signal: ",
                                        "Segmentation fault",
                                        "Failing at address: ",
                                        "==== backtrace",
                                        "Stack walkback for Rank ",
                                        "@",
                                        "File \"",
                                        "\"",
                                        "mpimedic: ",
                                        "a (likely)",
                                        ": ",
                                        ", ranks ",
                                        "9999999999",
                                        "-",
                                        "\x1b",
                                        "\xff",
                                        "\t",
                                        "task ",
                                        "MPI_",
                                        "???"};
  const Rules rules = Rules::parse(Rules::built_in_files());
  std::mt19937 random(3);
  std::size_t findings = 0;
  for (int round = 0; round < 10; ++round) {
    std::string log;
    for (int i = 0; i < 8000; ++i) log += pieces[random() % pieces.size()];
    findings += diagnose(rules, log).findings.size();
  }
  EXPECT_GT(findings, 0U);
}

}  // namespace
}  // namespace explain_test
