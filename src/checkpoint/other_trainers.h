#pragma once

#include "base/files.h"

namespace nmt {

// Throws if the name of anything in `model_dir` is one that another trainer gives its checkpoints.
void refuse_other_trainers_files(const Path& model_dir);

// `trainer` is as in "holds Marian checkpoints".
[[noreturn]] void refuse_checkpoints_of(std::string_view trainer, const Path& model_dir, const Path& example);

// The prefix, such as run/ckpt-5000, of the checkpoint of OpenNMT-tf's that `path` names. That may be the prefix, one
// of its files, or a folder, whose latest it then is. Empty for anything else.
Path find_opennmt_tf_checkpoint(const Path& path);
int64_t step_of_opennmt_tf(const Path& prefix);

bool is_hugging_face_folder(const Path& folder);
bool is_adapter_folder(const Path& folder);  // PEFT's.

}  // namespace nmt
