"""The failures that are provoked, the fixes that cure them, and what `mpimedic explain` must make of each.

A script runs in bash, in a scratch folder that holds the programs, with $MPIEXEC set. `verdict` holds for
every MPI in `on` but those in `unless`, whose logs say more or less. casebook.py lists the verdicts.
"""
from dataclasses import dataclass, field

OPEN_MPI = ("ompi4", "ompi5")
MPICH = ("mpich4", "mpich5", "impi")


@dataclass(frozen=True)
class Scenario:
    name: str
    script: str
    verdict: str
    on: tuple[str, ...] = OPEN_MPI + MPICH
    unless: dict[str, str] = field(default_factory=dict)
    # In a user and mount namespace of its own, where it is root and may mount.
    isolated: bool = False


def job(arguments: str) -> str:
    return f"$MPIEXEC -n 2 ./faults {arguments}"


def fortran_job(arguments: str) -> str:
    return f"$MPIEXEC -n 2 ./fortran_faults {arguments}"


def without_backtraces(verdict: str) -> dict[str, str]:
    return {"mpich5": verdict, "impi": verdict}


HEALTHY = job("healthy")
SMALL_SHM = "mount -t tmpfs -o size=64k none /dev/shm && "
SMALL_DISK = "mkdir disk && mount -t tmpfs -o size=64k none disk && "
ROOM_FOR_ONE_FILE = "mkdir disk && mount -t tmpfs -o nr_inodes=2 none disk && "
BAD_TMPDIR = "touch file && TMPDIR=$PWD/file "
ONE_SLOT = ("env -u OMPI_MCA_rmaps_base_oversubscribe -u PRTE_MCA_rmaps_default_mapping_policy "
            "$MPIEXEC -n 2 -host localhost:1 ")
USE_UCX = "OMPI_MCA_pml=ucx OMPI_MCA_pml_ucx_tls=any OMPI_MCA_pml_ucx_devices=any UCX_NET_DEVICES=lo "
USE_ROMIO = "OMPI_MCA_io=^ompio "

FAILURES = [
    Scenario("deep stack", "ulimit -s 8192 && " + job("deep-stack"), "guesses stack-overflow",
             unless={"mpich4": "finds stack-overflow"}),
    Scenario("deep stack in Fortran", "ulimit -s 8192 && " + fortran_job("deep-stack"),
             "guesses stack-overflow", on=("ompi4", "impi")),
    Scenario("small /dev/shm", SMALL_SHM + HEALTHY, "names shm-too-small", on=("ompi5",) + MPICH,
             unless=without_backtraces("guesses shm-too-small"), isolated=True),
    Scenario("killed", job("killed"), "guesses out-of-memory"),
    Scenario("allocation in Fortran", fortran_job("allocate"), "finds out-of-memory", on=("mpich4",)),
    Scenario("few descriptors", "ulimit -n 40 && $MPIEXEC -n 24 sleep 1", "names open-files-limit"),
    Scenario("too many ranks", ONE_SLOT + "./faults healthy", "names not-enough-slots", on=OPEN_MPI),
    Scenario("root", "env -u OMPI_ALLOW_RUN_AS_ROOT " + HEALTHY, "names run-as-root", on=OPEN_MPI,
             isolated=True),
    Scenario("TMPDIR is a file", BAD_TMPDIR + HEALTHY, "names session-dir", on=OPEN_MPI),
    Scenario("missing library", "$MPIEXEC -n 2 ./faults_without_library", "names missing-library"),
    Scenario("missing program", "$MPIEXEC -n 2 ./absent", "names program-not-found"),
    Scenario("Hydra starts Open MPI's program", "mpiexec.mpich -n 2 ./faults healthy",
             "names launcher-mismatch", on=OPEN_MPI, unless={"ompi4": "suspects launcher-mismatch"}),
    Scenario("Open MPI starts MPICH's program",
             "LD_LIBRARY_PATH= mpiexec.openmpi -n 2 env LD_LIBRARY_PATH=$LD_LIBRARY_PATH ./faults healthy",
             "names launcher-mismatch", on=MPICH),
    Scenario("MPICH under Open MPI's program", "$MPIEXEC -n 1 env LD_PRELOAD=libmpich.so.12 ./faults healthy",
             "lists mixed-mpi-libraries", on=("ompi4",)),
    Scenario("Open MPI under MPICH's program",
             "mpiexec.openmpi -n 2 env LD_PRELOAD=libmpi.so.40 ./faults healthy",
             "names mixed-mpi-libraries", on=("mpich4",)),
    Scenario("absent interface", "OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=absent0 " + HEALTHY,
             "finds network-selection", on=OPEN_MPI),
    Scenario("absent provider", "MPIR_CVAR_CH4_NETMOD=ofi I_MPI_FABRICS=ofi FI_PROVIDER=absent " + HEALTHY,
             "names network-selection", on=("mpich5", "impi")),
    Scenario("absent UCX transport", USE_UCX + "UCX_TLS=rc " + HEALTHY, "names network-selection",
             on=("ompi5", "mpich4")),
    Scenario("cross-memory attach refused", "MPIR_CVAR_CH4_CMA_ENABLE=1 " + job("refused-copy"),
             "names cma-denied", on=("ompi4", "mpich4", "mpich5")),
    Scenario("full disk", SMALL_DISK + job("output disk/data"), "names disk-full", isolated=True),
    Scenario("full disk in Fortran", SMALL_DISK + fortran_job("output disk/data"), "names disk-full",
             on=("mpich4",), isolated=True),
    Scenario("locks refused", USE_ROMIO + job("refused-lock data"), "names file-locking"),
    Scenario("no room for the shared file pointer",
             ROOM_FOR_ONE_FILE + "OMPI_MCA_sharedfp=lockedfile $MPIEXEC -n 1 ./faults output disk/data",
             "names mpiio-sharedfp", on=OPEN_MPI, isolated=True),
    Scenario("the launcher's time limit", "MPIEXEC_TIMEOUT=2 " + job("asleep"), "names time-limit"),
    Scenario("illegal instruction", job("illegal-instruction"), "names illegal-instruction"),
    Scenario("truncated message", job("truncated"), "names mpi-usage-error"),
    Scenario("negative count", job("negative-count"), "names mpi-usage-error"),
    Scenario("rank out of range", job("bad-rank"), "finds mpi-usage-error"),
    Scenario("call after MPI_Finalize", job("after-finalize"), "finds mpi-usage-error"),
    Scenario("short GPU message", job("gpu-short"), "lists gpu-buffer-host-mpi",
             unless=without_backtraces("unsure")),
    Scenario("long GPU message", job("gpu-long"), "lists gpu-buffer-host-mpi",
             unless=without_backtraces("unsure")),
    Scenario("GPU buffer written to a file", job("gpu-output data"), "suspects gpu-unsupported-operation"),
    Scenario("null pointer", job("null-pointer"), "names application-bug",
             unless=without_backtraces("suspects application-bug")),
    Scenario("assertion", job("assertion"), "names application-bug"),
    Scenario("the program's own MPI_Abort", job("own-abort"), "guesses application-bug"),
    Scenario("array bounds in Fortran", fortran_job("bounds"), "names application-bug", on=("ompi4",)),
    Scenario("missing input in Fortran", fortran_job("input absent"), "finds application-bug",
             on=("mpich4",)),
]

