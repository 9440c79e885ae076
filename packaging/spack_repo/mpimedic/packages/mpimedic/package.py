"""For Spack 1.0. Untested: Spack has never read this file. Only its Python syntax is checked."""
from pathlib import Path

from spack.package import conflicts, depends_on, license, requires, version
from spack_repo.builtin.build_systems.cmake import CMakePackage


class Mpimedic(CMakePackage):
    """Makes correct MPI jobs run on broken setups, or says why not."""

    # The checkout that this file is in.
    git = Path(__file__).resolve().parents[5].as_uri()

    license("MIT")

    version("main", branch="main")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("cmake@3.22:", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("cli11@2.1:", type="build")
    depends_on("nlohmann-json@3.11:", type="build")
    depends_on("utf8cpp@3.2:", type="build")
    depends_on("elfutils@0.188:")
    depends_on("fmt@9:")
    depends_on("pugixml")
    depends_on("re2")
    depends_on("libarchive@3.3.3: compression=bz2lib,lz4,lzma,zlib,zstd")
    depends_on("libsodium@1.0.12:")
    depends_on("tomlplusplus@3.3:")
    depends_on("zlib-api")

    requires("platform=linux")
    conflicts("%gcc@:10", msg="mpimedic needs C++20")
