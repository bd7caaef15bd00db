cmake_minimum_required(VERSION 3.25)
project(nmt-train VERSION 0.1.0 LANGUAGES CXX)

option(NMT_WERROR "Treat warnings as errors" OFF)
option(NMT_BUILD_TESTS "Build the tests and the benchmarks" ON)
option(NMT_FUZZ "Build only the fuzzer, with Clang's sanitizers and without LibTorch" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/src/cmake)

# For a CUDA LibTorch, which passes these on to our kernels and would otherwise look for a card.
set(CMAKE_CUDA_STANDARD 17)
if(NOT DEFINED TORCH_CUDA_ARCH_LIST AND NOT DEFINED ENV{TORCH_CUDA_ARCH_LIST})
  set(TORCH_CUDA_ARCH_LIST "7.5;8.0;8.6;8.9;9.0;10.0;12.0+PTX")
endif()

find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS program_options)
find_package(fmt 9 REQUIRED)
find_package(ICU REQUIRED COMPONENTS uc i18n)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(SentencePiece MODULE REQUIRED)
find_package(Threads REQUIRED)
find_package(yaml-cpp REQUIRED)
find_package(ZLIB REQUIRED)
find_package(Zstd MODULE REQUIRED)
if(NMT_FUZZ)
  add_compile_options(-g -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined,fuzzer)
else()
  find_package(OpenMP REQUIRED COMPONENTS CXX)
  find_package(Torch 2.10 REQUIRED)
endif()

# Members left out of an initializer have defaults, which is what the structs here are written for.
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-Wno-missing-field-initializers>"
  $<$<AND:$<COMPILE_LANGUAGE:CXX>,$<BOOL:${NMT_WERROR}>>:-Werror>)

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wno-restrict>) # GCC 12 warns of its own std::string.
endif()

add_subdirectory(src)
if(NMT_FUZZ)
  add_subdirectory(tests/fuzz/driver)
elseif(NMT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(benchmarks)
endif()
