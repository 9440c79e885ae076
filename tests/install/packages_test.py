"""The packages that build-packages has made. Their clone and its build are gone."""
import lzma
import os
import re
import shutil
import unittest
from pathlib import Path

import support
from support import PACKAGES, Done, Word, only

KIT = Path(os.environ["KIT"])
OLD_PROGRAMS = Path(os.environ["OLD_PROGRAMS"])
OLD_MPI = Path(os.environ["OLD_MPI"])
KILLED = b"slurmstepd: error: Detected 1 oom-kill event(s) in StepId=7.0 cgroup.\n"


class FromTheClone(support.Installation):
    def install(self) -> Path:
        return shutil.copytree(PACKAGES / "installed", self.top / "first", symlinks=True)


class FromTheTarball(support.Installation):
    def install(self) -> Path:
        return self.unpack_tarball()

    def test_a_modules_older_libraries_do_not_reach_the_command(self) -> None:
        (self.top / "old").mkdir()
        for library in (self.prefix / "lib/mpimedic").iterdir():
            (self.top / "old" / library.name).write_text("not the library that the command needs")
        self.assertIn("mpimedic", self.start(self.command, "--version", LD_LIBRARY_PATH="old").stdout)

    def test_the_systems_libarchive_works_with_our_libraries(self) -> None:
        (self.top / "job.xz").write_bytes(lzma.compress(KILLED))
        self.assertIn("out-of-memory", self.start(self.command, "explain", "job.xz", status=1).stdout)


class FromTheDeb(support.Installation):
    """Installed by dpkg, below a root of its own."""

    def install(self) -> Path:
        self.root = self.top / "root"
        (self.root / "var/lib/dpkg").mkdir(parents=True)
        (self.root / "var/lib/dpkg/status").touch()
        self.start("dpkg", f"--root={self.root}", f"--log={self.top}/dpkg.log",
                   "--force-not-root,bad-path,depends", "--install", only(PACKAGES.glob("*.deb")))
        return self.root / "opt/mpimedic"

    def test_usr_holds_links_to_it(self) -> None:
        self.assertEqual(os.readlink(self.root / "usr/bin/mpimedic"), "/opt/mpimedic/bin/mpimedic")
        for path in (self.root / "usr").rglob("*"):
            if path.is_symlink():
                self.assertTrue((self.prefix / path.readlink().relative_to("/opt/mpimedic")).exists(), path)
            else:
                self.assertTrue(path.is_dir(), path)

    def test_it_works_through_a_link(self) -> None:
        (self.top / "link").symlink_to(self.command)
        self.assertIn("libmpimedic.so", self.start("./link", "exec", "cat", "/proc/self/maps").stdout)


class OnOldLinux(support.Installation):
    """In a root whose only system library is glibc 2.28. The MPI, the shell and ctest are conda-forge's."""

    def install(self) -> Path:
        self.wrapper: list[Word] = []
        return self.unpack_tarball()

    def setUp(self) -> None:
        super().setUp()
        self.environment.pop("LD_LIBRARY_PATH", None)
        self.environment["PATH"] = f"{OLD_MPI}/bin:{OLD_PROGRAMS}/bin"
        self.wrapper = [OLD_PROGRAMS / "bin/bwrap", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp",
                        "--ro-bind", only(KIT.glob("*/sysroot/lib64")), "/lib64",
                        "--bind", self.top, self.top,
                        "--symlink", "lib64", "/lib", "--symlink", OLD_PROGRAMS / "bin/bash", "/bin/sh"]
        for path in (OLD_MPI, OLD_PROGRAMS, PACKAGES, "/sys", "/etc/hosts", "/etc/passwd"):
            self.wrapper += ["--ro-bind", path, path]

    def start(self, *words: Word, status: int | None = 0, **variables: str) -> Done:
        return super().start(*self.wrapper, *words, status=status, **variables)

    def job(self) -> list[Word]:
        return [OLD_MPI / "bin/mpiexec", "-n", "2", PACKAGES / "heat"]

    def with_gpu(self) -> dict[str, str]:
        return {"LD_LIBRARY_PATH": str(PACKAGES / "sim")}

    def test_it_is_that_old(self) -> None:
        maps = self.start(self.command, "exec", "cat", "/proc/self/maps").stdout
        self.assertIn("/lib64/libc-2.28.so", maps)

    def test_a_packed_log_names_the_library_that_it_needs(self) -> None:
        (self.top / "job.xz").write_bytes(lzma.compress(KILLED))
        self.assertIn("needs libarchive", self.start(self.command, "explain", "job.xz", status=2).stderr)

    def test_posix_spawn_keeps_its_version(self) -> None:
        done = self.start(self.command, "exec", PACKAGES / "parent", "unknown_format")
        self.assertIn("PASSED", done.stdout)


