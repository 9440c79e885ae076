"""Each node is a network namespace. Like ssh, the stand-in that enters one passes on no variable."""
import os

from scratch import ScratchTest

# Stands before the command that runs on the first node.
IN_CLUSTER = "unshare --mount --net --uts in-cluster"
# Both nodes would bind their rank to the same CPU.
ONE_ON_EACH = ("--map-by node --bind-to none -host" if os.environ["MPI_NAME"].startswith("ompi")
               else "-ppn 1 -hosts")
BOTH_NODES = f"{ONE_ON_EACH} 10.9.0.1,10.9.0.2"


def set_up_two_nodes(test: ScratchTest) -> None:
    test.script("bin/in-cluster", """set -e; mount -t tmpfs run /run; mount -t sysfs sys /sys
        hostname 10.9.0.1; ip netns add second
        ip link add wire type veth peer name wire netns second
        ip link set lo up; ip -n second link set lo up
        ip address add 10.9.0.1/24 dev wire; ip -n second address add 10.9.0.2/24 dev wire
        ip link set wire up; ip -n second link set wire up
        until ip link show wire | grep -q "state UP" && ip -n second link show wire | grep -q "state UP"
        do :; done
        if [ "${FIREWALL:-}" ]; then
          ip rule add pref 2 table local; ip rule del pref 0
          ip rule add pref 1 iif wire ipproto udp blackhole
        fi
        exec "$@" """)
    if test.shell(f"{IN_CLUSTER} true").returncode != 0:
        test.skipTest("this user can have no such namespace")
    kept = " ".join(f'{name}="${name}"' for name in ("PATH", "HOME", "LD_LIBRARY_PATH"))
    test.script("ssh", f'''while [ "${{1#-}}" != "$1" ]; do shift; done
        [ "$1" = 10.9.0.2 ] || {{ shift; exec sh -c "$*"; }}
        shift; echo "$*" >>remote-commands
        exec env -i {kept} MPIMEDIC_EXEC_STEP= ip netns exec second \\
          unshare --uts sh -c "hostname 10.9.0.2; $*"''')
    ssh = str(test.here / "ssh")
    test.env.update(OMPI_MCA_plm_rsh_agent=ssh, PRTE_MCA_plm_ssh_agent=ssh, OMPI_MCA_btl="self,tcp",
                    OMPI_MCA_pml="ob1", HYDRA_LAUNCHER="ssh", HYDRA_LAUNCHER_EXEC=ssh,
                    I_MPI_HYDRA_BOOTSTRAP="ssh", I_MPI_HYDRA_BOOTSTRAP_EXEC=ssh,
                    UCX_TLS="tcp,self", I_MPI_FABRICS="ofi", FI_PROVIDER="tcp")
