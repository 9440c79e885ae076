#include <algorithm>
#include <random>

#include "diagnose/rules/message_text.hpp"
#include "diagnose/rules/rule_book.hpp"
#include "diagnose/stack/classifier.hpp"
#include "unit/explain/support.hpp"

namespace explain_test {
namespace {

std::string error_of(const std::string& text) {
  try {
    Rules::parse({{"site.toml", text}});
  } catch (const RuleError& error) {
    return error.what();
  }
  return "no error";
}

TEST(RuleFile, TheBuiltInRulesPassTheChecksOfASiteFile) {
  std::vector<RuleFile> files = Rules::built_in_files();
  for (RuleFile& file : files) file.site = true;
  EXPECT_FALSE(Rules::parse(files).summary("stack-overflow").empty());
}

TEST(RuleFile, ErrorsNameTheFileTheLineAndTheKey) {
  const std::string start = "version = 1\n[[cause]]\nid = 'a'\nsummary = 's'\n";
  const std::string clue = start + "[[cause.clue]]\nweight = 50\n";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "site.toml:1: version: this key is missing"},
      {"version = 2\nnovelty = 1", "site.toml:1: version: this mpimedic reads version 1"},
      {"version = 1\n[[cause]\n", "site.toml:2: "},
      {"version = 1\n[cause]\n", "site.toml:2: cause: give a list of tables"},
      {"version = 1\n[[cause]]\nid = 'a'", "site.toml:3: id: no rule gives a summary for 'a'"},
      {"version = 1\n[[cause]]\nid = 'A b'", "site.toml:3: id: use only"},
      {start + "sumary = 'x'", "site.toml:5: sumary: unknown key"},
      {start + "explains = 'b'", "site.toml:5: explains: no rule defines the cause 'b'"},
      {start + "[[cause.fix]]\ntext = 'x'\nmpi = 'b'", "site.toml:7: mpi: no [mpi] table has 'b'"},
      {start + "[[cause.clue]]\nmatch = 'word'\nweight = 101", "site.toml:7: weight: give a whole number"},
      {clue, "site.toml:5: match: this key is missing"},
      {clue + "match = 3", "site.toml:7: match: give a string"},
      {clue + "match = [\n'fine',\n'open (']", "site.toml:9: match: bad pattern: missing )"},
      {clue + "match = 'word|.*'", "site.toml:7: match: 'word|.*' needs no text"},
      {clue + "with = 'failed|b'", "site.toml:7: with: no rule defines the sign 'b'"},
      {clue + "crash = {signal = 'sigsegv'}", "site.toml:7: signal: 'sigsegv' matches none of"},
      {"version = 1\n[[sign]]\nid = 'a'\nwith = 'b'\n[[sign]]\nid = 'b'\nwith = 'a'", "depends on itself"}};
  for (const auto& [text, error] : cases) EXPECT_PRED2(has, error_of(text), error);
}

const std::string fix_rules = R"(version = 1
mpi = {one = "One MPI", two = "Two"}
scheduler = {queue = "Queue"}
setup = [{mpi = "one", match = 'One MPI v(?P<version>[\d.]+)'}, {mpi = "two", match = "derived", weight = 80}]
[[cause]]
id = "a"
summary = "s"
fix = [{text = "rebuild", rebuild = true}, {text = "old", mpi = "one", before = "4.1"},
       {text = "new", mpi = "one", from = "4.1"}, {text = "other", mpi = "two"}, {text = "ask", scheduler = "queue"}]
)";

std::string fixes_for(const Rules& rules, const mpimedic::diagnose::Setup& setup) {
  std::string text;
  for (const Fix& fix : rules.fixes("a", setup)) text += fix.text + "; ";
  return text;
}

