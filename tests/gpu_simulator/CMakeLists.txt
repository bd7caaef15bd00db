# One preloaded library in place of NVIDIA's. It is for tests, and is never installed.
set(folder ${PROJECT_BINARY_DIR}/simulator)

# The interpreter relies on -fwrapv and -ffp-contract=off for its results, and on the rest for its speed.
add_library(simulator_options INTERFACE)
target_include_directories(simulator_options INTERFACE .)
target_compile_options(simulator_options INTERFACE -march=x86-64-v3 -ftree-vectorize -fno-math-errno -fno-trapping-math
  -fwrapv -ffp-contract=off -fno-strict-aliasing -fPIC -fvisibility=hidden -Wno-shadow)

sources_in(ptx_sources ptx ptx/instructions)
add_library(ptx_interpreter OBJECT ${ptx_sources})
compile_by_folder(ptx_interpreter)
target_link_libraries(ptx_interpreter PUBLIC simulator_options)

# A weak stub that aborts for every function of these libraries, so that none falls through to the real one.
execute_process(COMMAND ${CMAKE_NM} --dynamic --defined-only ${CUDA_cudart_LIBRARY} ${CUDA_cublas_LIBRARY}
  ${CUDA_cublasLt_LIBRARY} ${NCCL_libnccl.so.2_LIBRARY} OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL " [TW] (__)?(cuda|cublas|nccl)[A-Z][A-Za-z0-9_]+" stubs "${symbols}")
list(TRANSFORM stubs REPLACE " [TW] (.*)" "STUB(\\1)")
list(REMOVE_DUPLICATES stubs)
list(JOIN stubs "\n" stubs)
file(CONFIGURE OUTPUT stubs.cc CONTENT [[
extern "C" void simulator_lacks(const char* name);
#define STUB(name) extern "C" __attribute__((weak, visibility("default"))) void name() { simulator_lacks(#name); }
@stubs@
]] @ONLY)

sources_in(library_sources libraries)
add_library(gpu_simulator SHARED ${library_sources})
compile_by_folder(gpu_simulator)
target_sources(gpu_simulator PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/stubs.cc)
target_include_directories(gpu_simulator SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS} ${NCCL_INCLUDE_DIR})
target_link_libraries(gpu_simulator PRIVATE ptx_interpreter Zstd::Zstd ${CMAKE_DL_LIBS})
# It is loaded into any program, whose C++ library may be older.
target_link_options(gpu_simulator PRIVATE -static-libstdc++ LINKER:--exclude-libs,ALL LINKER:-Bsymbolic)
set_target_properties(gpu_simulator PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${folder})
file(MAKE_DIRECTORY ${folder})
file(CREATE_LINK libcuda.so.1 ${folder}/libnvidia-ml.so.1 SYMBOLIC)
configure_file(with-gpu ${folder}/with-gpu COPYONLY)
configure_file(nvidia-smi ${folder}/nvidia-smi COPYONLY)

set(CMAKE_CUDA_FLAGS "") # LibTorch's architectures are the product's, not those of the targets here.

add_executable(ptx_gaps ptx_gaps.cc)
target_link_libraries(ptx_gaps PRIVATE ptx_interpreter)

add_custom_target(simulator_tests)
add_dependencies(simulator_tests gpu_simulator ptx_gaps)

# Programs with known answers, which check the simulator itself.
file(GLOB controls CONFIGURE_DEPENDS controls/*.cu controls/*.cc)
foreach(source IN LISTS controls)
  cmake_path(GET source STEM name)
  add_executable(control_${name} ${source})
  add_dependencies(simulator_tests control_${name})
  target_include_directories(control_${name} PRIVATE .)
  target_compile_options(control_${name} PRIVATE -UNDEBUG $<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda>)
  target_link_libraries(control_${name} PRIVATE CUDA::cublas CUDA::cudart)
  set_target_properties(control_${name} PROPERTIES CUDA_STANDARD 20 CUDA_ARCHITECTURES 89 CUDA_RUNTIME_LIBRARY None
    RUNTIME_OUTPUT_DIRECTORY ${folder})
endforeach()
target_link_libraries(control_attention PRIVATE nmt_libtorch)
target_compile_options(control_attention PRIVATE -O0)
