find_package(GTest CONFIG REQUIRED)

function(add_suite name)
  cmake_parse_arguments(PARSE_ARGV 1 suite "" "" "FOLDERS;LIBRARIES")
  sources_in(sources ${suite_FOLDERS})
  add_executable(${name} ${sources})
  target_include_directories(${name} PRIVATE .)
  target_compile_options(${name} PRIVATE -O0) # They compile twice as fast, and spend their time in the product.
  target_link_libraries(${name} PRIVATE ${suite_LIBRARIES} GTest::gmock GTest::gtest_main)
  add_test(NAME ${name} COMMAND ${name})
endfunction()

add_suite(core_tests FOLDERS base config text data budget formats cli LIBRARIES nmt_cli nmt_core ZLIB::ZLIB)
target_precompile_headers(core_tests PRIVATE <gmock/gmock.h> <fmt/format.h> <filesystem>)

add_suite(engine_tests FOLDERS runtime ops model optim decode train LIBRARIES nmt_engine nmt_libtorch)
target_precompile_headers(engine_tests PRIVATE <ATen/core/Tensor.h> <gmock/gmock.h> <nlohmann/json.hpp> <future>)
