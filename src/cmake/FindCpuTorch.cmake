# The CPU's part of a LibTorch that may also hold CUDA's, as PyTorch's wheel does. Its own CMake package would then
# insist on a CUDA toolkit.
include(PlainLibrary)
find_plain_library(CpuTorch HEADER ATen/ATen.h LIBRARIES torch_cpu c10 HINTS ${NMT_CPU_TORCH})
if(CpuTorch_FOUND)
  target_include_directories(CpuTorch::CpuTorch INTERFACE ${CpuTorch_INCLUDE_DIR}/torch/csrc/api/include)
  set(TORCH_LIBRARIES CpuTorch::CpuTorch)
endif()
