"""A test double for the launchers that cannot be installed: stand_in.py NAME ARGUMENT...

It records its arguments and its job file in recorded.json. It knows no options: the job is all from
mpimedic's path on. It starts that on $MPIEXEC with $RANKS ranks if RANKS is set, and else as rank 0 alone.
It imitates the launcher's line labels, its copying of the program, and Spectrum's preload.
"""
import json
import os
import shutil
import subprocess
import sys

name, arguments = sys.argv[1], sys.argv[2:]
if arguments == ["--version"]:
    print({"mpiexec": "mpiexec version 1.2.12", "mpirun": "mpirun (IBM Spectrum MPI) 10.4.0.03rtm0"}[name])
    sys.exit()
if arguments[-1:] == ["--help"]:
    sys.exit()

record = {"arguments": arguments}
for path in (word.split("=")[-1] for word in arguments):
    if path.startswith(os.environ["TMPDIR"] + "/mpimedic-"):
        with open(path, newline="") as file:
            record.update(file=file.read(), mode=os.stat(path).st_mode & 0o777)
with open("recorded.json", "w") as file:
    json.dump(record, file)

starts = [index for index, word in enumerate(arguments) if word.endswith("/mpimedic")]
if not starts:
    sys.exit()
options, job = arguments[:starts[0]], arguments[starts[0]:]
if name in ("aprun", "mpiexec") and not {"-b", "--no-transfer"} & set(options):
    os.makedirs("spool/files", exist_ok=True)
    job[0] = shutil.copy(job[0], "spool/files")
if name in ("jsrun", "lrun", "mpirun"):
    parts = (os.environ.get(f"OMPI_LD_PRELOAD_{part}") for part in ("PREPEND", "POSTPEND_DISTRO", "POSTPEND"))
    job = ["env", "LD_PRELOAD=" + " ".join(filter(None, parts))] + job
if "RANKS" in os.environ:
    job = [os.environ["MPIEXEC"], "-n", os.environ["RANKS"]] + job

result = subprocess.run(job, stderr=subprocess.PIPE, text=True, check=False)
label = ""
if {"-l", "--label", "prepended"} & set(options):
    label = "nid001 0: " if name == "mpiexec" else "0: "
sys.stderr.writelines(label + line for line in result.stderr.splitlines(keepends=True))
sys.exit(result.returncode)
