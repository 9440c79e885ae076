"""The little that can be checked of the recipes without conda's builder and without Spack."""
import ast
import re
import unittest

from support import SOURCE

CONDA = (SOURCE / "packaging/conda/recipe.yaml").read_text()
SPACK = (SOURCE / "packaging/spack_repo/mpimedic/packages/mpimedic/package.py").read_text()
# By what the build asks CMake for: the names in conda-forge and in Spack.
NAMES = {"CLI11": ("cli11", "cli11"), "dw": ("elfutils", "elfutils"), "elfutils": ("elfutils", "elfutils"),
         "fmt": ("fmt", "fmt"), "LibArchive": ("libarchive", "libarchive"),
         "nlohmann_json": ("nlohmann_json", "nlohmann-json"), "PkgConfig": ("pkg-config", "pkgconfig"),
         "pugixml": ("pugixml", "pugixml"), "RE2": ("re2", "re2"), "sodium": ("libsodium", "libsodium"),
         "tomlplusplus": ("tomlplusplus", "tomlplusplus"), "utf8": ("utfcpp", "utf8cpp"),
         "ZLIB": ("zlib", "zlib-api")}


class Recipes(unittest.TestCase):
    def test_both_have_all_that_the_build_asks_for(self) -> None:
        lists = "".join(path.read_text() for path in (SOURCE / "src").rglob("CMakeLists.txt"))
        asking = r"(?:find_package\(|pkg_check_modules\(|find_(?:library|path)\(\w+ )(\w+)"
        asked = set(re.findall(asking, lists))
        self.assertEqual(asked, set(NAMES))
        calls = [node for node in ast.walk(ast.parse(SPACK)) if isinstance(node, ast.Call)]
        specs = [call.args[0].value for call in calls if ast.unparse(call.func) == "depends_on"]
        in_spack = {spec.split("@")[0] for spec in specs}
        for conda_name, spack_name in NAMES.values():
            self.assertIn(f"    - {conda_name}\n", CONDA)
            self.assertIn(spack_name, in_spack)

    def test_conda_has_the_projects_version(self) -> None:
        version = re.search(r"project\(mpimedic VERSION (\S+)", (SOURCE / "CMakeLists.txt").read_text())[1]
        self.assertIn(f"  version: {version}\n", CONDA)


if __name__ == "__main__":
    unittest.main()
