// Peers of the numeric family.
#include <cmath>
#include <numbers>

#include "bench/peers/everyday/loops.h"

// Lets GCC call the vector forms in glibc, which <math.h> declares only under -ffast-math.
#if defined(__x86_64__) && !defined(__clang__)
extern "C" [[gnu::simd("notinbranch")]] double exp(double) noexcept;
extern "C" [[gnu::simd("notinbranch")]] double log(double) noexcept;
extern "C" [[gnu::simd("notinbranch")]] double erf(double) noexcept;
#endif

namespace stridegen::bench {
namespace {

void jacobi_2d(In<double[1000]> u, Out<double[1000]> v) {
  constexpr int64_t last = 999;
  for (int64_t j = 0; j <= last; ++j) {
    v[0][j] = u[0][j];
    v[last][j] = u[last][j];
  }
  for (int64_t i = 1; i < last; ++i) {
    v[i][0] = u[i][0];
    v[i][last] = u[i][last];
    for (int64_t j = 1; j < last; ++j) {
      v[i][j] = 0.25 * (u[i - 1][j] + u[i + 1][j] + u[i][j - 1] + u[i][j + 1]);
    }
  }
}

void pairwise_distances(In<float[64]> a, In<float[64]> b, Out<float[1000]> distances) {
  for (int64_t i = 0; i < 1000; ++i) {
    for (int64_t j = 0; j < 1000; ++j) {
      float sum = 0;
      for (int64_t p = 0; p < 64; ++p) sum += (a[i][p] - b[j][p]) * (a[i][p] - b[j][p]);
      distances[i][j] = std::sqrt(sum);
    }
  }
}

void batched_3x3_f64(In<double[3][3]> a, In<double[3][3]> b, Out<double[3][3]> c) {
  for (int64_t n = 0; n < 50'000; ++n) {
    for (int64_t i = 0; i < 3; ++i) {
      for (int64_t j = 0; j < 3; ++j) {
        double sum = 0;
        for (int64_t p = 0; p < 3; ++p) sum += a[n][i][p] * b[n][p][j];
        c[n][i][j] = sum;
      }
    }
  }
}

void polynomial(In<double> x, In<double> coefficients, Out<double> y) {
  for (int64_t i = 0; i < 1'000'000; ++i) {
    double value = 0;
    for (int64_t k = 0; k < 10; ++k) value = value * x[i] + coefficients[k];
    y[i] = value;
  }
}

void cumsum(In<double> x, Out<double> y) {
  double sum = 0;
  for (int64_t i = 0; i < 1'000'000; ++i) y[i] = sum += x[i];
}

void unit_vectors(In<float[3]> x, Out<float[3]> y) {
  for (int64_t i = 0; i < 300'000; ++i) {
    const float scale = 1 / std::sqrt(x[i][0] * x[i][0] + x[i][1] * x[i][1] + x[i][2] * x[i][2]);
    for (int64_t c = 0; c < 3; ++c) y[i][c] = x[i][c] * scale;
  }
}

double normal_cdf(double x) { return 0.5 + 0.5 * std::erf(x * (std::numbers::sqrt2 / 2)); }

void black_scholes(In<double> spot, In<double> strike, In<double> years, Out<double> call,
                   Out<double> put) {
  for (int64_t i = 0; i < 200'000; ++i) {
    const double spread = 0.3 * std::sqrt(years[i]);
    const double cash = strike[i] * std::exp(-0.02 * years[i]);
    const double d = std::log(spot[i] / cash) / spread + spread / 2;
    call[i] = spot[i] * normal_cdf(d) - cash * normal_cdf(d - spread);
    put[i] = call[i] - spot[i] + cash;
  }
}

}  // namespace

Call numeric_peer(const std::string& name, const Tensors& tensors) {
  static const std::map<std::string, Loops> table = {
      {"jacobi_2d", jacobi_2d},
      {"pairwise_distances", pairwise_distances},
      {"batched_3x3_f64", batched_3x3_f64},
      {"polynomial", polynomial},
      {"cumsum", cumsum},
      {"unit_vectors", unit_vectors},
      {"black_scholes", black_scholes},
  };
  return Loops::find(table, name, tensors);
}

}  // namespace stridegen::bench
