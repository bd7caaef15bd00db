include(PlainLibrary)
find_plain_library(GettextPo HEADER gettext-po.h LIBRARIES gettextpo)
