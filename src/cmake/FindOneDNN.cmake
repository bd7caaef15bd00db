include(PlainLibrary)
find_plain_library(OneDNN HEADER dnnl.h LIBRARIES dnnl)
