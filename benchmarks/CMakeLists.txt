add_executable(kernel_speed kernel_speed.cc)
target_link_libraries(kernel_speed PRIVATE nmt_engine nmt_libtorch)

add_executable(data_speed data_speed.cc)
target_link_libraries(data_speed PRIVATE nmt_core)

add_executable(match_recall match_recall.cc)
target_link_libraries(match_recall PRIVATE nmt_core)

add_executable(opennmt_tokenize opennmt_tokenize.cc)
target_link_libraries(opennmt_tokenize PRIVATE nmt_core)

add_executable(sentence_ends sentence_ends.cc)
target_link_libraries(sentence_ends PRIVATE nmt_core)

find_package(OneDNN)
if(OneDNN_FOUND)
  add_executable(matrix_limit matrix_limit.cc)
  # LibTorch holds another version of oneDNN, and the one loaded second falls back to reference loops.
  target_link_libraries(matrix_limit PRIVATE OneDNN::OneDNN nmt_libtorch nmt_core)
endif()
