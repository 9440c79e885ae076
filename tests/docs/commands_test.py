"""Runs the commands that the pages and the help show. docs/testing.md has the marks."""
import gzip
import os
import re
import shlex
import shutil
import sys
import unittest

from pages import Block, all_blocks
from scratch import BUILD, SIMULATOR, SOURCE, ScratchTest

COMMANDS = ("run", "exec", "inspect", "check", "explain", "test")
PROGRAMS = BUILD / "mpi" / os.environ["MPI_NAME"]
LOG = "slurmstepd: error: *** JOB 1234 ON node01 CANCELLED AT 2025-03-01T12:00:00 DUE TO TIME LIMIT ***\n"

# A block with that mark must hold such a command.
REASONS = {
    "cluster": r"\b(srun|sbatch|jsrun|lrun|aprun|flux|module|apptainer)\b|--job\b|--submit\b",
    "gpu": r"(?i)gpu|cuda|direct",
    "build": r"\b(cmake|ctest)\b|\b(scripts|bench|tests/fuzz)/",
    "install": r"\b(tar|apt|dpkg|conda|micromamba|spack|git clone)\b",
}

LOOKS_LIKE_COMMAND = r"(?m)^(\$ |mpimedic \w+ (?!---)|mpiexec |srun |scripts/)"

# Any failure ends the block, but for findings.
STRICT = r"""set -o pipefail
trap 'status=$?; [[ $status == 1 && $BASH_COMMAND =~ mpimedic\ (check|explain|test) ]] || exit $status' ERR
"""


def pattern_of(shown: list[str]) -> str:
    """The lines in this order, with any numbers, and anything for `...`."""
    lines = [re.split(r"\.\.\.|…", line) for line in shown if line.strip()]
    pieces = [".*".join(r"(?:0x[0-9a-f]+|\d+)".join(map(re.escape, re.split(r"0x[0-9a-f]+|\d+", piece)))
                        for piece in line) for line in lines]
    return r"(?s:.*)".join(pieces)


def uses_of_mpimedic(script: str) -> list[list[str]]:
    """The words after each `mpimedic` that is a command."""
    script = script.replace("\\\n", " ")
    uses = []
    for line in script.splitlines() + re.findall(r'"\$\((.*)\)"', script):
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        commands: list[list[str]] = [[]]
        for word in lexer:
            if word and set(word) <= set(lexer.punctuation_chars):
                commands.append([])
            elif commands[-1] or not re.match(r"\w+=", word):
                commands[-1].append(word)
        for words in commands:
            uses += [words[at + 1:] for at, word in enumerate(words[:-1])
                     if word.split("/")[-1] == "mpimedic" and (at == 0 or words[at + 1] in COMMANDS)][:1]
    return uses


class Commands(ScratchTest):
    def setUp(self) -> None:
        super().setUp()
        for name in "scripts", "tests", "rules", "share", "examples":
            (self.here / name).symlink_to(SOURCE / name)
        (self.here / "docs").mkdir()
        self.write_suite({"quick": "true"})
        with open(self.here / "build/CTestTestfile.cmake", "a") as suite:
            suite.write("set_tests_properties(quick PROPERTIES LABELS nightly)\n")
        for name in "bin", "lib", "sim":
            (self.here / "build" / name).symlink_to(BUILD / name)
        (self.here / "app").symlink_to(PROGRAMS / "worker")
        (self.here / "plasma").symlink_to(PROGRAMS / "plasma")
        # The launcher may drop the last words of a job that crashes.
        self.script("heat", f"""[[ -n $LD_PRELOAD ]] || exec 2>>ranks.log
            LD_LIBRARY_PATH='{SIMULATOR["LD_LIBRARY_PATH"]}' exec '{PROGRAMS}/heat' "$@" """)
        for name in "slurm-1234.out", "job.err":
            self.write(name, LOG)
        (self.here / "job.log.gz").write_bytes(gzip.compress(LOG.encode()))
        for name, program in ("mpiexec", os.environ["MPIEXEC"]), ("hydra_pmi_proxy", "hydra_pmi_proxy"):
            (self.here / "bin" / name).symlink_to(str(shutil.which(program)))
        (self.here / "bin/python3").symlink_to(sys.executable)
        # For --dry-run, and so that no block reaches a real scheduler.
        for name in "srun", "jsrun", "lrun", "aprun", "flux", "apptainer", "sbatch", "scontrol", "sacct":
            self.script(f"bin/{name}", "exit 99")

    def output_of(self, script: str) -> str:
        log = self.write("ranks.log", "")
        return self.shell("exec 2>&1\n" + script).stdout + log.read_text()

    def carry_out(self, block: Block) -> None:
        for script, shown in block.steps():
            if shown:
                self.assertRegex(self.output_of(script), pattern_of(shown))
            else:
                self.parse(script)  # `eval "$(...)"` would hide a refusal
                self.succeeds(STRICT + script + "\n:")

    def parse(self, script: str) -> None:
        self.succeeds(f"bash -n -c {shlex.quote(script)}")
        for command, *words in uses_of_mpimedic(script):
            end = words.index("--") if "--" in words else len(words)
            if command in ("run", "exec"):
                self.succeeds(shlex.join(["mpimedic", command, "--dry-run", *words]))
            elif command in COMMANDS:
                self.succeeds(shlex.join(["mpimedic", command, *words[:end], "--help"]))
            else:
                self.succeeds(shlex.join(["mpimedic", command, *words]))
            if command == "check":
                self.succeeds(shlex.join(["mpimedic", "run", "--dry-run", *words[end:]]))

    def excuse(self, block: Block) -> None:
        self.assertIn(block.marks["needs"], REASONS)
        self.assertRegex(block.text, REASONS[block.marks["needs"]], "nothing here needs that")
        for script, _ in block.steps():
            self.parse(script)

    def test_each_block_runs_or_says_what_it_needs(self) -> None:
        ran = 0
        for block in all_blocks():
            with self.subTest(block.place):
                if "file" in block.marks:
                    self.write(block.marks["file"], block.text)
                elif "needs" in block.marks:
                    self.excuse(block)
                else:
                    self.carry_out(block)
                    ran += len(block.steps())
        self.assertGreater(ran, 15)

    def test_no_command_hides_in_another_kind_of_block(self) -> None:
        for block in all_blocks():
            self.assertNotIn(block.language, ("", "bash", "shell", "zsh"), f"{block.place}: write sh or text")
            if not block.steps():
                self.assertNotRegex(block.text, LOOKS_LIKE_COMMAND, block.place)

    def test_the_examples_of_the_help_are_understood(self) -> None:
        for command in COMMANDS:
            examples = self.succeeds(f"mpimedic help {command}").stdout.split("\nExamples:\n")[1]
            self.assertEqual([use[0] for use in uses_of_mpimedic(examples)], [command] * 3)
            self.parse(examples)

    def test_a_wrong_block_would_fail(self) -> None:
        for language, text in (("sh", "mpimedic run false\ntrue\n"),
                               ("sh", "mpimedic explain missing.log\n"),
                               ("console", "$ mpimedic explain job.err\nstack-overflow (certain)\n")):
            with self.assertRaises(AssertionError):
                self.carry_out(Block("", language, {}, text))
        for text in ("mpimedic run -- mpiexec -n 2 ./app", "srun mpimedic exec --gpu=fast ./app",
                     "mpimedic check --jsno -- srun", "mpimedic check -- srun -np 2 ./app", "srun 'open"):
            with self.assertRaises(AssertionError):
                self.excuse(Block("", "sh", {"needs": "cluster"}, text))


if __name__ == "__main__":
    unittest.main()
