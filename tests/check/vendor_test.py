"""`check` on AMD's and Intel's simulated GPUs. One folder holds the simulators of all three vendors."""

import glob
import json
import unittest
from pathlib import Path

from support import BUILD, MPI, MPIEXEC, MPIMEDIC, WORKER, CheckTest, Report, causes, results, verified_fixes


def kinds(report: Report) -> set[str]:
    return {cell["memory"] for cell in report["cells"]}


class Choice(CheckTest):
    """Ranks without device memory spend no launch on its cells."""

    def setUp(self) -> None:
        super().setUp()
        self.use_simulator()
        self.env.update(CUDA_SIM_FAIL="cuMemAlloc,cuMemAllocAsync,cuMemCreate,cuMemAllocManaged",
                        ZE_SIM_FAIL="zeMemAllocDevice,zeMemAllocShared", HIP_SIM_CPU_ACCESS="1")

    def test_the_programs_runtime_comes_first_and_its_variables_count(self) -> None:
        script = self.script(f'''export LD_PRELOAD=$LD_PRELOAD:libze_loader.so.1 ZE_SIM_DEVICES=2
            ZE_AFFINITY_MASK=${{PMI_RANK:-$OMPI_COMM_WORLD_RANK}} exec {WORKER}''')
        report = self.check(job=(MPIEXEC, "-n", "2", script))
        self.assertEqual((report["gpu_vendor"], kinds(report)), ("intel", {"host", "device", "managed"}))
        gpus = [rank["gpu"] for rank in report["ranks"]]
        self.assertEqual([gpu["variables"] for gpu in gpus], [["ZE_AFFINITY_MASK=0"], ["ZE_AFFINITY_MASK=1"]])
        self.assertNotEqual(gpus[0]["bus"], gpus[1]["bus"])

    def test_runtimes_without_a_device_are_passed_over(self) -> None:
        report = self.check(CUDA_SIM_DEVICES="0", HIP_SIM_DEVICES="0")
        self.assertEqual((report["gpu_vendor"], causes(report)), ("intel", []))

    def test_a_rank_whose_gpu_is_hidden_takes_no_other_vendors(self) -> None:
        script = self.script(f'[ ${{PMI_RANK:-$OMPI_COMM_WORLD_RANK}} = 0 ] || export CUDA_SIM_DEVICES=0\n'
                             f'exec {WORKER}')
        report = self.check(job=(MPIEXEC, "-n", "2", script))
        self.assertEqual(report["gpu_vendor"], "nvidia")
        self.assertEqual(self.finding(report, "gpu-binding")["ranks"], "1")


class PlainMpi(CheckTest):
    def fails_and_is_cured(self, vendor: str, **variables: str) -> Report:
        self.use_simulator()
        report = self.check("--gpu-vendor", vendor, MPIMEDIC_TIMEOUT="", **variables)
        self.assertNotIn("ok", results(report, memory="device"))
        switched_off = MPI == "impi" and vendor == "intel"
        finding = self.finding(report, "gpu-support-disabled" if switched_off else "gpu-buffer-host-mpi")
        self.assertIn("mpimedic run", verified_fixes(finding)[0])
        self.assertNotRegex(json.dumps([finding["summary"], finding["fixes"]]).lower(), "cuda|nvidia")
        return report

    def test_amd(self) -> None:
        self.assertEqual(kinds(self.fails_and_is_cured("amd")), {"host", "device"})

    def test_intel(self) -> None:
        report = self.fails_and_is_cured("intel")
        self.assertEqual(results(report, memory="managed", bytes=1024, operation="isend"), {"ok"})

    def test_intel_with_its_high_addresses(self) -> None:
        self.fails_and_is_cured("intel", ZE_SIM_HIGH_ADDRESSES="1")


class RocmSwitch(CheckTest):
    def test_mvapich_keeps_its_switch_for_rocm_unless_the_gpus_are_known_to_be_others(self) -> None:
        if any(glob.glob(f"/sys/bus/pci/drivers/{driver}/*:*") for driver in ("nvidia", "i915", "xe")):
            self.skipTest("this node has another vendor's GPU")
        self.use_stand_in(version="MVAPICH2 Version : 2.3.7")
        done = self.execute(MPIMEDIC, "run", "--", MPIEXEC, "-n", "2", str(BUILD / "mpi" / MPI / "transfers"),
                            "amd", "amd", "strided", MV2_USE_ROCM="1", MPIMEDIC_TRY_GPU_SWITCHES="1")
        self.assertEqual(done.returncode, 0)
        self.assertNotIn("MV2_USE_ROCM was left off", done.stderr)


class ReadableMemory(CheckTest):
    def test_a_plain_mpi_passes_and_its_profile_is_for_that_vendor_alone(self) -> None:
        self.use_simulator()
        self.env["HIP_SIM_CPU_ACCESS"] = "1"
        report = self.check("--gpu-vendor", "amd")
        self.assertEqual((causes(report), results(report, memory="device", bytes=1024)), ([], {"ok"}))
        self.assertTrue(report["cpu_reads_device_memory"])
        self.assertRegex(" ".join(report["notes"]), "CPU can read this GPU's memory.*claims none for ROCm")

        # Which cells are faster depends on the machine.
        [profile] = map(Path, report["profiles"])
        heading = [line for line in profile.read_text().splitlines() if not line.startswith(("pass", "end"))]
        sizes = 8, 1 << 10, 8 << 10, 64 << 10, 1 << 20, 8 << 20
        passes = [f"pass alltoall device {size}" for size in sizes]
        profile.write_text("\n".join([*heading, *passes, "end"]))
        transfers = (MPIMEDIC, "run", "--", MPIEXEC, "-n", "2", str(BUILD / "mpi" / MPI / "transfers"))
        for vendors in ("amd", "amd"), ("nvidia", "nvidia"), ("amd", "nvidia"):
            done = self.execute(*transfers, *vendors, "collectives")
            self.assertEqual((done.returncode, "straight to MPI" in done.stderr),
                             (0, "nvidia" not in vendors))


if __name__ == "__main__":
    unittest.main()
