"""Uses an installation as a user does. CTest sets $BUILD, whose simulator and solver stand in for theirs."""
import json
import os
import resource
import shutil
import subprocess
import tempfile
import unittest
from collections.abc import Iterable
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["BUILD"])
# What build-packages has left.
PACKAGES = BUILD / "tests/install/packages"

Word = str | Path
Done = subprocess.CompletedProcess[str]

SITE_RULE = """version = 1
[[cause]]
id = "licence-server"
summary = "the solver got no licence"
[[cause.clue]]
match = 'licence checkout failed'
weight = 95
"""


def only(paths: Iterable[Path]) -> Path:
    (path,) = paths
    return path


class InstallCase(unittest.TestCase):
    maxDiff = None

    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory(prefix="mpimedic-install-")
        self.addCleanup(folder.cleanup)
        self.top = Path(folder.name).resolve()
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        own = ("MPIMEDIC_", "CTEST_", "XDG_", "LD_PRELOAD", "ASAN_OPTIONS")
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith(own)}
        self.environment.update(HOME=str(self.top), TMPDIR=str(self.top))

    def start(self, *words: Word, status: int | None = 0, **variables: str) -> Done:
        """A status of None stands for any failure."""
        done = subprocess.run(words, cwd=self.top, timeout=300,
                              env={**self.environment, **variables}, stdin=subprocess.DEVNULL,
                              capture_output=True, text=True, errors="replace")
        as_expected = done.returncode != 0 if status is None else done.returncode == status
        self.assertTrue(as_expected, f"{words} gave {done.returncode}:\n{done.stdout}{done.stderr}")
        return done

    def job(self) -> list[Word]:
        return [os.environ["MPIEXEC"], "-n", "2", BUILD / "mpi" / os.environ["MPI_NAME"] / "heat"]

    def with_gpu(self) -> dict[str, str]:
        return {"LD_LIBRARY_PATH": f"{BUILD}/sim:{os.environ.get('LD_LIBRARY_PATH', '')}".rstrip(":")}

    def install_build(self, prefix: Path) -> Path:
        self.start("cmake", "--install", BUILD, "--prefix", prefix)
        return prefix

    def unpack_tarball(self) -> Path:
        self.start("tar", "xf", only(PACKAGES.glob("*.tar.gz")))
        return only(self.top.glob("mpimedic-*-linux-*"))


class Installation(InstallCase):
    """What must hold however it was installed, after a move to a path that LD_PRELOAD cannot hold."""

    def install(self) -> Path:
        raise NotImplementedError

    def setUp(self) -> None:
        super().setUp()
        self.prefix = Path(shutil.move(self.install(), self.top / "my tools"))
        self.command = self.prefix / "bin/mpimedic"

    def test_run_stages_what_crashes_without_it(self) -> None:
        self.start(*self.job(), status=None, **self.with_gpu())
        done = self.start(self.command, "run", "--require-gpu", "--", *self.job(), **self.with_gpu())
        self.assertIn("heat: OK", done.stdout)
        self.assertIn("staged", done.stderr)

    def test_the_guard_is_the_installed_one(self) -> None:
        maps = self.start(self.command, "exec", "cat", "/proc/self/maps").stdout
        self.assertIn(f"{self.prefix}/lib/libmpimedic.so", maps)

    def test_the_guard_finds_the_command_for_a_crash(self) -> None:
        one_rank = [self.command, "exec", "--gpu=native", self.job()[-1]]
        done = self.start(*self.job()[:-1], *one_rank, status=None, **self.with_gpu())
        self.assertRegex(done.stderr, r"gpu-buffer-host-mpi \(certain\).*heat.cpp:\d+")

    def test_check_probes_the_mpi(self) -> None:
        done = self.start(self.command, "check", "--json", "--", *self.job(), CUDA_VISIBLE_DEVICES="")
        cells = json.loads(done.stdout)["cells"]
        self.assertEqual({cell["result"] for cell in cells if cell["memory"] == "host"}, {"ok"})

    def test_explain_knows_its_own_rules_and_the_sites(self) -> None:
        def cause_of(log: str) -> str:
            (self.top / "job.log").write_text(log)
            done = self.start(self.command, "explain", "--json", "job.log", status=1)
            return json.loads(done.stdout)["findings"][0]["cause"]

        self.assertEqual(cause_of("slurmstepd: error: Detected 1 oom_kill event in StepId=7.0.\n"),
                         "out-of-memory")
        (self.prefix / "etc/mpimedic/rules.d/site.toml").write_text(SITE_RULE)
        self.assertEqual(cause_of("solver: licence checkout failed\n"), "licence-server")

    def test_test_compares_the_modes(self) -> None:
        (self.top / "suite").mkdir()
        words = " ".join(f'"{word}"' for word in self.job())
        (self.top / "suite/CTestTestfile.cmake").write_text(f"add_test(heat {words})\n")
        done = self.start(self.command, "test", "--test-dir", "suite", "--modes", "native,staged", status=1,
                          **self.with_gpu())
        self.assertIn("heat: native failed (gpu-buffer-host-mpi), staged passed", done.stdout)

    def test_it_holds_no_simulator_and_no_way_back_to_the_build(self) -> None:
        self.assertEqual(list(self.prefix.rglob("*cuda*")), [])
        self.assertTrue((self.prefix / "etc/mpimedic/profiles").is_dir())
        for file in (self.command, *self.prefix.glob("lib/*.so"), *self.prefix.glob("libexec/*")):
            self.assertNotIn(str(BUILD), subprocess.check_output(["readelf", "--dynamic", file], text=True))
