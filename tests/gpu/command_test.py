"""scripts/test-gpu, on the simulator. CTest sets $BUILD."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

from limited import descendants, run_limited

ROOT = Path(__file__).resolve().parents[2]
BUILD = os.environ["BUILD"]
VENDORS = ("nvidia", "amd", "intel")


class InAFolder(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def output(self, status: int, *command: str | Path, **variables: str) -> str:
        done = subprocess.run(command, env={**os.environ, **variables}, cwd=self.folder, text=True,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        print(done.stdout[-6000:], flush=True)
        self.assertEqual(done.returncode, status)
        return done.stdout


class Limits(InAFolder):
    def test_no_process_outlives_its_step(self) -> None:
        for ending, limit, status in ("exit 3", 600.0, 3), ("sleep 600", 0.5, None):
            command = ["sh", "-c", f"(setsid sleep 600 &); {ending}"]
            self.assertEqual(run_limited(command, limit, self.folder / "log", dict(os.environ), "/"), status)
            self.assertEqual(descendants(), [])

    def test_the_simulator_is_not_taken_for_a_gpu(self) -> None:
        text = self.output(2, ROOT / "scripts/test-gpu", "--build", BUILD, LD_LIBRARY_PATH=f"{BUILD}/sim")
        self.assertIn("no real GPU", text)
        for vendor in VENDORS:
            text = self.output(2, ROOT / "scripts/test-gpu", "--build", BUILD, "--vendor", vendor,
                               LD_LIBRARY_PATH=f"{BUILD}/sim")
            self.assertIn(f"no real GPU of {vendor}", text)

    def test_the_steps_follow_the_registered_tests(self) -> None:
        names = self.output(0, ROOT / "scripts/test-gpu", "--build", BUILD, "--list").split()
        self.assertLessEqual({"mpich5.behaviour.guarded", "ompi5.behaviour.guarded-staged",
                              "mpich5.threads.guarded"}, set(names))

    def test_what_only_cuda_has_is_named(self) -> None:
        text = self.output(0, ROOT / "scripts/test-gpu", "--build", BUILD, "--list", "--vendor", "amd")
        steps, left_out = text.split("Left out")
        self.assertIn("mpich5.behaviour.guarded ", steps)
        self.assertNotIn("benchmark", steps)
        self.assertIn("benchmark", left_out)


class EachVendor(InAFolder):
    def test_all_steps_pass_on_its_simulator(self) -> None:
        for vendor, variables in ("amd", "HIP_SIM"), ("intel", "ZE_SIM"):
            command = [ROOT / "scripts/test-gpu", "--build", BUILD, "--out", vendor, "--simulated",
                       "--vendor", vendor, "--patience", "10", "--limit", "1500"]
            text = self.output(0, *command)
            self.assertRegex(text, r"GPU: Simulated.*\nSIMULATED")
            self.assertRegex(text,
                             r"Left out.*benchmark.*\n(\d+) of \1 steps passed in \d+ s, on the SIMULATED")
            failure = {f"{variables}_FAIL": "hipMalloc" if vendor == "amd" else "zeMemAllocDevice"}
            self.assertRegex(self.output(1, *command, "--steps", "backend", **failure), "backend .* FAILED")


class Packed(InAFolder):
    def without_this_machines_own(self) -> list[str]:
        """What runs a command with this tree and all MPIs hidden, where the user may mount."""
        mpis = subprocess.check_output([ROOT / "scripts/mpis", "root"], text=True).strip()
        script = 'for _ in 1 2 3; do mount -t tmpfs hidden "$1"; shift; done; exec "$@"'
        for unshare in ["unshare", "--mount"], ["unshare", "--mount", "--map-root-user"]:
            under = [*unshare, "sh", "-ec", script, "sh", mpis, BUILD, str(ROOT)]
            if subprocess.run([*under, "true"], stderr=subprocess.DEVNULL).returncode == 0:
                return under
        print("This user may not mount, so the MPIs and the build stay visible.")
        return []

    def test_it_runs_elsewhere_on_its_own_files(self) -> None:
        self.output(0, ROOT / "scripts/test-gpu", "--build", BUILD, "--pack", "copy.tar.xz")
        self.assertLess((self.folder / "copy.tar.xz").stat().st_size, 60 << 20)
        self.output(0, "tar", "-xf", "copy.tar.xz")
        top = self.folder / "mpimedic-test-gpu"
        copy = [*self.without_this_machines_own(), str(top / "scripts/test-gpu")]
        self.assertIn("no real GPU", self.output(2, *copy, CUDA_VISIBLE_DEVICES=""))

        short = [*copy, "--simulated", "--patience", "10", "--limit", "1500", "--steps", "conformance"]
        text = self.output(0, *short, "*.habits", "*.fresh_process.*", "*.differential", "mpich5.check",
                           "benchmark", MPIMEDIC_TEST_STEPS="1-30")
        self.assertRegex(text, r"\ACommit: \w+.*\nGPU: Simulated.*driver.*\nSIMULATED")
        self.assertRegex(text, r"\n8 of 8 steps passed in \d+ s, on the SIMULATED driver")
        self.assertIn("SIMULATED", (top / "build/test-gpu/benchmark/results.md").read_text())
        # The peer's transport, as far as it goes without a GPU.
        self.output(0, *copy, "--simulated", "--patience", "10", "--steps", "ompi5.fresh_process.*",
                    OMPI_MCA_pml="ucx", OMPI_MCA_pml_ucx_tls="any", OMPI_MCA_pml_ucx_devices="any")

        text = self.output(0, *short, "backend", "mpich5.fresh_process.*", "--vendor", "amd", "intel")
        self.assertEqual(text.count("3 of 3 steps passed"), 2)

        self.assertRegex(self.output(1, *short, CUDA_SIM_FAIL="cuMemAlloc"), "conformance .* FAILED")
        self.assertRegex(self.output(1, *short, "benchmark", "--limit", "0.001"), "benchmark .* NOT RUN")


if __name__ == "__main__":
    unittest.main()
