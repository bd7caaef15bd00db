# The conda packages. scripts/package.sh builds them. Their pins are those of scripts/environments.
context:
  variant: ${{ env.get("NMT_TRAIN_VARIANT", default="cpu") }}
  torch_build: ${{ "cuda130_mkl*" if variant == "cuda" else "cpu_mkl*" }}

package:
  name: nmt-train
  version: 0.1.0

source:
  path: ..

build:
  number: 0
  string: ${{ variant }}_0
  script:
    - if: variant == "cuda"
      then: CMAKE_ARGS+=" -DCUDA_TOOLKIT_ROOT_DIR=$PREFIX/targets/x86_64-linux -DCMAKE_CUDA_COMPILER=$BUILD_PREFIX/bin/nvcc"
    - cmake -S . -B conda-build -G Ninja $CMAKE_ARGS -DNMT_BUILD_TESTS=OFF -DNMT_BUNDLE_LIBRARIES=OFF
    - cmake --build conda-build --parallel "$CPU_COUNT"
    - cmake --install conda-build

requirements:
  build:
    - gxx_linux-64 14.*
    - cmake 4.*
    - ninja 1.*
    - pkg-config
    - if: variant == "cuda"
      then: [cuda-nvcc_linux-64, cuda-version 13.0.*]
  host:
    - libtorch ==2.10.0 ${{ torch_build }}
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
    - libgettextpo-devel 0.25.*
    - libcurl 8.*
    - openssl 3.*
    - mpich 4.3.*
    - if: variant == "cuda"
      then:
        - cuda-version 13.0.*
        - cuda-cudart-dev
        - cuda-nvrtc-dev
        - cuda-nvtx-dev
        - libcublas-dev
        - libcufft-dev
        - libcurand-dev
        - libcusolver-dev
        - libcusparse-dev
        - nccl
  run:
    - libtorch ==2.10.0 ${{ torch_build }}
    - libsentencepiece 0.2.1.*

tests:
  - script:
      - nmt-train --version
      - nmt-train doctor

about:
  summary: A trainer for Transformer translation models that never dies of memory
