#!/usr/bin/env python3
"""`apptainer exec`: the class Real on the program that APPTAINER names, and StandIn on a test double."""
import os
import shutil
import unittest
from pathlib import Path

from support import BUILD, GUARD, MPIMEDIC, InScratchDirectory, rank_program

NOT_LOADED = "the guard cannot be loaded in the container"


class StandIn(InScratchDirectory):
    """The double cleans the environment and mounts nothing, so the guard is found at its own path."""

    def setUp(self) -> None:
        super().setUp()
        for name in ("apptainer", "singularity"):
            self.script(f"bin/{name}", 'printf "%s\\n" "$@" > arguments\n'
                        'while [ "$1" != image ]; do shift; done; shift\n'
                        'exec env -i PATH="$PATH" LD_PRELOAD="$IMAGES_PRELOAD" "$@"')

    def test_the_guard_and_its_settings_get_past_a_clean_environment(self) -> None:
        own = str(BUILD / "tests/cli/libcli_bystander.so")
        for line in ("exec --gpu=strict apptainer -q exec -eB /a --env=A=1 image",
                     "run --gpu=strict nice singularity exec --containall --pwd / image",
                     f"run --gpu=strict nice {MPIMEDIC} exec apptainer exec image"):
            with self.subTest(line):
                result = self.succeeds(line + " printenv LD_PRELOAD MPIMEDIC_GPU MPIMEDIC_TEXT",
                                       IMAGES_PRELOAD=own, MPIMEDIC_TEXT="$(a) 'b'")
                self.assertEqual(result.stdout, f"{GUARD}:{own}\nstrict\n$(a) 'b'\n")
                bind = f"--bind\n{GUARD}:/.mpimedic/lib/libmpimedic.so:ro\n"
                self.assertEqual((self.here / "arguments").read_text().count(bind), 1)

    def test_a_guard_that_the_image_cannot_load_is_left_out_and_told(self) -> None:
        (self.here / "lib").mkdir()
        copy = shutil.copy(MPIMEDIC, self.here / "bin")
        broken = shutil.copy(BUILD / "tests/launchers/libunloadable.so", self.here / "lib/libmpimedic.so")
        self.assertNotEqual(self.start("true", LD_PRELOAD=str(broken)).returncode, 0)
        for command in ("run", "exec"):
            result = self.start(copy, command, "apptainer", "exec", "image", "echo", "ran")
            self.assertEqual(result.stdout, "ran\n")
            self.assertIn("mpimedic: " + NOT_LOADED, result.stderr)

    def test_an_option_that_only_the_help_lists_is_understood(self) -> None:
        self.script("bin/apptainer", '[ "$*" != "exec --help" ] || echo "      --new string   text"')
        printed = self.succeeds("exec --dry-run apptainer exec --new value image true").stdout
        self.assertIn(" --new value image /bin/sh -c ", printed)

    def test_a_program_of_that_name_is_started_once(self) -> None:
        self.script("singularity", 'echo "$@" >> started')
        self.succeeds("exec ./singularity -i deck.in")
        self.assertEqual((self.here / "started").read_text(), "-i deck.in\n")

    def test_a_line_that_cannot_be_split_runs_unchanged_and_is_told(self) -> None:
        for line, text in (("exec --frobnicate image true", "does not know the option '--frobnicate'"),
                           ("run image true", "does not follow `apptainer run`")):
            self.assertIn(text, self.succeeds("exec apptainer " + line).stderr)
            self.assertEqual((self.here / "arguments").read_text().split(), line.split())


class Real(InScratchDirectory):
    """The image is a directory that borrows this machine's /usr, and does not hold the build directory."""

    def setUp(self) -> None:
        super().setUp()
        self.env["PATH"] = f"{Path(os.environ['APPTAINER']).parent}:{self.env['PATH']}"
        image = self.here / "image"
        for name in ("app", "dev", "etc/alternatives", "proc", "root", "sys", "tmp", "usr", "var/tmp"):
            (image / name).mkdir(parents=True)
        for name in ("bin", "lib", "lib64"):
            (image / name).symlink_to(f"usr/{name}")
        for name in ("etc/passwd", "etc/group", "etc/hosts", "etc/resolv.conf", "etc/localtime"):
            (image / name).touch()
        shutil.copy(rank_program(), image / "app/rank")
        shutil.copy(BUILD / "sim/libcuda.so.1", image / "app")
        # As root it would ask for every capability, which not every root has.
        self.image = "--no-privs -B /usr,/etc/alternatives --pwd / --env LD_LIBRARY_PATH=/app image"

    def test_ranks_in_containers_are_guarded(self) -> None:
        for runtime in ("apptainer", "singularity"):
            job = f"{self.env['MPIEXEC']} -n 2 {runtime} exec {self.image} /app/rank device"
            self.assertNotIn("received OK", self.start(*job.split()).stdout)
            self.assert_staged(self.succeeds("run " + job))

    def test_a_whole_job_inside_a_closed_container_is_guarded(self) -> None:
        for option in ("--cleanenv", "--containall"):
            with self.subTest(option):
                self.assert_staged(self.succeeds(
                    f"run apptainer exec {option} {self.image} {self.env['MPIEXEC']} -n 2 /app/rank device"))

    def test_a_crash_inside_is_diagnosed(self) -> None:
        result = self.mpimedic(f"run --gpu=native apptainer exec -C {self.image} {self.env['MPIEXEC']} -n 2 "
                               "/app/rank device")
        self.assertIn("gpu-buffer-host-mpi (certain)", result.stderr)

    def test_a_writable_image_gets_no_mount_and_that_is_told(self) -> None:
        result = self.succeeds(f"run apptainer exec -C --no-home --writable {self.image} echo ran")
        self.assertEqual(result.stdout, "ran\n")
        self.assertIn(NOT_LOADED, result.stderr)
        self.assertFalse((self.here / "image/.mpimedic").exists())


if __name__ == "__main__":
    unittest.main()
