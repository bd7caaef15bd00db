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

add_suite(core_tests FOLDERS base io spec batch text lexicon terms matches segments serve clean data distributed checkpoint convert config report init fuzz LIBRARIES nmt_cli nmt_core ZLIB::ZLIB Zstd::Zstd)

target_compile_definitions(core_tests PRIVATE NMT_DOCS="${PROJECT_SOURCE_DIR}/docs" NMT_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")

add_suite(engine_tests FOLDERS runtime backend model decode optim autotune train cli LIBRARIES nmt_engine nmt_libtorch)
target_compile_definitions(engine_tests PRIVATE NMT_DOCS="${PROJECT_SOURCE_DIR}/docs")

if(TARGET torch_cuda)
  add_suite(gpu_tests FOLDERS gpu LIBRARIES nmt_engine nmt_libtorch)
  set_tests_properties(gpu_tests PROPERTIES LABELS gpu)
endif()
if(NMT_GPU_SIMULATOR)
  add_subdirectory(gpu_simulator)
  add_dependencies(simulator_tests nmt-train gpu_tests)

  # Never built: it shows the linter the files that only other builds compile.
  file(GLOB_RECURSE substitutes CONFIGURE_DEPENDS ../src/no_*.cc)
  add_library(substitutes OBJECT EXCLUDE_FROM_ALL ${substitutes})
  target_link_libraries(substitutes PRIVATE nmt_engine nmt_libtorch)
endif()
