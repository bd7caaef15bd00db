#include "emulated_gpu/block.h"

#include <ucontext.h>

#include <array>
#include <stdexcept>

namespace emulation {
namespace {

constexpr int kWarp = 32;
constexpr int kMostThreads = 256;

struct Barrier {
  int waiting = 0;
  int64_t openings = 0;
};

struct Thread {
  ucontext_t context;
  std::array<char, 1 << 15> stack;
  bool finished;
  std::array<double, 2> offered;  // In turn, so that one barrier an exchange is enough.
};

struct Block {
  std::array<Thread, kMostThreads> threads;
  ucontext_t scheduler;
  const std::function<void()>* kernel;
  int size;
  Place place;
  Barrier barrier;
  std::array<Barrier, kMostThreads / kWarp> warp_barriers;
  bool moved;
  int64_t launches;
} block;

Thread& current() { return block.threads[block.place.thread.x]; }

void wait_at(Barrier& barrier, int threads) {
  block.moved = true;
  const int64_t before = barrier.openings;
  if (++barrier.waiting == threads) barrier = {0, before + 1};
  while (barrier.openings == before) swapcontext(&current().context, &block.scheduler);
}

void run_thread() {
  (*block.kernel)();
  current().finished = block.moved = true;
}

void start(Thread& thread) {
  thread.finished = false;
  getcontext(&thread.context);
  thread.context.uc_stack = {.ss_sp = thread.stack.data(), .ss_flags = 0, .ss_size = thread.stack.size()};
  thread.context.uc_link = &block.scheduler;
  makecontext(&thread.context, run_thread, 0);
}

// Returns whether any thread is left.
bool give_each_a_turn() {
  bool is_running = false;
  block.moved = false;
  for (unsigned& thread = block.place.thread.x = 0; static_cast<int>(thread) < block.size; ++thread) {
    if (!current().finished) swapcontext(&block.scheduler, &current().context);
    is_running = is_running || !current().finished;
  }
  if (is_running && !block.moved) throw std::logic_error("some threads wait at a barrier that others never reach");
  return is_running;
}

}  // namespace

const Place& place() { return block.place; }
int64_t launches() { return block.launches; }

void run_grid(int64_t blocks, int threads, const std::function<void()>& kernel) {
  if (blocks < 1 || threads > kMostThreads) throw std::logic_error("invalid launch configuration");
  ++block.launches;
  block.kernel = &kernel;
  block.size = threads;
  for (block.place.block.x = 0; block.place.block.x < blocks; ++block.place.block.x) {
    for (int thread = 0; thread < threads; ++thread) start(block.threads[thread]);
    while (give_each_a_turn()) {
    }
  }
}

void wait_for_block() { wait_at(block.barrier, block.size); }

double exchange_in_warp(double value, int distance) {
  const unsigned thread = block.place.thread.x;
  Barrier& barrier = block.warp_barriers[thread / kWarp];
  const int64_t turn = barrier.openings % 2;
  current().offered[turn] = value;
  wait_at(barrier, kWarp);
  return block.threads[thread ^ distance].offered[turn];
}

}  // namespace emulation
