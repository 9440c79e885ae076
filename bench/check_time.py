"""check_time.py BUILD: how long `mpimedic check` takes on the MPI that `scripts/mpis with` has set up."""

import json
import os
import subprocess
import sys
import time


def timed(command: list[str], env: dict[str, str]) -> tuple[float, str]:
    start = time.monotonic()
    done = subprocess.run(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
    return time.monotonic() - start, done.stdout


def main(build: str) -> None:
    job = [os.environ["MPIEXEC"], "-n", "2", f"{build}/mpi/{os.environ['MPI_NAME']}/worker"]
    plain = dict(os.environ)
    with_gpu = {**plain, "LD_LIBRARY_PATH": f"{build}/sim:{plain.get('LD_LIBRARY_PATH', '')}".rstrip(":")}
    empty_job = min(timed(job, plain)[0] for _ in range(3))
    for name, env in (("healthy, no GPU", plain), ("every device cell fails", with_gpu)):
        seconds, output = timed([f"{build}/bin/mpimedic", "check", "--json", "--no-profile", "--", *job], env)
        launches = json.loads(output)["launches"]
        ratio = seconds / empty_job
        print(f"check, {name}: {seconds:.1f} s, {ratio:.0f} times an empty job, {launches} launches")


if __name__ == "__main__":
    main(os.path.abspath(sys.argv[1]))
