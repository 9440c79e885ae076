"""vendor_test.py COMPILER INCLUDE_FOLDER [LIBRARY_FOLDER]

Holds our declarations against one release of AMD's and Intel's headers, and the names that the back ends look
up against its libraries.
"""

import re
import subprocess
import sys
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
COMPILER, INCLUDE, LIBRARIES = sys.argv[1], Path(sys.argv[2]), [Path(folder) for folder in sys.argv[3:]]

# Where each runtime's functions are declared: the file, its namespace, and the vendor's headers and library.
RUNTIMES = (
    ("rocm/hsa.hpp", "rocm", "hsa", "libhsa-runtime64.so.1"),
    ("rocm/hip.hpp", "rocm::hip", "hip", "libamdhip64.so"),
    ("level_zero/loader.hpp", "level_zero", "level_zero", "libze_loader.so.1"),
)
# The back end does without it, and says so.
OPTIONAL = {"zeDeviceSynchronize"}
# Intel's driver hands these out, and the loader has no header for them.
EXTENSIONS = {"zexDriverImportExternalPointer", "zexDriverReleaseImportedPointer"}


def looked_up(file: str) -> dict[str, str]:
    """Each function's name, and the variable through which it is called."""
    text = (ROOT / "src/device" / file).read_text()
    return {name: variable for variable, name in re.findall(r'(\w+)\(\s*"(\w+)"\);', text)}


def declared(folder: str) -> set[str]:
    headers = [*(INCLUDE / folder).glob("*.h"), *(INCLUDE / folder).glob("loader/*.h")]
    return {name for header in headers for name in re.findall(r"(\w+) ?\(", header.read_text(errors="replace"))}


class Declarations(unittest.TestCase):
    def compile(self, source: str, *options: str) -> None:
        done = subprocess.run([COMPILER, "-std=c++20", "-fsyntax-only", "-w", f"-I{ROOT / 'src'}", f"-I{HERE.parent}",
                               f"-idirafter{INCLUDE}", f"-idirafter{INCLUDE / 'level_zero'}", *options, HERE / source])
        self.assertEqual(done.returncode, 0)

    def test_the_back_ends_agree_with_the_headers(self) -> None:
        calls = [f"X({namespace}::{variable}, {name})"
                 for file, namespace, folder, _ in RUNTIMES if (names := declared(folder))
                 for name, variable in looked_up(file).items() if name in names or name not in OPTIONAL]
        self.assertIn("X(rocm::initialise, hsa_init)", calls)
        self.compile("gpu_api_check.cpp", f"-DLOOKED_UP(X)={' '.join(calls)}")

    def test_no_function_is_looked_up_elsewhere(self) -> None:
        named = {name for folder in ("rocm", "level_zero") for file in (ROOT / "src/device" / folder).iterdir()
                 for name in re.findall(r'"((?:hsa_|hip[A-Z]|ze[lsx]?[A-Z])\w*)"', file.read_text())}
        self.assertEqual(named - EXTENSIONS, {name for file, *_ in RUNTIMES for name in looked_up(file)})

    @unittest.skipUnless(LIBRARIES, "only headers")
    def test_the_libraries_have_what_is_looked_up(self) -> None:
        for file, _, _, library in RUNTIMES:
            listing = subprocess.check_output(["nm", "-D", "--defined-only", LIBRARIES[0] / library], text=True)
            self.assertEqual(set(looked_up(file)) - OPTIONAL - set(re.findall(r" T (\w+)", listing)), set())

    @unittest.skipUnless(LIBRARIES, "only headers")
    def test_hip_has_the_kernel_by_which_its_use_is_known(self) -> None:
        kernel = re.search(r'"(\w+)\.kd"', (ROOT / "src/device/rocm/hip.cpp").read_text())
        self.assertTrue(f"__kernel void {kernel[1]}(".encode() in (LIBRARIES[0] / "libamdhip64.so").read_bytes())


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1], verbosity=2)
