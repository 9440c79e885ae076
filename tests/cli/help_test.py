"""The help, the suggestions, and the man page as the real man shows it."""
import re
import unittest

from scratch import BUILD, ScratchTest

COMMANDS = ("run", "exec", "inspect", "check", "explain", "test")


class Help(ScratchTest):
    def test_each_command_has_examples_and_fits_a_terminal(self) -> None:
        overview = self.succeeds("mpimedic --help").stdout
        self.assertEqual(self.succeeds("mpimedic help").stdout, overview)
        version = self.succeeds("mpimedic --version").stdout
        self.assertRegex(version, r"\Ampimedic \d+\.\d+\.\d+\n\Z")
        for command in COMMANDS:
            text = self.succeeds(f"mpimedic {command} --help").stdout
            for words in f"help {command}", f"{command} -h":
                self.assertEqual(self.succeeds(f"mpimedic {words}").stdout, text)
            self.assertEqual(self.succeeds(f"mpimedic {command} --version").stdout, version)
            for page in overview, text:
                self.assertIn(f"mpimedic {command} ", page.split("\nExamples:\n")[1])
                self.assertEqual([line for line in page.splitlines() if len(line) > 80], [])
            options = text.split("\nOptions:\n")[1].split("\n\n")[0].splitlines()
            self.assertEqual([line for line in options if not line.startswith("  ")], [])

    def test_the_man_page_has_all_of_the_help(self) -> None:
        shown = self.succeeds(f"man --warnings=w -l '{BUILD}/share/mpimedic.1'",
                              MANWIDTH="80", LC_ALL="C.UTF-8")
        self.assertEqual(shown.stderr, "")
        for command in COMMANDS:
            section = re.split(r"\n {3}\w", shown.stdout.split(f"\n   mpimedic {command}\n")[1])[0]
            text = self.succeeds(f"mpimedic {command} --help").stdout
            options = text.split("\nOptions:\n")[1].split("  -h, --help")[0]
            self.assertIn(re.sub(r"[\s.]", "", options), re.sub(r"[\s.]", "", section))
            for example in re.findall(r"^  ([^#].*)", text.split("\nExamples:\n")[1], re.MULTILINE):
                self.assertIn(example, section)
        self.assertIn("NO_COLOR", shown.stdout)


class Suggestions(ScratchTest):
    def refusal(self, words: str) -> str:
        done = self.shell(f"mpimedic {words}")
        status = 2 if words.split()[0] in ("inspect", "check", "explain", "test") else 125
        self.assertEqual((done.returncode, done.stdout, done.stderr.count("\n")), (status, "", 1))
        return done.stderr

    def test_a_slip_gets_the_word_that_was_meant(self) -> None:
        for words, meant in {
            "rn": "run", "chekc": "check", "Explain x": "explain", "help exce": "exec",
            "version": "--version", "run --hangafter 3 x": "--hang-after", "run --dry_run x": "--dry-run",
            "run -gpu=stage x": "--gpu", "exec --pinned 1M x": "--pinned-limit", "run --json x": "--report",
            "run --gpu-mode x": "--gpu", "check --profile x": "--profiles", "check --report x": "--json",
            "explain log --mark": "--markdown", "test --testdir x": "--test-dir", "test --mode x": "--modes",
        }.items():
            self.assertTrue(self.refusal(words).endswith(f"; did you mean {meant}?\n"), words)

    def test_no_guess_is_better_than_a_wrong_one(self) -> None:
        for words in ("walk", "run -np 2 x", "run --window-locks x", "run --no-fix x", "test --gpu x",
                      "test -j", "explain --frobnicate", "run --" + "x" * 100000):
            self.assertNotIn("did you mean", self.refusal(words))

    def test_a_job_without_a_command_is_told_of_run(self) -> None:
        for launcher in "mpirun", "srun", "./app":
            self.assertIn(f"`mpimedic run -- {launcher} ...`", self.refusal(f"{launcher} -n 2"))
        self.assertIn("options go after the command", self.refusal("--gpu=stage run x"))
        self.assertIn("bash or zsh", self.refusal("completion fish"))

    def test_only_the_test_command_speaks_of_ctest(self) -> None:
        self.assertIn("Options for ctest", self.refusal("test --frobnicate"))
        self.assertTrue(self.refusal("inspect --frobnicate").endswith("see `mpimedic inspect --help`\n"))

    def test_a_bad_value_is_blamed_on_the_variable_that_holds_it(self) -> None:
        for name in "MPIMEDIC_TIMEOUT", "MPIMEDIC_LAUNCH_TIMEOUT", "MPIMEDIC_GPU_VENDOR":
            done = self.fails(f"{name}=soon mpimedic check -- mpiexec -n 2")
            self.assertIn(f"bad value 'soon' for {name};", done.stderr)

    def test_a_file_may_look_like_an_option(self) -> None:
        self.write("--jsno", "all is well\n")
        self.assertIn("No sign of a failure", self.succeeds("mpimedic explain -- --jsno").stdout)
        self.assertIn('"findings"', self.succeeds("mpimedic explain ./--jsno - --json <./--jsno").stdout)


if __name__ == "__main__":
    unittest.main()
