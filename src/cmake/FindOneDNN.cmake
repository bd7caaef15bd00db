# Only oneDNN's CPU products are used, so its header and library are all that is needed.
find_library(OneDNN_LIBRARY dnnl)
find_path(OneDNN_INCLUDE_DIR dnnl.h)

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(OneDNN REQUIRED_VARS OneDNN_LIBRARY OneDNN_INCLUDE_DIR)

if(OneDNN_FOUND)
  add_library(OneDNN::OneDNN INTERFACE IMPORTED)
  target_include_directories(OneDNN::OneDNN INTERFACE ${OneDNN_INCLUDE_DIR})
  target_link_libraries(OneDNN::OneDNN INTERFACE ${OneDNN_LIBRARY})
endif()
