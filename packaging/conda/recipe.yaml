# rattler-build build --recipe packaging/conda -c conda-forge
package:
  name: mpimedic
  version: 0.1.0

source:
  path: ../..

build:
  number: 0
  skip: not linux
  script:
    - cmake -S . -B build -G Ninja ${CMAKE_ARGS} -DCMAKE_BUILD_TYPE=Release
    - cmake --build build --parallel ${CPU_COUNT}
    - cmake --install build --prefix ${PREFIX}
    # The guard must not look for the C library's parts, or anything else, in the environment.
    - patchelf --remove-rpath ${PREFIX}/lib/libmpimedic*.so ${PREFIX}/libexec/mpimedic-probe
  dynamic_linking:
    binary_relocation:
      - bin/mpimedic

requirements:
  build:
    - ${{ compiler('c') }}
    - ${{ compiler('cxx') }}
    - ${{ stdlib('c') }}
    - cmake >=3.22
    - ninja
    - patchelf
    - pkg-config
  host:
    - cli11
    - elfutils
    - fmt
    - libarchive
    - libsodium
    - nlohmann_json
    - pugixml
    - re2
    - tomlplusplus
    - utfcpp
    - zlib

tests:
  - script:
      - mpimedic --version
      - mpimedic run -- sh -c 'grep -q libmpimedic.so /proc/self/maps'
      - test ! -e "${PREFIX}/lib/libcuda.so.1"

about:
  summary: Makes correct MPI jobs run on broken setups, or says why not
  license: MIT
  license_file: LICENSE
