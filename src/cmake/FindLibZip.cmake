include(PlainLibrary)
# libzip's own CMake files need its command-line tools, which distributions package apart.
find_plain_library(LibZip HEADER zip.h LIBRARIES zip)