# The fixes that the rules give, each under the conditions of a failure above.
CURES = [
    Scenario("nothing wrong", HEALTHY, "cured"),
    Scenario("only a warning", "UCX_NO_SUCH_SWITCH=1 I_MPI_NO_SUCH_SWITCH=1 I_MPI_DEBUG=5 " + HEALTHY,
             "cured", on=("mpich4", "impi")),
    Scenario("a larger stack", "ulimit -s 262144 && " + job("deep-stack"), "cured"),
    Scenario("segments outside /dev/shm",
             SMALL_SHM + "OMPI_MCA_btl_vader_backing_directory=$PWD " + HEALTHY, "cured", on=("ompi4",),
             isolated=True),
    Scenario("segments outside /dev/shm",
             SMALL_SHM + "OMPI_MCA_btl_sm_backing_directory=$PWD " + HEALTHY, "cured", on=("ompi5",),
             isolated=True),
    Scenario("segments outside /dev/shm", SMALL_SHM + "UCX_POSIX_DIR=$PWD " + HEALTHY, "cured",
             on=("mpich4",), isolated=True),
    Scenario("segments outside /dev/shm", SMALL_SHM + "I_MPI_SHM_FILE_PREFIX_4K=$PWD " + HEALTHY, "cured",
             on=("impi",), isolated=True),
    Scenario("no cross-memory attach", "OMPI_MCA_btl_vader_single_copy_mechanism=none UCX_TLS=^cma "
             "MPIR_CVAR_CH4_CMA_ENABLE=0 " + job("refused-copy"), "cured", on=("ompi4", "mpich4", "mpich5")),
    Scenario("no cross-memory attach", "OMPI_MCA_smsc=^cma " + job("refused-copy"), "cured", on=("ompi5",)),
    Scenario("shared slots", ONE_SLOT + "--oversubscribe ./faults healthy", "cured", on=("ompi4",)),
    Scenario("shared slots", ONE_SLOT + "--map-by :OVERSUBSCRIBE ./faults healthy", "cured", on=("ompi5",)),
    Scenario("another session directory",
             BAD_TMPDIR + "$MPIEXEC --mca orte_tmpdir_base $PWD -n 2 ./faults healthy", "cured",
             on=("ompi4",)),
    Scenario("another session directory",
             BAD_TMPDIR + "$MPIEXEC --prtemca prte_tmpdir_base $PWD -n 2 ./faults healthy", "cured",
             on=("ompi5",)),
    Scenario("no data sieving",
             "echo romio_ds_write disable >hints && ROMIO_HINTS=hints "
             + USE_ROMIO + job("refused-lock data"), "cured", on=OPEN_MPI + ("mpich4", "mpich5")),
    Scenario("ROMIO needs no shared file pointer",
             ROOM_FOR_ONE_FILE + "OMPI_MCA_sharedfp=lockedfile " + USE_ROMIO + job("output disk/data"),
             "cured", on=OPEN_MPI, isolated=True),
]

SCENARIOS = FAILURES + CURES
