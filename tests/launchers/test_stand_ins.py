#!/usr/bin/env python3
"""jsrun, lrun, flux, aprun, PALS and Spectrum's mpirun, all as recording stand-ins. The MPI is real."""
import shlex
import signal
import unittest

from support import BUILD, GUARD, InScratchDirectory, rank_program, short

LAUNCHERS = ("aprun", "flux", "jsrun", "lrun", "mpiexec", "mpirun", "srun")


class StandIns(InScratchDirectory):
    def setUp(self) -> None:
        super().setUp()
        for name in LAUNCHERS:
            self.stand_in(name)

    def dry_run(self, line: str, **variables: str) -> str:
        return short(shlex.split(self.succeeds("run --dry-run " + line, **variables).stdout))

    def test_each_launcher_starts_a_guarded_job(self) -> None:
        alone = self.start(self.env["MPIEXEC"], "-n", "2", rank_program(), "device")
        self.assertNotIn("received OK", alone.stdout)
        for line in ("jsrun -p2 -e prepended", "flux run -l -n2", "aprun -n 2", "mpiexec --ppn 2 --label"):
            with self.subTest(line):
                result = self.succeeds(f"run {line} {rank_program()} device", RANKS="2")
                self.assert_staged(result)
                self.assertTrue(result.stderr.startswith("mpimedic: "), result.stderr)

    def test_dry_run_prints_what_run_starts_and_starts_nothing(self) -> None:
        for line in ("jsrun -n1 -a2", "lrun -T2 -N1", "flux run -n2", "aprun -n2", "mpiexec", "mpirun"):
            with self.subTest(line):
                printed = self.dry_run(line + " touch 'ran $x'")
                self.assertEqual(sorted(path.name for path in self.here.iterdir()), ["bin", "tmp"])
                self.succeeds(f"run {line} touch 'ran $x'")
                self.assertEqual(printed, short([line.split()[0]] + self.recorded()["arguments"]))
                self.assertEqual(self.start("rm", "-r", "ran $x", "recorded.json").returncode, 0)
                self.start("rm", "-rf", "spool")

    def test_a_shell_reads_the_dry_run_as_the_same_words(self) -> None:
        words = ["", "a  b", "it's", '"$HOME"', "*", "x\ny", "~", "#", "\\", "é;&|"]
        printed = self.succeeds("run printf '<%s>' " + shlex.join(words), MPIMEDIC_DRY_RUN="yes").stdout
        self.assertEqual(self.start("sh", "-c", printed).stdout, "".join(f"<{word}>" for word in words))

    def test_dry_run_cannot_know_a_missing_mpiexec(self) -> None:
        self.assertEqual(self.mpimedic("run --dry-run ./mpiexec -n 2 app").returncode, 127)

    def with_help(self, name: str, version: str = "") -> None:
        self.script(f"bin/{name}", f'[ "$1" != --version ] || exec echo "{version}"\n'
                    'echo "$@" >> asked; printf "  --new-flag   text\\n  --new-value=X   text\\n"')

    def test_the_launchers_help_is_read_once_and_only_for_an_unknown_option(self) -> None:
        for name, line, asked in (("srun", "srun", "--help\n"), ("flux", "flux run", "run --help\n")):
            self.with_help(name)
            self.dry_run(f"{line} -n2 --plugin=1 true")
            self.assertFalse((self.here / "asked").exists())
            options = "--new-flag --new-value 3 --new-flag"
            self.assertEqual(self.dry_run(f"{line} {options} true x"), f"{line} {options} EXEC true x")
            self.assertEqual((self.here / "asked").read_text(), asked)
            (self.here / "asked").unlink()

    def test_a_help_that_the_line_contradicts_is_not_believed(self) -> None:
        self.with_help("srun")
        self.with_help("mpiexec", "HYDRA")
        for line in ("srun --unlisted true", "srun --new-value true x", "srun --new-value -n 2 true",
                     "srun --new-flag 3 true", "mpiexec --new-flag true x",
                     "srun --new-value ./only-on-the-nodes input.dat", "srun --new-value ./on-the-nodes"):
            result = self.mpimedic("run --dry-run " + line)
            self.assertEqual(result.returncode, 125, line)
            self.assertIn("unknown option", result.stderr)

    def test_a_job_starts_with_an_option_that_only_the_help_lists(self) -> None:
        self.script("bin/mpiexec", 'case $1 in --version) echo HYDRA ;; --help) echo "  -new  text" ;;\n'
                    '*) shift; exec "$MPIEXEC" "$@" ;; esac')
        self.assert_staged(self.succeeds(f"run mpiexec -new -n 2 {rank_program()} device"))

    def test_a_wrapper_of_a_later_open_mpi_is_recognised(self) -> None:
        self.with_help("mpirun", "mpirun (Open MPI) 6.0.0")
        self.assertEqual(self.dry_run("mpirun --prtemca a b app"), "mpirun --prtemca a b EXEC app")

    def test_srun_variables_that_send_errors_to_a_file_are_noticed(self) -> None:
        self.assertNotIn("--errors-elsewhere", self.succeeds("run --dry-run srun app").stdout)
        for variable in ("SRUN_OUTPUT", "SRUN_ERROR", "SLURM_STDERRMODE"):
            result = self.succeeds("run --dry-run srun app", **{variable: "log"})
            self.assertIn("--errors-elsewhere", result.stdout, variable)

    def test_spectrum_flags_follow_the_mode(self) -> None:
        for options, line, expected in (
            ("--gpu=native", "jsrun -p 4", "jsrun -M -gpu -p 4"),
            ("--gpu=native", "jsrun --np=1", "jsrun -M -disable_gpu_hooks --np=1"),
            ("--gpu=native --no-spectrum-gpu", "jsrun -p4", "jsrun -p4"),
            ("--gpu=native --no-spectrum-gpu", "jsrun -p1", "jsrun -M -disable_gpu_hooks -p1"),
            ("", "lrun -n4 -M '-x A'", "lrun -n4 -M '-disable_gpu_hooks -x A'"),
            ("--gpu=native", "mpirun -np 4", "mpirun -gpu -np 4"),
            ("--gpu=native", "srun -n 4", "srun -n 4"),
        ):
            self.assertEqual(self.dry_run(f"{options} {line} app"), expected + " EXEC app")
        self.assertEqual(self.dry_run("jsrun -p4 app", MPIMEDIC_GPU="native"), "jsrun -M -gpu -p4 EXEC app")
        self.assertIn("in the place of your -gpu", self.succeeds("run --gpu=stage jsrun -M -gpu true").stderr)

    def test_spectrums_own_preload_is_kept(self) -> None:
        hook = str(BUILD / "tests/cli/libcli_bystander.so")
        result = self.succeeds("run jsrun -p2 printenv LD_PRELOAD OMPI_LD_PRELOAD_POSTPEND_DISTRO",
                               OMPI_LD_PRELOAD_POSTPEND_DISTRO=hook)
        self.assertEqual(result.stdout.split(), [f"{hook}:{GUARD}", hook])

    def test_a_job_file_is_rewritten_in_a_private_copy(self) -> None:
        text = "\ufeff# two programs\r\napp 0: ./a 'x y'\r\nrank: 0: { host: 1; cpu: {0} } : app 0\r\n"
        self.write("my job.erf", text)
        self.succeeds("run --gpu=native jsrun '--erf_input=my job.erf'")
        recorded = self.recorded()
        self.assertEqual(recorded["arguments"][:2], ["-M", "-disable_gpu_hooks"])
        self.assertRegex(recorded["file"],
                         r"\Aapp 0: \S+/mpimedic exec .* -- \./a 'x y'\nrank: 0: .* app 0\n\Z")
        self.assertEqual(recorded["mode"], 0o600)
        self.assertEqual((self.here / "my job.erf").read_bytes(), text.encode())
        self.assert_no_copy_is_left()

    def test_the_copy_goes_when_a_signal_ends_the_job_and_stays_for_a_dry_run(self) -> None:
        self.write("tasks", "0 app\n")
        self.script("bin/srun", 'test -f "$2" && kill -TERM $$')
        self.assertEqual(self.mpimedic("run srun --multi-prog tasks").returncode, -signal.SIGTERM)
        self.assert_no_copy_is_left()
        result = self.succeeds("run --dry-run srun --multi-prog tasks")
        copy = result.stdout.split()[-1]
        self.assertIn(copy, result.stderr)
        self.assertEqual(short(self.start("cat", copy).stdout.split()), "0 EXEC app")

    def test_refusals_start_nothing(self) -> None:
        self.write("wide", "0 app\n".encode("utf-16-le").decode())
        for line, text in (
            ("jsrun --frobnicate 2 app", "jsrun ... mpimedic exec PROGRAM"),
            ("flux submit -n2 app", "flux ... mpimedic exec PROGRAM"),
            ("srun --container-image=x app", "starts the program in a container"),
            ("srun --bcast app", "leave that option out"),
            ("srun --multi-prog missing", "cannot read 'missing'"),
            ("srun --multi-prog bin", "Is a directory"),
            ("srun --multi-prog wide", "not plain text"),
        ):
            result = self.mpimedic("run " + line)
            self.assertEqual(result.returncode, 125, line)
            self.assertIn(text, result.stderr)
        for variable in ("PYXIS_CONTAINER_IMAGE", "SRUN_CONTAINER", "SLURM_BCAST"):
            result = self.mpimedic("run srun app", **{variable: "x"})
            self.assertEqual(result.returncode, 125, variable)
            self.assertIn(f"'{variable}'", result.stderr)
        self.assertFalse((self.here / "recorded.json").exists())

    def test_a_copied_exec_says_how_to_stop_the_copying(self) -> None:
        result = self.start("aprun", str(BUILD / "bin/mpimedic"), "exec", "true")
        self.assertEqual(result.returncode, 125)
        self.assertIn("aprun -b", result.stderr)


if __name__ == "__main__":
    unittest.main()