class TarballContents(support.InstallCase):
    GLIBC = re.compile(r"lib(c|m|dl|rt|pthread)\.so\.\d|ld(-linux.*|64)\.so\.\d")

    def setUp(self) -> None:
        super().setUp()
        self.prefix = self.unpack_tarball()
        self.bundled = list((self.prefix / "lib/mpimedic").iterdir())
        files = [path for path in self.prefix.rglob("*") if path.is_file()]
        self.elf_files = [path for path in files if path.read_bytes().startswith(b"\x7fELF")]
        self.assertEqual(len(self.elf_files), 5 + len(self.bundled))

    def read(self, option: str, file: Path, pattern: str) -> list[str]:
        return re.findall(pattern, self.start("readelf", "--wide", option, file, LC_ALL="C").stdout)

    def too_new(self, file: Path) -> list[str]:
        versions = self.read("--version-info", file, r"Name: GLIBC_(\S+)")
        self.assertNotEqual(versions, [], file)
        return [version for version in versions
                if not version[0].isdigit() or list(map(int, version.split("."))) > [2, 28]]

    def test_no_symbol_is_newer_than_glibc_2_28(self) -> None:
        for file in self.elf_files:
            self.assertEqual(self.too_new(file), [], file)

    def test_an_ordinary_build_would_fail_that(self) -> None:
        if list(map(int, os.confstr("CS_GNU_LIBC_VERSION").split()[1].split("."))) < [2, 34]:
            self.skipTest("this machine's glibc is old too")
        self.assertIn("2.34", self.too_new(support.BUILD / "bin/mpimedic"))

    def test_only_the_command_needs_more_than_glibc_and_brings_it(self) -> None:
        for file in self.elf_files:
            needed = {name for name in self.read("--dynamic", file, r"NEEDED.*\[(.*)\]")
                      if not self.GLIBC.fullmatch(name)}
            search = self.read("--dynamic", file, r"R(?:UN)?PATH.*\[(.*)\]")
            if file.name == "mpimedic" or file in self.bundled:
                self.assertLessEqual(needed, {library.name for library in self.bundled}, file)
                self.assertRegex("".join(search), r"^(\$ORIGIN[^:]*)?$", file)
            else:
                self.assertEqual((needed, search), (set(), []), file)

    def test_each_library_has_its_licence(self) -> None:
        folder = self.prefix / "share/doc/mpimedic/licences"
        licences = dict(re.findall(r"(?m)^(\S+) .*: (.*)$", (folder / "packages.txt").read_text()))
        self.assertLessEqual({"cli11", "elfutils", "fmt", "libstdcxx", "nlohmann_json", "pugixml", "re2",
                              "tomlplusplus", "utfcpp", "libzlib"}, set(licences))
        for name, licence in licences.items():
            texts = folder.glob("RUNTIME.*") if "GCC-exception" in licence else (folder / name).glob("*")
            self.assertNotEqual(list(texts), [], name)
        self.assertIn("Permission is hereby granted", (folder / "pugixml/LICENSE").read_text())
        self.assertIn("GNU GENERAL PUBLIC LICENSE", (folder / "GPL-3.0").read_text())


if __name__ == "__main__":
    unittest.main()
