add_executable(fuzz_parsers main.cc ../targets.cc ../job_targets.cc ../opennmt_targets.cc)
target_include_directories(fuzz_parsers PRIVATE ../..)
target_link_libraries(fuzz_parsers PRIVATE nmt_cli nmt_core ZLIB::ZLIB Zstd::Zstd)
