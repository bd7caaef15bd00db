# The conda package, for the CPU. scripts/package.sh builds it. Its pins are those of scripts/environments.
package:
  name: nmt-train
  version: 0.1.0

source:
  path: ..

build:
  number: 0
  string: cpu_0
  script:
    - cmake -S . -B conda-build -G Ninja $CMAKE_ARGS -DNMT_BUILD_TESTS=OFF -DNMT_BUNDLE_LIBRARIES=OFF
    - cmake --build conda-build --parallel "$CPU_COUNT"
    - cmake --install conda-build

requirements:
  build:
    - gxx_linux-64 14.*
    - cmake 4.*
    - ninja 1.*
    - pkg-config
  host:
    - libtorch ==2.10.0 cpu_mkl*
    - libsentencepiece 0.2.1.*
    - yaml-cpp 0.8.*
    - libboost-devel 1.91.*
    - nlohmann_json 3.12.*
    - fmt 12.*
    - icu 78.*
    - zlib 1.3.*
    - zstd 1.5.*
    - libzip 1.*
    - expat 2.*
    - libcurl 8.*
    - openssl 3.*
    - mpich 4.3.*
  run:
    - libtorch ==2.10.0 cpu_mkl*
    - libsentencepiece 0.2.1.*

tests:
  - script:
      - nmt-train --version
      - nmt-train doctor

about:
  summary: A trainer for Transformer translation models that never dies of memory
