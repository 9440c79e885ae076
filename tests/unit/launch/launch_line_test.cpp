#include "launch/line/launch_line.hpp"

#include <gtest/gtest.h>

#include <random>
#include <set>

#include "launch/exec.hpp"
#include "launch/line/job_plan.hpp"
#include "launch/line/launcher_help.hpp"
#include "launch/system/preload.hpp"
#include "launch/system/text.hpp"

namespace mpimedic::launch {
namespace {

const std::array grammars{&open_mpi_4,      &open_mpi_5,   &mpich_hydra,   &intel_hydra, &standard_mpiexec,
                          &spectrum_mpirun, &pals_mpiexec, &slurm_srun,    &lsf_jsrun,   &llnl_lrun,
                          &flux_run,        &cray_aprun,   &apptainer_exec};

Command words(std::string_view line) {
  const auto pieces = split(line, " ");
  return {pieces.begin(), pieces.end()};
}

LaunchLine parse(const Grammar& grammar, const std::string& arguments) {
  return parse_launch_line(grammar, words("mpiexec " + arguments));
}

// The programs with spaces between them, or the refusal.
std::string programs(const Grammar& grammar, const std::string& arguments) {
  try {
    std::string found;
    for (const ProgramWord& program : parse(grammar, arguments).programs) {
      found += (found.empty() ? "" : " ") + words(arguments).at(program.index - 1);
    }
    return found;
  } catch (const Failure& failure) {
    return failure.what();
  }
}

TEST(LaunchLine, OpenMpi) {
  for (const Grammar* grammar : {&open_mpi_4, &open_mpi_5}) {
    EXPECT_EQ(programs(*grammar, "-np 4 --mca btl self,vader -x A=1 -bind-to none app -n 2"), "app");
    EXPECT_EQ(programs(*grammar, "--map-by ppr:2:node -N 2 a x : -c 1 -- -b"), "a -b");
  }
  EXPECT_EQ(programs(open_mpi_4, "-qvn 4 --dvm --display-topo app"), "app");
  EXPECT_EQ(programs(open_mpi_5, "--dvm file --np=4 --oversub --prtemca a b --mca=a b app"), "app");
}

TEST(LaunchLine, Hydra) {
  for (const Grammar* grammar : {&mpich_hydra, &intel_hydra}) {
    EXPECT_EQ(programs(*grammar, "-genv A 1 -genv B=2 -genv=C 3 -genv=D=4 --np=2 a : -env E x=y b"), "a b");
  }
  EXPECT_EQ(programs(mpich_hydra, "--NP 2 -Prepend-Rank app"), "app");
  EXPECT_EQ(programs(intel_hydra, "-check_mpi libVTmc.so -perhost 2 -s all app"), "app");
  EXPECT_EQ(programs(intel_hydra, "-check_mpi app"), "app");
}

TEST(LaunchLine, SiteLaunchers) {
  EXPECT_EQ(programs(slurm_srun, "-K -k -I5 --exclusive --mem 1G --cpu-b=none --mpibind=off a -n 2 : -vn2 b"),
            "a b");
  EXPECT_EQ(programs(slurm_srun, "-N1 : -N2 -- app"), "app");
  EXPECT_EQ(programs(slurm_srun, "-n2 --multi-prog file argument"), "");
  EXPECT_EQ(programs(lsf_jsrun, "-h dir -M -gpu -EA=1 -bpacked:7 app : x"), "app");
  EXPECT_EQ(programs(llnl_lrun, "-vvv --pack --threads 2 -g1 app"), "app");
  EXPECT_EQ(programs(flux_run, "-v mini run -o mpibind=off -x --env=-* flux multi-prog file"), "flux");
  EXPECT_EQ(programs(cray_aprun, "-bq -cc none -ss -e A=1 -d2 a : -n 1 b"), "a b");
  EXPECT_EQ(programs(pals_mpiexec, "-ppn 4 --env A=1 -env B 2 --cpu-bind depth -d8 a : -np 1 b"), "a b");
  EXPECT_EQ(programs(pals_mpiexec, "-genvall --no-vni -o out.%r -e err.%r -envall -- a"), "a");
  EXPECT_EQ(programs(cray_aprun, "-eA=1 -beb=2 -n 2 a"), "a");
  EXPECT_EQ(programs(cray_aprun, "--silent -n 2 a"), "a");
  EXPECT_EQ(programs(spectrum_mpirun, "-gpu -aff off -mca a b -stdio=p a : -aff b"), "a b");
}

TEST(LaunchLine, CountsRanksWhereTheLineDecides) {
  const auto expect = [](const Grammar& grammar, std::optional<std::uint64_t> ranks, const Command& lines) {
    for (const std::string& line : lines) EXPECT_EQ(parse(grammar, line + " app").ranks, ranks) << line;
  };
  expect(lsf_jsrun, 4,
         {"-p 4", "-p4", "--np=4", "--np 4", "-ip4", "-n4", "-n 2 -a 2", "--nrs=2 --tasks=2", "-n1 -p4",
          "-p1 -p4"});
  expect(lsf_jsrun, std::nullopt, {"-r1", "-a1", "-n ALL_HOSTS", "-p-1", "-p 99999999999"});
  expect(llnl_lrun, 4, {"-p4", "-n4", "-N2 -T2"});
  expect(llnl_lrun, 1, {"-1"});
  expect(llnl_lrun, std::nullopt, {"-T1", "-N1"});
  expect(slurm_srun, 4, {"-ln4", "--ntasks 4", "-N2 --ntasks-per-node=2", "-n1 a : -n3"});
  expect(slurm_srun, std::nullopt, {"-N4", "-N2-3 --ntasks-per-node=2", "-n1 a :"});
  expect(flux_run, 4, {"run -n4", "run -n=4", "run -N2 --tasks-per-node 2"});
  expect(cray_aprun, 4, {"-n 4 -N 2", "--pes=4"});
  for (const Grammar* grammar : {&open_mpi_4, &open_mpi_5, &mpich_hydra, &intel_hydra, &pals_mpiexec})
    expect(*grammar, 4, {"-n 4", "--np 4", "-np 3 a : -n 1"});
}

TEST(LaunchLine, LeavesALineWithoutAProgramToTheLauncher) {
  for (const char* line : {"--version", "-n", "-n 2", "--mca a", ": :"})
    EXPECT_EQ(programs(open_mpi_4, line), "");
}

TEST(LaunchLine, NeverGuesses) {
  for (const Grammar* grammar : grammars) {
    const std::string start = grammar->subcommand.empty() ? "" : "run ";
    EXPECT_TRUE(contains(programs(*grammar, start + "--frobnicate 2 app"), "unknown option '--frobnicate'"));
    EXPECT_TRUE(contains(programs(*grammar, start + (grammar->has_one_part ? "- b" : "-n 1 a : - b")),
                         "mpimedic exec"));
  }
  for (const Grammar* grammar : {&slurm_srun, &lsf_jsrun, &llnl_lrun, &cray_aprun})
    EXPECT_TRUE(contains(programs(*grammar, "-np 4 app"), "unknown option '-np'"));
  EXPECT_TRUE(contains(programs(lsf_jsrun, "-ppn 4 app"), "unknown option '-ppn'"));
  EXPECT_EQ(programs(lsf_jsrun, "-nALL_HOSTS app"), "app");
  EXPECT_EQ(programs(slurm_srun, "-pdebug app"), "app");
  EXPECT_TRUE(contains(programs(pals_mpiexec, "-foo bar app"), "unknown option"));
  EXPECT_TRUE(contains(programs(slurm_srun, "--excl a app"), "unknown option"));
  EXPECT_TRUE(contains(programs(slurm_srun, "-lY app"), "unknown option"));
  EXPECT_TRUE(contains(programs(open_mpi_5, "--report x app"), "unknown option"));
  EXPECT_TRUE(contains(programs(open_mpi_4, "-nq 2 app"), "unknown option"));
  EXPECT_TRUE(contains(programs(open_mpi_5, "--preload-binary app"), "leave that option out"));
}

TEST(LaunchLine, KnowsWhereProgramsAreLookedFor) {
  EXPECT_EQ(parse(open_mpi_4, "--path p a : b").programs.at(1).search.before_path, "p");
  EXPECT_EQ(parse(open_mpi_5, "--path p a : b").programs.at(1).search.before_path, "");
  EXPECT_TRUE(parse(open_mpi_5, "a").programs.at(0).search.then_working_directory);
  EXPECT_FALSE(parse(mpich_hydra, "a").programs.at(0).search.then_working_directory);
}

TEST(LaunchLine, KnowsWhereRecordsWillArrive) {
  EXPECT_TRUE(parse(open_mpi_5, "--output tag,merge-stderr-to-stdout a").merges_output);
  EXPECT_FALSE(parse(open_mpi_5, "--output tag a").merges_output);
  EXPECT_EQ(parse(mpich_hydra, "-prepend-pattern %r: a").labels, Command{"%r:"});
  EXPECT_FALSE(parse(slurm_srun, "-lvn2 a").labels.empty());
  EXPECT_EQ(parse(slurm_srun, "--output=log a").errors_diverted_by, "--output=log");
  EXPECT_EQ(parse(slurm_srun, "-o log -e all a").errors_diverted_by, "");
  EXPECT_EQ(parse(lsf_jsrun, "-o log a").errors_diverted_by, "");
  EXPECT_EQ(parse(lsf_jsrun, "-e individual a").errors_diverted_by, "-e");
}

TEST(LaunchLine, KnowsWhichSettingsOfFluxDivertErrors) {
  const auto diverted_by = [](const std::string& options) {
    return parse(flux_run, "run " + options + " a").errors_diverted_by;
  };
  EXPECT_EQ(diverted_by("-o output.stderr.path=log"), "output.stderr.path=log");
  EXPECT_EQ(diverted_by("--setopt=output.stdout.path=log"), "output.stdout.path=log");
  EXPECT_NE(diverted_by("-Sshell.options.output.stderr.path=log"), "");
  EXPECT_EQ(diverted_by("-o output.stdout.path=log -o output.stderr.type=kvs"), "");
  EXPECT_EQ(diverted_by("-o mpibind=off -o verbose"), "");
}

TEST(LaunchLine, KnowsTheOptionsOfRecentVersionsAndPlugins) {
  EXPECT_EQ(
      programs(slurm_srun, "--treewidth 4 --ignore-signals INT --mem-update 9 --async --spread-segments a"),
      "a");
  EXPECT_EQ(programs(slurm_srun, "--container-mounts /a:/b --no-container-mount-home --container-writable a"),
            "a");
  EXPECT_EQ(programs(open_mpi_5, "--set-env A=1 --exec-agent nice a"), "a");
  EXPECT_EQ(programs(apptainer_exec, "--device d --no-env A --cdi-dirs c --underlay --no-nv image"), "image");
  for (const std::string line : {"--container-remap-root --container-image x a", "--environment=x a"})
    EXPECT_TRUE(contains(programs(slurm_srun, line), "in a container")) << line;
}

TEST(LauncherHelp, SaysWhatAnOptionTakesInEachStyle) {
  constexpr std::string_view help =
      "Usage: launcher [--usage-only]\n"
      "  -a, --alpha=N         a value\n"
      "      --beta[=N]        an optional one, which goes well with\n"
      "                        --mentioned\n"
      "      --gamma-with-a-long-name=[USER@]IMAGE and a description close by\n"
      "-d|-delta|--delta <arg0>  \n"
      "   -epsilon|--epsilon \n"
      "    -eta/-no-eta\tflags\n"
      "    -theta {host list}  one value\n"
      "      --iota string[=\"x\"]  an optional one\n"
      "    -kappa {name} {value}  two\n"
      "  --lambda [N]  optional, and a word of its own\n"
      "  --mu and a description close by\n";
  for (const char* option : {"-a", "--alpha", "--gamma-with-a-long-name", "-delta", "--delta", "-theta"})
    EXPECT_EQ(takes_in_help(help, option), Takes::one) << option;
  for (const char* option : {"--epsilon", "-eta", "-no-eta"})
    EXPECT_EQ(takes_in_help(help, option), Takes::nothing) << option;
  for (const char* option : {"--beta", "--iota"})
    EXPECT_EQ(takes_in_help(help, option), Takes::attached_only) << option;
  for (const char* option : {"--usage-only", "--mentioned", "--alph", "-kappa", "--lambda", "--mu", "-"})
    EXPECT_EQ(takes_in_help(help, option), std::nullopt) << option;
}

TEST(Grammars, ListEachNameOnce) {
  for (const Grammar* grammar : grammars) {
    std::set<std::string_view> names;
    for (const OptionGroup& group : grammar->options) {
      for (const std::string_view name : split(group.names, " ")) {
        EXPECT_TRUE(!name.empty() && names.insert(name).second) << grammar->name << ": " << name;
      }
    }
  }
}

class RandomLine {
 public:
  RandomLine(const Grammar& grammar, unsigned seed) : grammar_(grammar), random_(seed) {
    if (!grammar.subcommand.empty()) command.emplace_back(grammar.subcommand);
    for (auto parts = grammar.has_one_part ? 1 : 1 + random_() % 3; parts > 0; --parts) {
      for (auto options = random_() % 6; options > 0; --options) add_option();
      program_indexes.push_back(command.size());
      command.emplace_back("./app");
      for (auto arguments = random_() % 4; arguments > 0; --arguments) command.push_back(awkward_word());
      if (parts > 1) command.emplace_back(":");
    }
  }

