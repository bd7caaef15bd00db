// What the controls share. Each is a program that prints a line for each check, and returns the number that failed.
#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <vector>

inline int failures = 0;

inline void expect(const char* what, bool is_so) {
  std::printf("%s: %s\n", is_so ? "ok" : "FAILED", what);
  failures += !is_so;
}

template <typename T>
class OnGpu {
 public:
  explicit OnGpu(size_t size) : size_(size) { cudaMalloc(&data_, size * sizeof(T)); }
  explicit OnGpu(const std::vector<T>& values) : OnGpu(values.size()) {
    cudaMemcpy(data_, values.data(), size_ * sizeof(T), cudaMemcpyHostToDevice);
  }
  OnGpu(const OnGpu&) = delete;
  ~OnGpu() { cudaFree(data_); }

  operator T*() const { return data_; }

  std::vector<T> read() const {
    std::vector<T> values(size_);
    if (cudaMemcpy(values.data(), data_, size_ * sizeof(T), cudaMemcpyDeviceToHost) != cudaSuccess)
      expect("a read", false);
    return values;
  }

 private:
  T* data_ = nullptr;
  size_t size_;
};

template <typename Make>
auto table(size_t size, const Make& make) {
  std::vector<decltype(make(0))> values;
  for (size_t i = 0; i < size; ++i) values.push_back(make(i));
  return values;
}

// Returns the wait status of a child that exits with what `body` returns.
template <typename Body>
int in_child(const Body& body) {
  std::fflush(stdout);
  if (fork() == 0) _exit(body());
  int status = 0;
  wait(&status);
  return status;
}

// Errors are sticky, so `work` runs in a process of its own.
template <typename Work>
void expect_error(const char* what, cudaError_t error, const Work& work) {
  expect(what, in_child([&] { return work(), cudaDeviceSynchronize() != error; }) == 0);
}
