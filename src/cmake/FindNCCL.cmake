include(PlainLibrary)
# PyTorch's wheel brings its own, which is the one that must be used with it.
find_plain_library(NCCL HEADER nccl.h LIBRARIES libnccl.so.2|nccl HINTS ${TORCH_INSTALL_PREFIX}/../nvidia/nccl)
