# shellcheck shell=bash disable=SC2154
# How each variant (cpu, cuda, cuda12) is set up for CMake, with conda and without. Needs common.sh.
# The set_up functions set `prefix`, `options` and `mpiexec` for their caller.

set_up_with_conda() {
  # The override lets the CUDA packages install on a machine without a GPU.
  prefix=$(CONDA_OVERRIDE_CUDA=13.0 ensure_environment "$1" build)
  use_toolchain "$prefix"
  mpiexec=$prefix/bin/mpiexec
  options=()
  [[ $1 == cpu ]] || options+=(-DCUDA_TOOLKIT_ROOT_DIR="$prefix/targets/x86_64-linux" -DCMAKE_CUDA_COMPILER="$prefix/bin/nvcc")
  [[ $1 != cuda12 ]] || options+=(-DTORCH_CUDA_ARCH_LIST="6.0;7.0;7.5;8.0;8.6;8.9;9.0;12.0+PTX")
}

set_up_with_wheel() {
  [[ $1 != cuda12 ]] || ask_for_conda "this GPU or driver needs CUDA 12, which comes only from conda. Update the driver if the GPU is an RTX, or use micromamba."
  if [[ $1 == cuda ]] && glibc_breaks_nvcc; then
    ask_for_conda "CUDA 13.0's compiler doesn't work with this system's C library (glibc 2.42 or later, as in Ubuntu 26.04). Conda brings one that it works with."
  fi
  ensure_system_packages
  (($(/usr/bin/g++ -dumpversion | cut -d. -f1) >= 12)) || ask_for_conda "this system's compiler is too old; Debian 12 and Ubuntu 24.04 are new enough."
  prefix=$(ensure_environment "wheel-$1")
  use_toolchain /usr
  mpiexec=/usr/bin/mpiexec.mpich
  local packages toolkit library
  packages=$("$prefix/bin/python" -I -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
  options=(-DNMT_CPU_TORCH="$packages/torch")
  [[ $1 == cuda ]] || return 0
  toolkit=$packages/nvidia/cu13
  # Wheels can't hold links, and CMake and nvcc look for a toolkit's.
  ln -sfn lib "$toolkit/lib64"
  for library in "$toolkit"/lib/*.so.*; do ln -sf "${library##*/}" "${library%%.so.*}.so"; done
  options=(-DTorch_DIR="$packages/torch/share/cmake/Torch" -DCUDA_TOOLKIT_ROOT_DIR="$toolkit" -DCUDAToolkit_ROOT="$toolkit"
    -DCMAKE_CUDA_COMPILER="$toolkit/bin/nvcc")
}

# build_variant VARIANT FOLDER TARGETS [CMAKE_OPTION...]: also leaves FOLDER/bin/mpiexec.
# TARGETS has spaces between the names. With none, the build is only configured.
build_variant() {
  local variant=$1 folder=$2 targets prefix options mpiexec
  read -ra targets <<<"$3"
  shift 3
  if has_conda; then set_up_with_conda "$variant"; else set_up_with_wheel "$variant"; fi
  export CUDAHOSTCXX=$CXX
  configure "$folder" "$prefix" "${options[@]}" "$@"
  ((${#targets[@]} > 0)) || return 0
  cmake --build "$folder" --target "${targets[@]}" --parallel "$(build_jobs)" >&2
  # It finds its helpers by its own path, so a link wouldn't do.
  printf '#!/usr/bin/env bash\nexec %q "$@"\n' "$mpiexec" >"$folder/bin/mpiexec"
  chmod +x "$folder/bin/mpiexec"
}

# build_simulator GPU TARGETS [CMAKE_OPTION...]: builds the CUDA variant in $simulated, with PTX for the simulator to run.
simulated=$repo/build/simulated
build_simulator() {
  local architectures="7.5+PTX;8.9+PTX;12.0+PTX"
  # Once there, it stays, so that changing the GPU doesn't build the kernels again.
  if [[ $1 == 3060 ]] || grep -qs '^TORCH_CUDA_ARCH_LIST.*8\.6' "$simulated/CMakeCache.txt"; then
    architectures+=";8.6+PTX"
  fi
  build_variant cuda "$simulated" "$2" -DNMT_GPU_SIMULATOR=ON -DTORCH_CUDA_ARCH_LIST="$architectures" "${@:3}"
}