TEST(Fixes, FollowTheSetupAndAreLabelledWhereItIsOpen) {
  const Rules rules = Rules::parse({{"built-in", fix_rules, false}});
  EXPECT_EQ(fixes_for(rules, {}),
            "One MPI before 4.1: old; One MPI from 4.1: new; Two: other; Queue: ask; rebuild; ");
  EXPECT_EQ(fixes_for(rules, {"one", "4.0.7", "queue"}), "old; ask; rebuild; ");
  EXPECT_EQ(fixes_for(rules, {"one", "4.10", "other"}), "new; rebuild; ");
  EXPECT_EQ(fixes_for(rules, {"one", "4", "other"}),
            "One MPI before 4.1: old; One MPI from 4.1: new; rebuild; ");
  EXPECT_TRUE(rules.fixes("unknown", {}).empty());
}

TEST(Fixes, ASitesComeFirst) {
  const Rules rules =
      Rules::parse({{"built-in", fix_rules, false},
                    {"site", "version = 1\n[[cause]]\nid = 'a'\nfix = [{text = 'module', rebuild = true}]"}});
  EXPECT_EQ(fixes_for(rules, {"two", "", "other"}), "module; other; rebuild; ");
}

TEST(Fixes, TakeTheirWordsFromTheGpu) {
  const Rules rules = Rules::parse({{"site", R"(version = 1
gpu = {one = "One", two = "Two", third = "Third"}
gpu_words = {tool = {one = "a", two = "b"}}
setup = [{gpu = "one", match = "first"}, {gpu = "two", match = "second"}]
cause = [{id = "a", summary = "s", fix = [{text = "run {gpu:tool} now"}, {text = "only", gpu = "two"}]}]
)"}});
  EXPECT_EQ(fixes_for(rules, {}), "run a or b now; Two: only; ");
  EXPECT_EQ(fixes_for(rules, {.gpu = "two", .gpu_at_hand = "one"}), "run b now; only; ");
  EXPECT_EQ(fixes_for(rules, {.gpu_at_hand = "one"}), "run a now; ");
  EXPECT_EQ(fixes_for(rules, {.gpu = "third"}), "");
  EXPECT_EQ(diagnose(rules, "second").setup.gpu, "two");
  EXPECT_EQ(diagnose(rules, "first\nsecond").setup.gpu, "");
  EXPECT_PRED2(has, error_of("version = 1\ncause = [{id = 'a', summary = 's', confirm = '{gpu:tool}'}]"),
               "no [gpu_words] table has 'tool'");
}

TEST(Fixes, NoneThatIsBuiltInSpeaksOfAnotherVendor) {
  const Rules rules = Rules::parse(Rules::built_in_files());
  const std::map<std::string, Pattern> foreign{
      {"nvidia", Pattern(R"(rocm|\bhsa|\bhip|\bze_|level zero|sycl|xpu)")},
      {"amd", Pattern(R"(nvidia|cuda|gdr|compute-sanitizer|\bze_|level zero|sycl|xpu|I_MPI_OFFLOAD)")},
      {"intel", Pattern(R"(nvidia|cuda|gdr|compute-sanitizer|\bhsa|\bhip|rocm-|ROCR_)")}};
  for (const auto& [gpu, words] : foreign) {
    const mpimedic::diagnose::Setup setup{
        .signs = {"julia", "ucx", "slingshot", "kernel-fault", "tcp-within-nodes"}, .gpu = gpu};
    for (const auto& [id, cause] : rules.book().causes) {
      // Only NVIDIA's GPUs have that MPI.
      if (id == "spectrum-gpu-hooks") continue;
      std::vector<Fix> advice = rules.fixes(id, setup);
      EXPECT_FALSE(advice.empty()) << id << ' ' << gpu;
      advice.push_back({rules.confirm(id, setup)});
      EXPECT_EQ(advice.back().text.empty(), cause.confirm.empty()) << id << ' ' << gpu;
      for (const Clue& clue : cause.clues) advice.push_back({rules.for_gpu(clue.confirm, setup)});
      for (const Fix& fix : advice) EXPECT_FALSE(words.find(fix.text)) << gpu << ": " << fix.text;
    }
  }
}

TEST(Fixes, OfferRomioOnlyWhereOpenMpiHasIt) {
  const Rules rules = Rules::parse(Rules::built_in_files());
  const auto offers_it = [&rules](const std::string& version) {
    return std::ranges::any_of(rules.fixes("mpiio-sharedfp", {"openmpi", version}),
                               [](const Fix& fix) { return has(fix.text, "OMPI_MCA_io=^ompio"); });
  };
  EXPECT_TRUE(offers_it("5.0.7"));
  EXPECT_FALSE(offers_it("6.0.0"));
}

TEST(FrameRules, GiveMpiAllOfItsLibraries) {
  const Rules rules = Rules::parse(Rules::built_in_files());
  for (const char* path : {"/lib/libopen_mpi.so.0", "/lib/libcollectives.so.3", "/lib/libmxm.so.2"})
    EXPECT_EQ(owner_of_library(rules.book().frames, path), Owner::mpi) << path;
  EXPECT_NE(owner_of_library(rules.book().frames, "/opt/openmpi/libsolver.so"), Owner::mpi);
}

TEST(SetupRules, ReadALogOrAnyText) {
  const Rules rules = Rules::parse({{"built-in", fix_rules, false}});
  EXPECT_EQ(rules.describe(rules.setup_from("One  MPI v4.1.2, package")), "One MPI 4.1.2");
  EXPECT_EQ(rules.describe(diagnose(rules, "One MPI v4.1.2.").setup), "One MPI 4.1.2");
  EXPECT_EQ(rules.describe(diagnose(rules, "One MPI v4.1.2\nderived").setup), "Two");
  EXPECT_EQ(rules.describe(diagnose(rules, "derived", {.setup = {"one"}}).setup), "One MPI");
  EXPECT_EQ(rules.describe(rules.setup_named("onempi/5.0")), "One MPI 5.0");
  EXPECT_THROW(rules.setup_named("three"), RuleError);
}

std::string random_expression(std::mt19937& random, int depth) {
  const std::vector<std::string> atoms{"a",   "b",    "ab",  "B",    " ",    "1",     ".",
                                       "\\.", "\\d",  "\\b", "[ab]", "[^a]", "[a-c]", "\\x61",
                                       "\\D", "[12]", "aba", "1ab",  "b a",  "A.B",   "\xc3\xa9"};
  const std::vector<std::string> repeats{"", "", "", "", "?", "*", "+", "{2}", "{0,2}", "+?"};
  std::string text;
  for (std::size_t count = 1 + random() % 4; count > 0; --count) {
    text += depth < 2 && random() % 4 == 0 ? "(?:" + random_expression(random, depth + 1) + '|' +
                                                 random_expression(random, depth + 1) + ')'
                                           : atoms[random() % atoms.size()];
    text += repeats[random() % repeats.size()];
  }
  return text;
}

TEST(Property, TheFilterKeepsEveryPatternThatMatches) {
  std::mt19937 random(4);
  Patterns patterns;
  for (int count = 0; count < 600; ++count) patterns.emplace_back(random_expression(random, 0));
  std::vector<std::string_view> expressions;
  for (const Pattern& pattern : patterns) expressions.emplace_back(pattern.source());
  const PatternFilter filter(expressions);
  const std::vector<std::string> pieces{"a", "ab", "b", "1", "2", ".", " ", "\n", "\xc3\xa9"};
  std::size_t matches = 0;
  std::size_t left_out = 0;
  for (int trial = 0; trial < 300; ++trial) {
    std::string text;
    for (std::size_t count = random() % 12; count > 0; --count) text += pieces[random() % pieces.size()];
    std::string shape = shape_of(text);
    std::ranges::replace(shape, '\n', ' ');
    const std::vector<int> candidates = filter.candidates(shape);
    left_out += patterns.size() - candidates.size();
    for (std::size_t index = 0; index < patterns.size(); ++index) {
      if (!patterns[index].found_in(text)) continue;
      ++matches;
      EXPECT_TRUE(std::ranges::binary_search(candidates, static_cast<int>(index)))
          << expressions[index] << " in " << text;
    }
  }
  EXPECT_GT(matches, 10'000U);
  EXPECT_GT(left_out, 10'000U);
}

}  // namespace
}  // namespace explain_test
