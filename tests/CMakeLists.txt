find_package(GTest CONFIG REQUIRED)

function(add_suite name)
  cmake_parse_arguments(PARSE_ARGV 1 suite "" "" "FOLDERS;LIBRARIES")
  sources_in(sources ${suite_FOLDERS})
  add_executable(${name} ${sources})
  compile_by_folder(${name})
  target_include_directories(${name} PRIVATE .)
  target_compile_options(${name} PRIVATE -O0) # They compile twice as fast, and spend their time in the product.
  target_link_libraries(${name} PRIVATE ${suite_LIBRARIES} GTest::gmock GTest::gtest_main)
  add_test(NAME ${name} COMMAND ${name})
endfunction()

add_suite(core_tests FOLDERS base config text data budget formats report init workers cli fuzz LIBRARIES nmt_cli nmt_core ZLIB::ZLIB Zstd::Zstd)

target_compile_definitions(core_tests PRIVATE NMT_DOCS="${PROJECT_SOURCE_DIR}/docs")

# The CUDA kernels and their wrapper, compiled for the CPU, and renamed so that a CUDA build can hold both.
file(GLOB gpu_kernels CONFIGURE_DEPENDS ../src/kernels/gpu/*.cu)
set_source_files_properties(${gpu_kernels} PROPERTIES LANGUAGE CXX)
add_library(emulated_gpu STATIC ${gpu_kernels} ../src/ops/gpu_ops.cc emulated_gpu/block.cc)
target_include_directories(emulated_gpu PRIVATE emulated_gpu .)
target_compile_definitions(emulated_gpu PRIVATE gpu=emulated_gpu make_gpu_ops=make_emulated_gpu_ops)
target_compile_options(emulated_gpu PRIVATE -fno-strict-aliasing)
target_link_libraries(emulated_gpu PRIVATE nmt_engine nmt_libtorch)

add_suite(engine_tests FOLDERS runtime dist ops model optim decode train commands LIBRARIES emulated_gpu nmt_engine nmt_libtorch)
