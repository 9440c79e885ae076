"""The packed copy: the scripts, the built programs, two MPIs and all libraries but glibc and the GPU's."""

import dataclasses
import filecmp
import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from steps import MPIS, ROOT, UCX_MPI, Plan, Step, parts_of

PLAN = "plan.json"  # only a packed copy has it
MOST_BYTES = 60 << 20
SCRIPTS = ("LICENSE", "scripts/test-gpu", "scripts/mpis", "bench/gpu/*.py", "tests/gpu/*.py",
           "tests/with-own-shm", "tests/mpi/support/launch", "tests/mpi/differential/compare",
           "tests/programs/support/jobs.sh", "tests/programs/habits/test-habits")
# What an MPI starts, opens or reads while it runs. The libraries that these are linked to are added.
MPI_FILES = ("bin/mpiexec*", "bin/mpirun", "bin/prte*", "bin/ompi_info", "bin/ucx_info",
             "bin/hydra_pmi_proxy", "lib/libmpi.so*", "lib/openmpi/mca_*", "lib/pmix/*",
             "lib/ucx/libuc[mt]_c*", "etc/*.conf", "etc/prte-default-hostfile", "etc/ucx/*",
             "share/openmpi/**/*.txt", "share/pmix/**/*.txt", "share/prte/**/*.txt")
OF_THE_MACHINE = re.compile(r"(ld-.*|lib(c|m|dl|pthread|rt|util|resolv|cuda|nvidia-.*|hsa-runtime64))\.so.*")


def is_elf(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def libraries_of(path: Path) -> list[Path]:
    if not is_elf(path):
        return []
    listing = subprocess.run(["ldd", path], capture_output=True, text=True).stdout
    found = [Path(os.path.normpath(name)) for name in re.findall(r"=> (/.*) \(0x", listing)]
    return [library for library in found if not OF_THE_MACHINE.fullmatch(library.name)]


def copy(source: Path, target: Path) -> None:
    """A link to a file beside it stays one, since a library must not be loaded under two names."""
    if os.path.lexists(target):
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    real = source.resolve()
    if real.name != source.name and real.parent == source.parent.resolve():
        target.symlink_to(real.name)
        return copy(real, target.with_name(real.name))
    shutil.copy(real, target)
    if is_elf(target):
        subprocess.run(["strip", "--strip-unneeded", target], check=True)


def link_equal_files(first: Path, second: Path) -> None:
    for file in second.rglob("*"):
        twin = first / file.relative_to(second)
        if file.is_file() and not file.is_symlink() and twin.is_file() and filecmp.cmp(file, twin, False):
            file.unlink()
            os.link(twin.resolve(), file)


def lay_out(top: Path, build: Path, plans: dict[str, Plan]) -> None:
    mpi_root = Path(subprocess.check_output([ROOT / "scripts/mpis", "root"], text=True).strip())
    for script in (file for pattern in SCRIPTS for file in ROOT.glob(pattern)):
        copy(script, top / script.relative_to(ROOT))
    files = {build / part: top / "build" / part for part in parts_of(plans)}
    files |= {file: top / "mpi" / file.relative_to(mpi_root)
              for mpi in MPIS for pattern in MPI_FILES for file in (mpi_root / mpi).glob(pattern)}
    for source, target in files.items():
        copy(source, target)
        for library in libraries_of(source):
            if library.is_relative_to(mpi_root):
                copy(library, top / "mpi" / library.relative_to(mpi_root))
            else:
                copy(library, top / "lib" / library.name)
    link_equal_files(*(top / "mpi" / mpi for mpi in MPIS))


def pack(archive: Path, build: Path, commit: str, plans: dict[str, Plan]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        top = Path(folder, "mpimedic-test-gpu")
        lay_out(top, build, plans)
        (top / PLAN).write_text(json.dumps({"commit": commit, "plans": plans}, default=dataclasses.asdict))
        subprocess.run(["tar", "--create", "--xz", "--owner=0", "--group=0", "--force-local",
                        "--file", archive, "--directory", folder, top.name],
                       check=True, env={**os.environ, "XZ_OPT": "-2 -T0"})
    size = archive.stat().st_size
    print(f"test-gpu: wrote {archive}, {size / 2**20:.1f} MiB; unpack it and run {top.name}/scripts/test-gpu")
    if size >= MOST_BYTES:
        raise OSError(f"the archive should have less than {MOST_BYTES >> 20} MiB")


def unpacked_plans() -> tuple[str, dict[str, Plan]]:
    packed = json.loads((ROOT / PLAN).read_text())
    return packed["commit"], {vendor: Plan([Step(**step) for step in plan["steps"]], plan["left_out"])
                              for vendor, plan in packed["plans"].items()}


def unpacked_env() -> dict[str, str]:
    """Open MPI has the place where it was installed built in."""
    moved = {name: str(ROOT / "mpi" / UCX_MPI) for name in ("OPAL_PREFIX", "PMIX_PREFIX", "PRTE_PREFIX")}
    # Last, so that the machine's own driver is found as ever.
    libraries = f"{os.environ.get('LD_LIBRARY_PATH', '')}:{ROOT / 'lib'}".lstrip(":")
    return {**moved, "MPI_ROOT": str(ROOT / "mpi"), "LD_LIBRARY_PATH": libraries}
