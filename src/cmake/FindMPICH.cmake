include(PlainLibrary)
# Only the header: the library is loaded when a job starts. Debian's include/mpi may be Open MPI's, whose ABI differs.
find_plain_library(MPICH HEADER mpi_proto.h HEADER_FOLDERS mpich ${CMAKE_LIBRARY_ARCHITECTURE}/mpich)
