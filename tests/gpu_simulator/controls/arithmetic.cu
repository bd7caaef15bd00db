// The same expression on the GPU and on the host, over random bits and edge cases. CUDA's headers have their own host
// code for 16-bit floats, and its math functions compile to long runs of plain instructions.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cfenv>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <random>

#include "controls/support.cuh"

constexpr int kCount = 1 << 16;

template <typename T>
std::vector<T> samples(int seed) {
  std::mt19937_64 random(seed);
  const double edges[] = {0,    -0.0, 1,     -1,  0.5,  2.5,  -1.5,     65504, 65520,
                          6e-8, 3e-8, 1e-40, 3e9, -3e9, 1e19, INFINITY, NAN};
  return table(kCount, [&](int i) {
    const uint64_t bits = random();
    T value;
    std::memcpy(&value, &bits, sizeof value);
    if constexpr (std::is_floating_point_v<T>) {
      if (i % 2 == 0)
        value = i % 8 == 0 ? edges[bits % std::size(edges)] : std::ldexp(int32_t(bits), -int(bits >> 59) - 18);
      if (i % 2 == 1 && std::isnan(value))
        value = NAN;  // The C library treats signalling NaNs specially; a GPU doesn't.
    } else if constexpr (std::is_integral_v<T>) {
      if (i % 2 == 0) value >>= random() % (8 * sizeof(T));
    }
    return value;
  });
}

template <typename T, typename Result, typename Compute>
__global__ void apply(const T* a, const T* b, Result* results, Compute compute) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  results[i] = compute(a[i], b[i]);
}

template <typename Result>
bool is_close(Result a, Result b, double tolerance) {
  if constexpr (std::is_integral_v<Result>) return a == b;
  return std::memcmp(&a, &b, sizeof a) == 0 || (a != a && b != b) ||
         (tolerance > 0 && std::abs(double(a) - double(b)) <= tolerance * std::abs(double(b)) + 1e-37);
}

template <typename T, typename OnDevice, typename OnHost>
void compare(const char* what, OnDevice on_device, OnHost on_host, double tolerance = 0) {
  using Result = decltype(on_host(T{}, T{}));
  const std::vector<T> a = samples<T>(1), b = samples<T>(2);
  const OnGpu<Result> on_gpu(kCount);
  apply<T, Result><<<kCount / 128, 128>>>(OnGpu<T>(a), OnGpu<T>(b), on_gpu, on_device);
  const std::vector<Result> results = on_gpu.read();
  int i = 0;
  while (i < kCount && is_close(results[i], on_host(a[i], b[i]), tolerance)) ++i;
  expect(what, i == kCount);
  if (i < kCount)
    std::printf("  %a, %a: %a, not %a\n", double(a[i]), double(b[i]), double(results[i]), double(on_host(a[i], b[i])));
}

#define MATCH(T, device, host, ...)                                \
  compare<T>(                                                      \
      #T ": " #device, [] __device__(T a, T b) { return device; }, \
      [](T a, T b) { return host; } __VA_OPT__(, ) __VA_ARGS__)
#define SAME(T, expression, ...) MATCH(T, expression, expression __VA_OPT__(, ) __VA_ARGS__)

float rounded_fma(int mode, float a, float b, float c) {
  std::fesetround(mode);
  const volatile float late = a;  // These two keep the fma between the calls.
  const volatile float result = std::fma(late, b, c);
  std::fesetround(FE_TONEAREST);
  return result;
}

int saturated(float value) { return value != value ? 0 : std::fmin(std::fmax(double{value}, INT32_MIN), INT32_MAX); }

unsigned permuted(unsigned a, unsigned b, unsigned selector) {
  unsigned result = 0;
  for (int i = 0; i < 4; ++i) result |= ((uint64_t{b} << 32 | a) >> 8 * (selector >> 4 * i & 7) & 255) << 8 * i;
  return result;
}

int main() {
  SAME(int, b == 0 || b == -1 ? 0 : a / b ^ a % b);
  SAME(int64_t, b == 0 || b == -1 ? 0 : a / b ^ a % b ^ a / 1000);
  SAME(uint64_t, b == 0 ? 0 : a / b + a % 77 + a * b);
  SAME(int16_t, int16_t(a * b + (a >> (b & 15)) + (a < b)));
  SAME(int8_t, int64_t{a} * b);
  SAME(int, int64_t{a} * b + (a >> (b & 31)) + (int(unsigned(a) << 7) >> 20));
  SAME(unsigned, (a >> 5 & 0x7ff) + (a << (b & 31)) + (a < b ? a : b));
  SAME(uint64_t, uint64_t((static_cast<unsigned __int128>(a) * b + b) >> 37));
  MATCH(int, __mulhi(a, b), int(int64_t{a} * b >> 32));
  MATCH(uint64_t, __popcll(a) + 100 * __clzll(b | 1), __builtin_popcountll(a) + 100 * __builtin_clzll(b | 1));
  MATCH(unsigned, __ffs(a), __builtin_ffs(a));
  MATCH(unsigned, __byte_perm(a, b, a >> 3), permuted(a, b, a >> 3));
  MATCH(unsigned, __funnelshift_l(a, b, a), unsigned((uint64_t{b} << 32 | a) << (a & 31) >> 32));

  SAME(float, a / b + sqrtf(a));
  SAME(float, (a < b) + 2 * (a >= b) + 4 * (a != b) + 8 * !(a > b));
  SAME(float, fminf(a, b) + fmaxf(a, 1));
  SAME(float, floorf(a) + rintf(b) + copysignf(truncf(a), b));
  SAME(double, float(a));
  SAME(int64_t, float(a) + double(uint64_t(b)));
  MATCH(float, __float2int_rz(a), saturated(a));
  MATCH(float, __saturatef(a), a > 0 ? std::fmin(a, 1.0F) : 0.0F);
  MATCH(float, __fmaf_rd(a, b, 1), rounded_fma(FE_DOWNWARD, a, b, 1));
  MATCH(float, __fmaf_rz(a, b, a), rounded_fma(FE_TOWARDZERO, a, b, a));

  SAME(float, __half2float(__float2half_rn(a)));
  SAME(float, __bfloat162float(__float2bfloat16_rn(a)));
  SAME(double, __half2float(__double2half(a)));
  SAME(float, __high2float(__floats2half2_rn(a, b)) - __low2float(__floats2bfloat162_rn(a, b)));
  SAME(__half, __half2float(a * b + a * __float2half(0)));
  SAME(__half, __high2float(__hadd2(__halves2half2(a, b), __halves2half2(b, b))) + (a < b));
  SAME(__nv_bfloat16, __bfloat162float(a + b));

  SAME(float, expf(a), 4e-7);
  SAME(float, logf(a), 4e-7);
  SAME(float, erff(a), 4e-7);
  SAME(float, tanhf(a), 4e-7);
  SAME(float, sinf(a), 4e-7);
  SAME(float, powf(a, b), 1e-6);
  SAME(double, exp(a), 1e-15);
  SAME(double, pow(a, b), 1e-15);
  SAME(double, cos(a), 1e-15);
  return failures;
}