  Command command{"mpiexec"};
  std::vector<std::size_t> program_indexes;

 private:
  std::string awkward_word() {
    static const Command choices{"4", "-n", "--", "", "a b", "./app", "--unknown"};
    return choices[random_() % choices.size()];
  }

  void add_option() {
    const OptionGroup& group = grammar_.options[random_() % grammar_.options.size()];
    if (group.role == Role::multi_prog || group.role == Role::needs_program ||
        group.role == Role::enters_container)
      return;
    const auto names = split(group.names, " ");
    const std::string_view name = names[random_() % names.size()];
    const bool is_letter = grammar_.spelling != Spelling::mpi && name.size() == 1;
    const bool one_dash = is_letter || (grammar_.spelling != Spelling::getopt && random_() % 2 != 0);
    command.push_back(std::string(one_dash ? "-" : "--").append(name));

    Command values;
    if (group.takes == Takes::one) values = {awkward_word()};
    if (group.takes == Takes::two) values = {awkward_word(), awkward_word()};
    if (group.takes == Takes::assignment)
      values = random_() % 2 != 0 ? Command{"A=1"} : Command{"A", awkward_word()};
    if (group.takes == Takes::optional_library) values = {"libVT.so"};
    if (group.takes == Takes::optional_binding) values = {"off"};
    if (group.takes == Takes::attached_only && random_() % 2 != 0) command.back() += is_letter ? "1" : "=1";
    const bool can_attach = grammar_.attaches_values || grammar_.spelling != Spelling::mpi;
    const bool attach = can_attach && !values.empty() && random_() % 2 != 0;
    if (attach) command.back() += (is_letter && values.front() == "4" ? "" : "=") + values.front();
    command.insert(command.end(), values.begin() + (attach ? 1 : 0), values.end());
  }

