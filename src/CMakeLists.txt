# The .cc files of these folders and of those below them.
function(sources_in variable)
  list(TRANSFORM ARGN APPEND "/*.cc")
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${ARGN})
  set(${variable} ${files} PARENT_SCOPE)
endfunction()

# Most of a file's compile time goes on its headers, so each folder is compiled as one unit. Hence no two files of a
# folder may give one name to different things, even in anonymous namespaces.
function(compile_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(files ${target} SOURCES)
  foreach(file IN LISTS files)
    cmake_path(RELATIVE_PATH file OUTPUT_VARIABLE relative)
    string(REGEX MATCH "^[a-z_]+" name ${relative})
    if(NOT name) # A generated file.
      continue()
    endif()
    set_source_files_properties(${file} PROPERTIES UNITY_GROUP ${name})
  endforeach()
endfunction()

# The CPU kernels, once for each instruction set. The choice among them is made at run time.
add_library(nmt_kernels STATIC backend/cpu/kernel_sets.cc)
target_include_directories(nmt_kernels PUBLIC .)
sources_in(kernel_sources backend/cpu/isa)
function(add_instruction_set name)
  add_library(nmt_kernels_${name} OBJECT ${kernel_sources})
  target_include_directories(nmt_kernels_${name} PRIVATE .)
  target_compile_definitions(nmt_kernels_${name} PRIVATE NMT_ISA=${name} NMT_ISA_NAME="${name}")
  target_compile_options(nmt_kernels_${name} PRIVATE -O3 -fno-math-errno -fno-trapping-math -ffp-contract=fast ${ARGN})
  target_link_libraries(nmt_kernels PRIVATE nmt_kernels_${name})
endfunction()
add_instruction_set(generic)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx512 -mavx512f -mavx512dq -mavx512vl -mavx512bw -mfma -mprefer-vector-width=512)
  if(NMT_SANITIZE MATCHES address AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    # GCC copies arguments with 64-byte aligned stores into the sanitizer's fake stack frames, which are aligned to 32.
    list(APPEND avx512 --param=asan-use-after-return=0)
  endif()
  add_instruction_set(avx2 -mavx2 -mfma -mf16c)
  add_instruction_set(avx512 ${avx512})
  add_instruction_set(avx512_bf16 ${avx512} -mavx512bf16)
  add_instruction_set(amx ${avx512} -mavx512bf16 -mamx-tile -mamx-bf16)
endif()

add_custom_target(check_includes
  ${CMAKE_COMMAND} -DSOURCE_DIR=${CMAKE_CURRENT_SOURCE_DIR} -P ${CMAKE_CURRENT_SOURCE_DIR}/cmake/CheckIncludes.cmake)

# Everything that is free of LibTorch: these folders, less a few of their files, and two more.
sources_in(core_sources base spec batch io text lexicon terms matches segments clean scoring data distributed checkpoint config convert run report init serve)
set(uses_tensors "/(mpi_communicator|nccl|no_nccl|tensor_exchange|tensor_files|reporter|console|outcome).cc$")
set(tensor_sources ${core_sources})
list(FILTER tensor_sources INCLUDE REGEX ${uses_tensors})
list(FILTER core_sources EXCLUDE REGEX ${uses_tensors})
if(MPICH_FOUND)
  list(FILTER core_sources EXCLUDE REGEX "/no_mpi.cc$")
else()
  list(FILTER core_sources EXCLUDE REGEX "/mpi_transport.cc$")
endif()
# An export has translate.py as one file, with its own modules in place of their imports.
file(GLOB script_files convert/script/*.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${script_files})
file(READ convert/script/translate.py script)
foreach(module characters placeholders sentences tokenization)
  file(READ convert/script/${module}.py text)
  string(REGEX REPLACE "from placeholders import [^\n]*\n" "" text "${text}")
  string(REGEX MATCH "from ${module} import [^\n]*\n" import "${script}")
  string(REPLACE "${import}" "\n${text}\n" script "${script}")
endforeach()
file(CONFIGURE OUTPUT translate_script.cc @ONLY CONTENT
  "#include \"convert/model_card.h\"
constexpr const char* kScript = R\"script(@script@)script\";
const char* nmt::translate_script() { return kScript; }\n")
# The server's page is part of the program.
set(page_rows)
foreach(name page.html page.css page.js)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS serve/page/${name})
  file(READ serve/page/${name} text)
  string(APPEND page_rows "{\"${name}\", R\"page(${text})page\"},\n")
endforeach()
file(CONFIGURE OUTPUT page_files.cc @ONLY CONTENT
  "#include \"serve/page_files.h\"\nconst std::map<std::string, std::string_view> nmt::kPageFiles = {\n@page_rows@};\n")
add_library(nmt_core STATIC ${core_sources} ${CMAKE_CURRENT_BINARY_DIR}/translate_script.cc ${CMAKE_CURRENT_BINARY_DIR}/page_files.cc
  ${CMAKE_CURRENT_SOURCE_DIR}/optim/methods.cc ${CMAKE_CURRENT_SOURCE_DIR}/optim/offload.cc)
compile_by_folder(nmt_core)
# Beast is slow to compile.
set_source_files_properties(serve/http_server.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -O1
  COMPILE_DEFINITIONS BOOST_ASIO_NO_DEPRECATED)
target_include_directories(nmt_core PUBLIC .)
target_compile_definitions(nmt_core PUBLIC NMT_VERSION="${PROJECT_VERSION}")
target_link_libraries(nmt_core
  PUBLIC fmt::fmt nlohmann_json::nlohmann_json Threads::Threads
  PRIVATE Boost::headers CURL::libcurl EXPAT::EXPAT GettextPo::GettextPo ICU::uc ICU::i18n LibZip::LibZip
          OpenSSL::Crypto SentencePiece::SentencePiece ZLIB::ZLIB Zstd::Zstd
          $<IF:$<TARGET_EXISTS:yaml-cpp::yaml-cpp>,yaml-cpp::yaml-cpp,yaml-cpp> $<TARGET_NAME_IF_EXISTS:MPICH::MPICH> ${CMAKE_DL_LIBS})

add_library(nmt_cli STATIC cli/command_line.cc)
target_link_libraries(nmt_cli PUBLIC nmt_core PRIVATE Boost::program_options)

if(NMT_FUZZ)
  return()
endif()

# Everything that has tensors.
sources_in(engine_sources runtime backend nn model decode optim autotune translate eval train cli/commands)
list(FILTER engine_sources EXCLUDE REGEX "/(isa/[^/]*|kernel_sets.cc|methods.cc|offload.cc)$")
list(APPEND engine_sources ${tensor_sources})
if(TARGET torch_cuda)
  list(FILTER engine_sources EXCLUDE REGEX "/no_(cuda|cuda_backend).cc$")
  file(GLOB gpu_sources CONFIGURE_DEPENDS backend/cuda/*.cu)
  add_library(nmt_gpu_kernels STATIC ${gpu_sources})
  target_include_directories(nmt_gpu_kernels PRIVATE .)
  # LibTorch's own CUDA runtime, so that one thread-local state holds the device and the errors.
  set_target_properties(nmt_gpu_kernels PROPERTIES CUDA_RUNTIME_LIBRARY None)
  set(cuda_libraries nmt_gpu_kernels CUDA::cublas CUDA::cublasLt CUDA::cudart)
  # PyTorch's wheel brings its own CUDA libraries, which must not be mixed with the toolkit's at run time.
  file(GLOB wheel_folders ${TORCH_INSTALL_PREFIX}/../nvidia/*/lib)
  list(TRANSFORM wheel_folders PREPEND LINKER:-rpath, OUTPUT_VARIABLE wheel_link_options)
else()
  list(FILTER engine_sources EXCLUDE REGEX "/(cublas|cublas_backend|cuda|cuda_backend).cc$")
endif()
if(NCCL_FOUND)
  list(FILTER engine_sources EXCLUDE REGEX "/no_nccl.cc$")
  list(APPEND cuda_libraries NCCL::NCCL)
else()
  list(FILTER engine_sources EXCLUDE REGEX "/nccl.cc$")
endif()
add_library(nmt_libtorch INTERFACE)
target_link_libraries(nmt_libtorch INTERFACE ${TORCH_LIBRARIES} OpenMP::OpenMP_CXX)
target_link_options(nmt_libtorch INTERFACE ${wheel_link_options})
# PyTorch's wheel exports a broken std::filesystem::remove_all, so the C++ library must be loaded before it.
target_link_options(nmt_libtorch INTERFACE LINKER:--push-state,--no-as-needed,-lstdc++,--pop-state)
# PyTorch's wheel brings the headers of its own version of fmt, but no library to go with them.
target_compile_definitions(nmt_libtorch INTERFACE FMT_HEADER_ONLY)
add_library(nmt_engine STATIC ${engine_sources})
compile_by_folder(nmt_engine)
target_link_libraries(nmt_engine PUBLIC nmt_cli nmt_core nmt_kernels PRIVATE nmt_libtorch ${cuda_libraries})

# LibTorch's headers take most of a unit's time, so small folders share one. Those that only steer, while the time is
# spent below them, compile in half the time with -O1.
function(compile_together unit folders)
  set(files ${engine_sources})
  list(FILTER files INCLUDE REGEX "/src/(${folders})/(commands/)?[^/]*$")
  set_source_files_properties(${files} PROPERTIES UNITY_GROUP ${unit})
  set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/nmt_engine.dir/Unity/unity_${unit}_cxx.cxx
    PROPERTIES COMPILE_OPTIONS "${ARGN}")
