# shellcheck shell=bash
# Shared by the other scripts: where things live, and how packages get installed.

repo=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${NMT_TRAIN_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/nmt-train}

say() { printf '%s\n' "$*" >&2; }

fail() {
  say "error: $*"
  exit 2
}

find_installer() {
  local candidate
  for candidate in micromamba "${MAMBA_EXE:-}" mamba conda "${CONDA_EXE:-}"; do
    if [[ -n $candidate ]] && type -P "$candidate"; then return; fi
  done
  return 1
}

has_conda() { find_installer >/dev/null; }

ask_for_conda() {
  fail "$1
micromamba is one small program and needs no administrator rights. Install it as described at
  https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html
then open a new terminal and run this script again."
}

# Installs those of environments/debian.txt that are missing.
ensure_system_packages() {
  type -P apt-get dpkg-query >/dev/null || ask_for_conda "the dependencies come from micromamba, mamba or conda, or else from Debian's or Ubuntu's packages, and this machine has none of them."
  local package missing=() as_root=()
  while read -r package; do
    [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done < <(grep -v '^#' "$repo/scripts/environments/debian.txt")
  ((${#missing[@]} > 0)) || return 0
  say "No conda was found, so these system packages will be installed with apt-get, which needs root:"
  say "  ${missing[*]}"
  say "To do without root, press Ctrl+C and install micromamba instead."
  ((EUID == 0)) || as_root=(sudo)
  { "${as_root[@]}" apt-get --quiet update &&
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get --quiet --yes --no-install-recommends install "${missing[@]}"; } >&2 ||
    ask_for_conda "those packages could not be installed. Ask an administrator to, or use micromamba."
}

install_packages() {
  local installer=$1 prefix=$2 package conda=() pip=() alone=() aside=()
  shift 2
  for package in "$@"; do
    case $package in
      pip:*) pip+=("${package#pip:}") ;;
      pip-alone:*) alone+=("${package#pip-alone:}") ;;
      pip-aside:*) aside+=("${package#pip-aside:}") ;;
      *) conda+=("$package") ;;
    esac
  done
  if [[ $installer == venv ]]; then
    /usr/bin/python3 -m venv "$prefix" || return
  else
    "$installer" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "${conda[@]}" || return
  fi
  local install=("$prefix/bin/python" -I -m pip install --quiet --root-user-action ignore)
  ((${#pip[@]} == 0)) || "${install[@]}" "${pip[@]}" || return
  ((${#alone[@]} == 0)) || "${install[@]}" --no-deps "${alone[@]}" || return
  ((${#aside[@]} == 0)) || "${install[@]}" --no-deps --target "$prefix/aside" "${aside[@]}"
}

# ensure_environment LIST...: prints the folder that holds the packages of scripts/environments/LIST.txt,
# installing them if needed. The folder's name depends on the lists, so a changed pin gets a new one.
# A line that starts with "pip:" names a package from PyPI, and one with "pip-alone:" leaves out its dependencies.
# "pip-aside:" does so too, and installs into the folder aside/, for a second version of a package.
# If the first list's name starts with "wheel-", only those lines count, and no conda is needed.
ensure_environment() {
  local list packages=() digest prefix installer
  for list in "$@"; do
    mapfile -t -O "${#packages[@]}" packages < <(grep -v '^#' "$repo/scripts/environments/$list.txt")
  done
  digest=$(printf '%s\n' "${packages[@]}" | sha256sum | cut -c1-10)
  prefix=$cache/environments/$1-$digest
  mkdir -p "$cache/environments"
  (
    flock 9
    [[ -f $prefix/.complete ]] && exit
    installer=venv
    [[ $1 == wheel-* ]] || installer=$(find_installer) || ask_for_conda "this script needs micromamba, mamba or conda, and none was found."
    say "Installing the '$1' packages into $prefix"
    rm -rf "$prefix"
    install_packages "$installer" "$prefix" "${packages[@]}" >&2 ||
      fail "the installation failed; check the network and the free disk space, then try again."
    touch "$prefix/.complete"
  ) 9>"$prefix.lock" || return
  printf '%s\n' "$prefix"
}

test_python() {
  local prefix lists=(test)
  has_conda || lists=(wheel-test test)
  prefix=$(ensure_environment "${lists[@]}") && echo "$prefix/bin/python"
}

# use_toolchain PREFIX: puts that environment's compiler and build tools first, without activating it.
use_toolchain() {
  export PATH=$1/bin:$PATH CXX=$1/bin/x86_64-conda-linux-gnu-g++
  [[ -x $CXX ]] || CXX=$1/bin/g++
  export CCACHE_DIR=$cache/ccache CCACHE_BASEDIR=$repo CCACHE_NOHASHDIR=1
  export CCACHE_SLOPPINESS=include_file_mtime,include_file_ctime
  unset CXXFLAGS CPPFLAGS LDFLAGS # Those of another active environment would point at its libraries.
}

# configure FOLDER PREFIX [CMAKE_OPTION...]: runs CMake, and shows its output only if it fails.
configure() {
  local folder=$1 prefix=$2
  shift 2
  # CMake remembers where it found things, so another environment needs a fresh start.
  grep -qsF "$prefix/" "$folder/CMakeCache.txt" || rm -rf "$folder"
  mkdir -p "$folder"
  cmake -S "$repo" -B "$folder" -G Ninja -DCMAKE_PREFIX_PATH="$prefix" -DCMAKE_CXX_COMPILER_LAUNCHER=ccache \
    -DCMAKE_EXE_LINKER_FLAGS="-Wl,-rpath,$prefix/lib -Wl,--disable-new-dtags -Wl,--allow-shlib-undefined" \
    "$@" >"$folder/configure.log" 2>&1 || {
    cat "$folder/configure.log" >&2
    fail "CMake could not configure the build; its messages are above."
  }
}

# glibc declares rsqrt from 2.42 on, in a way that the headers of CUDA 13.0 and 13.1 contradict.
glibc_breaks_nvcc() {
  local version
  version=$(getconf GNU_LIBC_VERSION 2>/dev/null) || return 1
  printf '%s\n' 2.42 "${version#glibc }" | sort --version-sort --check=quiet
}

# cuda_variant: prints cuda (CUDA 13) or cuda12 for this machine's first GPU, "none" if neither can run on it, and
# nothing without a GPU.
cuda_variant() {
  local gpu driver capability
  gpu=$(nvidia-smi --query-gpu=driver_version,compute_cap --format=csv,noheader 2>/dev/null) ||
    gpu=$(nvidia-smi --query-gpu=driver_version --format=csv,noheader 2>/dev/null) || return 0
  IFS=', ' read -r driver capability <<<"$gpu"
  [[ $driver =~ ^[0-9]+\. ]] || return 0
  [[ $capability =~ ^[0-9]+\.[0-9]$ ]] || capability=0.0
  local found="driver $driver and compute capability $capability"
  if ((${driver%%.*} >= 580 && 10#${capability/./} >= 75)); then
    echo cuda
  elif ((${driver%%.*} >= 525 && 10#${capability/./} >= 60)); then
    say "Using CUDA 12, since CUDA 13 needs driver 580 and an RTX 20 or newer GPU; found $found."
    echo cuda12
  else
    say "CUDA needs driver 525 and a GTX 10 or newer GPU; found $found."
    echo none
  fi
}

# A compiler that reads LibTorch's headers takes up to 2 GB. A virtual machine whose memory grows on demand shows too
# little of it, so CMake's own variable goes first.
build_jobs() {
  [[ -z ${CMAKE_BUILD_PARALLEL_LEVEL:-} ]] || { echo "$CMAKE_BUILD_PARALLEL_LEVEL" && return; }
  awk -v cores="$(nproc)" '/^MemAvailable/ {n = int($2 / 2000000); print n < 1 ? 1 : n < cores ? n : cores}' /proc/meminfo
}

# run_suite PROGRAM [OPTION...]: the suites log as the product does, so that is shown only if they fail.
run_suite() {
  "$@" --gtest_brief=1 2>"$1.log" || {
    tail -n 60 "$1.log" >&2
    return 1
  }
}

# The tests share the cores. A thread that spun while it waited would hold up another test's threads.
pytest() {
  OMP_WAIT_POLICY=passive "$(test_python)" -I -m pytest -q -rs --durations=5 --numprocesses "$(build_jobs)" --maxprocesses 8 \
    --dist worksteal "$@"
}

# timed WHAT COMMAND...
timed() {
  local start=$SECONDS
  "${@:2}"
  say "$1 took $((SECONDS - start)) s."
}