  const Grammar& grammar_;
  std::mt19937 random_;
};

TEST(Grammars, FindTheProgramsOfRandomLines) {
  for (const Grammar* grammar : grammars) {
    for (unsigned seed = 0; seed < 100; ++seed) {
      const RandomLine line(*grammar, seed);
      std::vector<std::size_t> found;
      for (const auto& program : parse_launch_line(*grammar, line.command).programs)
        found.push_back(program.index);
      ASSERT_EQ(found, line.program_indexes) << grammar->name << ", seed " << seed;
    }
  }
}

TEST(Grammars, StayInsideACutLine) {
  for (const Grammar* grammar : grammars) {
    for (unsigned seed = 0; seed < 15; ++seed) {
      for (Command command = RandomLine(*grammar, seed).command; !command.empty(); command.pop_back()) {
        for (const auto& program : parse_launch_line(*grammar, command).programs) {
          ASSERT_EQ(command.at(program.index), "./app") << grammar->name << ", seed " << seed;
        }
      }
    }
  }
}

TEST(JobPlan, PutsExecBeforeEachProgram) {
  const ExecStep step{"/m", {record::GpuMode::strict, 1024, false}, "7"};
  const std::string exec = "/m exec --run-id=7 --gpu=strict --pinned-limit=1024 --quiet=0 -- ";
  EXPECT_EQ(plan_job(words("mpiexec -n 1 a x : b"), &mpich_hydra, step).command,
            words("mpiexec -n 1 " + exec + "a x : " + exec + "b"));
  EXPECT_EQ(plan_job(words("a : b"), nullptr, step).command, words(exec + "a : b"));
  EXPECT_EQ(plan_job(words("mpirun --path p a"), &open_mpi_4, {"/m", {}, "7"}).command,
            words("mpirun --path p /m exec --run-id=7 --search-first=p --search-here -- a"));
  EXPECT_EQ(plan_job(words("mpirun --path p a"), &open_mpi_5, {"/m", {}, "7"}).command,
            words("mpirun /m exec --run-id=7 --search-first=p --search-here -- a"));
}

TEST(Preload, HoldsTheGuardOnce) {
  EXPECT_EQ(with_guard("", "/l/libmpimedic.so"), "/l/libmpimedic.so");
  EXPECT_EQ(with_guard("a.so:/m/libmpi.so:libmpimedic.so", "/l/libmpimedic.so"),
            "a.so:/l/libmpimedic.so:/m/libmpi.so");
  EXPECT_EQ(with_guard("a.so b.so:", "/l/libmpimedic.so"), "a.so:b.so:/l/libmpimedic.so");
  EXPECT_EQ(with_guard("/old/libmpimedic.so:a.so:libmpimedic.so", "/l/libmpimedic.so"),
            "/l/libmpimedic.so:a.so");
}

TEST(ReportOfRank, IsPerRankOrRankZeroOnly) {
  EXPECT_EQ(report_of_rank("%r/r%r.json", 12), "12/r12.json");
  EXPECT_EQ(report_of_rank("r.json", 0), "r.json");
  EXPECT_EQ(report_of_rank("r.json", 1), "");
}

}  // namespace
}  // namespace mpimedic::launch