endfunction()
compile_together(engine_model "nn|model")
compile_together(engine_decode "decode|translate")
compile_together(engine_optim "optim|autotune")
compile_together(engine_train "checkpoint|eval|report|train" -O1)
compile_together(engine_cli "cli" -O1)

execute_process(COMMAND git describe --always --dirty WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
string(JOIN ", " build_id ${commit} "${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")
file(CONFIGURE OUTPUT build_id.cc CONTENT "#include \"cli/build_id.h\"\nconst char* nmt::build_id() { return \"@build_id@\"; }\n")

add_executable(nmt-train cli/main.cc ${CMAKE_CURRENT_BINARY_DIR}/build_id.cc)
add_dependencies(nmt-train check_includes)
target_link_libraries(nmt-train PRIVATE nmt_engine)
install(TARGETS nmt-train)
install(DIRECTORY ../configs ../data ../docs DESTINATION share/nmt-train)
install(FILES ../README.md ../CHANGELOG.md DESTINATION share/nmt-train)
install(FILES ../packaging/completion.bash DESTINATION share/bash-completion/completions RENAME nmt-train)
if(NMT_BUNDLE_LIBRARIES)
  install(CODE "set(BUILT_PROGRAM [[$<TARGET_FILE:nmt-train>]])\nset(MPI_PREFIX [[${MPICH_INCLUDE_DIR}/..]])")
  install(SCRIPT cmake/BundleLibraries.cmake)
endif()
