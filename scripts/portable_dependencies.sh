# shellcheck shell=bash disable=SC2154
# Gathers what a build against PyTorch's wheel lacks, for a machine without network or conda. Needs common.sh.

# The parts of Boost that our sources include, directly or not. All of it is 200 MB.
boost_headers() {
  grep -rhE '^#include <boost/' "$repo/src" "$repo/tests" | "$CXX" -std=c++20 -I include -M -x c++ - |
    grep -oE 'include/boost/[^/ ]+'
}

# prepare DIR: headers, CMake files, the shared libraries with all that they load, and Multi30k where it is at hand.
prepare() {
  local prefix staging name text=${NMT_TRAIN_TEST_DATA:-$repo/../shared/data}/multi30k
  prefix=$(ensure_environment cpu build)
  use_toolchain "$prefix"
  mkdir -p "$1"
  [[ -e $1/.gitignore ]] || printf '%s\n' /.gitignore /dependencies.tar.xz >"$1/.gitignore"
  staging=$(mktemp -d)
  (
    cd "$prefix" || exit
    shopt -s nullglob
    libraries=(lib/lib{sentencepiece,sentencepiece_train,yaml-cpp,boost_{program_options,container},fmt,icuuc,icui18n,expat,gettextpo,curl,crypto,mpi,z,zip,zstd,gtest,gtest_main,gmock,gmock_main}.so*)
    for name in $(ldd "${libraries[@]}" | grep -F "=> $prefix/" | awk '{print $1}' | sort -u); do libraries+=(lib/"${name%%.so*}".so*); done
    {
      boost_headers
      printf '%s\n' "${libraries[@]}" include/{absl,curl,fmt,gmock,gtest,nlohmann,openssl,unicode,yaml-cpp,expat*.h,gettext-po.h,mpi*.h,zconf.h,zip.h,zipconf.h,zlib.h,zstd.h,zstd_errors.h,sentencepiece*} \
        lib/cmake/{Boost*,boost_{headers,program_options,container}-*,fmt,GTest,yaml-cpp} share/cmake/nlohmann_json
    } | sort -u | xargs cp --archive --parents --target-directory "$staging"
  )
  find "$staging/lib" -type f \( -name 'libstdc++.so*[0-9]' -o -name 'libgcc_s.so.1' \) -exec "$prefix"/bin/x86_64-conda-linux-gnu-strip {} +
  if [[ -d $text ]]; then
    install -D --target-directory "$staging/multi30k" "$text"/{train,val}.{en,de}.gz
  else
    say "Note: $text is absent, so the text stage will have only the demo's invented language. See NMT_TRAIN_TEST_DATA."
  fi
  tar --create --directory "$staging" . | xz --threads 0 >"$1/dependencies.tar.xz"
  rm -rf "$staging"
  say "Gathered $(du --block-size MB "$1/dependencies.tar.xz" | cut -f1). On the other machine: scripts/gpu-check.sh --dependencies $1"
}
