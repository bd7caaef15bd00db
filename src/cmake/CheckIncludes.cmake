# Fails if a folder of SOURCE_DIR includes from one that it may not, or sees CUDA's headers outside those that may.
# Run with: cmake -DSOURCE_DIR=src -P src/cmake/CheckIncludes.cmake
cmake_minimum_required(VERSION 3.25)

# A folder includes only from those before it.
set(folders base spec batch io text scoring data runtime distributed backend nn model decode optim autotune checkpoint config
  convert run inference report train init cli)
set(cuda_folders "^(runtime|distributed|backend/cuda)/")

set(faults)
cmake_path(ABSOLUTE_PATH SOURCE_DIR)
file(GLOB_RECURSE files RELATIVE ${SOURCE_DIR} ${SOURCE_DIR}/*.cc ${SOURCE_DIR}/*.h ${SOURCE_DIR}/*.cu ${SOURCE_DIR}/*.cuh)
foreach(file IN LISTS files)
  string(REGEX MATCH "^[^/]+" folder ${file})
  list(FIND folders ${folder} place)
  file(STRINGS ${SOURCE_DIR}/${file} lines REGEX "^# *(include|if|elif)")
  foreach(line IN LISTS lines)
    if(line MATCHES "^#include \"([^/\"]+)/")
      list(FIND folders ${CMAKE_MATCH_1} other_place)
      if(other_place GREATER place OR other_place EQUAL -1)
        list(APPEND faults "${file}: ${line} goes against the order of the folders")
      endif()
    elseif(line MATCHES "<(ATen/cuda|c10/cuda|cuda|cublas|nccl)|^# *(el)?if.*(CUDA|NCCL)" AND NOT file MATCHES ${cuda_folders})
      list(APPEND faults "${file}: ${line} belongs in runtime/, distributed/ or backend/cuda/")
    endif()
  endforeach()
endforeach()
if(faults)
  list(JOIN faults "\n  " faults)
  message(FATAL_ERROR "See src/cmake/CheckIncludes.cmake:\n  ${faults}")
endif()
