#include <algorithm>

#include "diagnose/finding_text.hpp"
#include "diagnose/markdown.hpp"
#include "diagnose/printable.hpp"
#include "unit/explain/support.hpp"

namespace explain_test {
namespace {

Finding sample_finding() {
  Finding finding{"a-cause",
                  Confidence::likely,
                  "it broke",
                  {},
                  {{"job.log", 3, "boom"}},
                  {{"mend"}, {"glue", true}},
                  "look",
                  {{{"job.log", 1, "hiss"}, "only steam"}}};
  for (const int rank : {0, 1, 2, 3}) finding.ranks.insert(rank);
  return finding;
}

TEST(Text, ShowsEachPart) {
  EXPECT_EQ(findings_text({sample_finding()}, "> "),
            "> a-cause (likely), ranks 0-3: it broke\n"
            ">   evidence: job.log:3: boom\n"
            ">   confirm:  look\n"
            ">   fix:      mend\n"
            ">             glue (tried here)\n"
            ">   harmless: job.log:1: hiss (only steam)\n");
  EXPECT_EQ(findings_text({}, "> "), "");
}

TEST(Text, IsAScreenfulAtMost) {
  Finding finding = sample_finding();
  finding.evidence.resize(100, finding.evidence.front());
  finding.fixes.resize(100, finding.fixes.front());
  finding.harmless.resize(100, finding.harmless.front());
  EXPECT_LE(std::ranges::count(findings_text(std::vector(100, finding), ""), '\n'), 35);
}

TEST(Text, IsSafeOnATerminal) {
  const std::string bad = "\xef\xbf\xbd";
  EXPECT_EQ(printable("é\t€\x1b[2J"), "é €" + bad + "[2J");
  EXPECT_EQ(printable("\xc2\x9b|\xe2\x80\xa8|\x7f|\xc0\x80|\xe2\x82"),
            bad + '|' + bad + '|' + bad + '|' + bad + '|' + bad);
  EXPECT_EQ(printable("ab€", 4), "ab...");
}

TEST(Markdown, MasksUsers) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"/home/ada/a.out and /data/ada_run, not canada", "/home/USER/a.out and /data/USER_run, not canada"},
      {"/Users/Ada.L/x C:\\Users\\bob\\x", "/Users/USER/x C:\\Users\\USER\\x"},
      {"/pscratch/sd/a/ada/x /home1/01234/bob /work2/01234/eve/x",
       "/pscratch/sd/a/USER/x /home1/01234/USER /work2/01234/USER/x"},
      {"[ada@login1 ~]$ ls ~bob/x USER=eve", "[USER@login1 ~]$ ls ~USER/x USER=USER"},
      {"/home/root/x: run as root", "/home/USER/x: run as root"},
      {"[mpiexec@n1] [proxy:0:0@n1] openmpi@4.1 /usr/lib/x",
       "[mpiexec@n1] [proxy:0:0@n1] openmpi@4.1 /usr/lib/x"}};
  for (const auto& [text, masked] : cases) EXPECT_EQ(UserNames().masked(text), masked);
}

TEST(Markdown, LogTextStaysText) {
  Finding finding = sample_finding();
  finding.summary = "no <img src=x> [a](b) for ada";
  finding.evidence = {{"/home/ada/a\n```.log", 1, "````\n# title"}};
  const std::string text = findings_markdown({.findings = {finding}, .footer = "End."}, {});
  EXPECT_PRED2(has, text, "no \\<img src=x\\> \\[a\\](b) for USER\n");
  EXPECT_PRED2(has, text, "\n`````text\n/home/USER/a ```.log:1: ```` # title\n`````\n");
}

}  // namespace
}  // namespace explain_test
