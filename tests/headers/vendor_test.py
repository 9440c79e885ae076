"""vendor_test.py COMPILER INCLUDE_FOLDER [LIBRARY_FOLDER]

Holds our declarations against one release of AMD's and Intel's headers, and the names that the back ends look
up against its libraries.
"""

import functools
import re
import subprocess
import sys
import unittest
from pathlib import Path
from typing import Iterator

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
OWN_CHECKS = {"hipMallocAsync", "hipGetDeviceProperties", "hipGetDevicePropertiesR0600"}
# By a word that the headers have from then on. ROCm 5.2 laid the second out in another way.
NEWER_STRUCTURES = {"ze_init_driver_type_desc_t": "zeInitDrivers",
                    "hipMemAllocationProp": "hipMemoryTypeManaged"}
# The first was renamed in ROCm 6, and the second stands for several.
OTHER_FIELDS = {("hipPointerAttribute_t", "type"), ("hsa_ven_amd_loader_1_03_pfn_t", "not_simulated")}


def looked_up(file: str) -> dict[str, str]:
    """Each function's name, and the variable through which it is called."""
    text = (ROOT / "src/device" / file).read_text()
    return {name: variable for variable, name in re.findall(r'(\w+)\(\s*"(\w+)"\);', text)}


@functools.cache
def declared(folder: str) -> set[str]:
    """Every word in the code of those headers."""
    headers = [*(INCLUDE / folder).glob("*.h"), *(INCLUDE / folder).glob("loader/*.h")]
    text = "".join(header.read_text(errors="replace") for header in headers)
    return set(re.findall(r"\w+", re.sub(r"(?s)/\*.*?\*/|//[^\n]*", "", text)))


def table_checks(text: str, macro: str, names: set[str]) -> Iterator[str]:
    """A table whose name has NEWER holds what old headers lack."""
    for table, rows in re.findall(r"#define (\w+)\(X\)((?:.*\\\n)+.*)", text):
        for name in re.findall(r"\bX\((\w+)", rows):
            if name not in EXTENSIONS | OWN_CHECKS and (name in names or "NEWER" not in table):
                yield f"{macro}({name})"


def structure_checks(text: str, names: set[str]) -> Iterator[str]:
    for structure, body in re.findall(r"(?ms)^struct (\w+) \{$(.*?)^\};", re.sub(r"//.*", "", text)):
        if structure not in NEWER_STRUCTURES or NEWER_STRUCTURES[structure] in names:
            yield f"SAME_SIZE({structure})"
            for field in re.findall(r"(\w+)(?:\[\d+\])?[,;]", re.sub(r"\(\*(\w+)\).*;", r"\1;", body)):
                if (structure, field) not in OTHER_FIELDS:
                    yield f"SAME_FIELD({structure}, {field})"


def slot_checks(names: set[str]) -> Iterator[str]:
    """The simulated driver fills a real loader's tables by number."""
    text = (ROOT / "tests/sim/level_zero/tables.cpp").read_text()
    for table, body in re.findall(r"(?ms)^ze_result_t zeGet(\w+)ProcAddrTable\((.*?)^\}", text):
        structure = f"ze{re.sub('([A-Z])', lambda letter: '_' + letter[1].lower(), table)}_dditable_t"
        for slot, call in re.findall(r"\{(\d+), (ze\w+)", body):
            if call in names:
                yield f"SAME_SLOT({structure}, pfn{call[2:].removeprefix(table)}, {slot})"


def property_checks(names: set[str]) -> Iterator[str]:
    """The simulator fills in either version of hipDeviceProp_t by offsets."""
    text = (ROOT / "tests/sim/rocm/hip_device_calls.cpp").read_text()
    call = "hipGetDevicePropertiesR0600" if "hipDeviceProp_tR0600" in names else "hipGetDeviceProperties"
    offsets = re.search(rf"{call}\(.*\n.*\{{([\d, ]+)\}}", text)[1].split(",")
    fields = ("totalGlobalMem", "gcnArchName", None, "warpSize", "maxThreadsPerBlock", "major",
              "multiProcessorCount", "pciBusID", "canMapHostMemory", "managedMemory")
    for field, offset in zip(fields, offsets, strict=True):
        place = f"offsetof(hipDeviceProp_t, {field})" if field else "sizeof(hipDeviceProp_t)"
        yield f"static_assert({place} == {offset});"


class Declarations(unittest.TestCase):
    def compile(self, source: str, *options: str) -> None:
        done = subprocess.run([COMPILER, "-std=c++20", "-fsyntax-only", "-w", f"-I{ROOT / 'src'}",
                               f"-I{HERE.parent}", f"-idirafter{INCLUDE}",
                               f"-idirafter{INCLUDE / 'level_zero'}", *options, HERE / source])
        self.assertEqual(done.returncode, 0)

    def test_the_back_ends_agree_with_the_headers(self) -> None:
        calls = [f"X({namespace}::{variable}, {name})"
                 for file, namespace, folder, _ in RUNTIMES if (names := declared(folder))
                 for name, variable in looked_up(file).items() if name in names or name not in OPTIONAL]
        self.assertIn("X(rocm::initialise, hsa_init)", calls)
        self.compile("gpu_api_check.cpp", f"-DLOOKED_UP(X)={' '.join(calls)}")

    def test_the_simulators_agree_with_the_headers(self) -> None:
        checks = list(slot_checks(declared("level_zero")))
        checks += property_checks(declared("hip")) if declared("hip") else []
        for stem, folder in ("hsa", "hsa"), ("hip", "hip"), ("ze", "level_zero"):
            if names := declared(folder):
                types, calls = ((ROOT / f"tests/sim/{stem}_{part}.hpp").read_text()
                                for part in ("types", "calls"))
                checks += [*table_checks(types, "SAME_VALUE", names), *structure_checks(types, names),
                           *table_checks(calls, "SAME_CALL", names)]
        self.assertLessEqual({"SAME_VALUE(HSA_STATUS_SUCCESS)", "SAME_FIELD(hsa_dim3_t, y)",
                              "SAME_CALL(hsa_init)"}, set(checks))
        self.compile("gpu_sim_check.cpp", f"-DLISTED={' '.join(checks)}")

    def test_no_function_is_looked_up_elsewhere(self) -> None:
        named = {name for folder in ("rocm", "level_zero")
                 for file in (ROOT / "src/device" / folder).iterdir()
                 for name in re.findall(r'"((?:hsa_|hip[A-Z]|ze[lsx]?[A-Z])\w*)"', file.read_text())}
        self.assertEqual(named - EXTENSIONS, {name for file, *_ in RUNTIMES for name in looked_up(file)})

    @unittest.skipUnless(LIBRARIES, "only headers")
    def test_the_libraries_have_what_is_looked_up(self) -> None:
        for file, _, _, library in RUNTIMES:
            listing = subprocess.check_output(["nm", "-D", "--defined-only", LIBRARIES[0] / library],
                                              text=True)
            self.assertEqual(set(looked_up(file)) - OPTIONAL - set(re.findall(r" T (\w+)", listing)), set())

    @unittest.skipUnless(LIBRARIES, "only headers")
    def test_hip_has_the_kernel_by_which_its_use_is_known(self) -> None:
        kernel = re.search(r'"(\w+)\.kd"', (ROOT / "src/device/rocm/hip.cpp").read_text())
        library = (LIBRARIES[0] / "libamdhip64.so").read_bytes()
        self.assertTrue(f"__kernel void {kernel[1]}(".encode() in library)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1], verbosity=2)
