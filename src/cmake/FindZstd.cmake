# Not every distribution ships zstd's own CMake files.
find_path(Zstd_INCLUDE_DIR zstd.h)
find_library(Zstd_LIBRARY zstd)

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(Zstd REQUIRED_VARS Zstd_LIBRARY Zstd_INCLUDE_DIR)
if(Zstd_FOUND AND NOT TARGET Zstd::Zstd)
  add_library(Zstd::Zstd INTERFACE IMPORTED)
  target_include_directories(Zstd::Zstd INTERFACE ${Zstd_INCLUDE_DIR})
  target_link_libraries(Zstd::Zstd INTERFACE ${Zstd_LIBRARY})
endif()
