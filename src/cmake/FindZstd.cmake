include(PlainLibrary)
find_plain_library(Zstd HEADER zstd.h LIBRARIES zstd)
