#pragma once

#include <functional>
#include <optional>
#include <string>

// How an error of the GPU or its libraries ends a command: with status 1, the cause, what is left, and a remedy.
//
// After a kernel's fault every CUDA call fails, those in LibTorch's destructors too, so the error may never reach a
// catch. The message's parts are therefore given beforehand, and std::terminate prints it if nothing else can.
namespace nmt::gpu_failure {

// Call it before the first use of a GPU.
void start_watching();

// `describe` gives a sentence on the last good checkpoint. It must own all that it reads.
void set_checkpoint_note(std::function<std::string()> describe);

// Replaces the usual remedy; an empty one restores that.
void set_remedy(std::string remedy);

// The whole message, if the GPU is what caused `error`.
std::optional<std::string> explain(const std::exception& error);

// The same for a library that throws nothing. A kernel's fault, if there was one, replaces its cause and remedy.
std::string explain(std::string_view cause, std::string_view remedy);

// Turns such an error of `work` into a RunError.
int explain_errors_of(const std::function<int()>& work);

}  // namespace nmt::gpu_failure
