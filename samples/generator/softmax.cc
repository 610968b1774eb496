// demo/softmax.te, written with the C++ API. The build compiles the .te text that this prints.
#include <stridegen/te.h>

#include <iostream>

int main() {
  using namespace stridegen::te;
  const Var m("m"), n("n"), i("i"), j("j");
  Module module;

  Kernel softmax = module.kernel("softmax");
  const Tensor x = softmax.placeholder("X", f32, {m, n}, {strided()});
  const Tensor y = softmax.output("Y", f32, {m, n});
  const Tensor peak = softmax.compute("Peak", {i < m}, max({j < n}, x(i, j)));
  const Tensor e = softmax.compute("E", {i < m, j < n}, exp(x(i, j) - peak(i)));
  const Tensor total = softmax.compute("Total", {i < m}, sum({j < n}, e(i, j)));
  softmax.define(y, {i, j}, e(i, j) / total(i));

  std::cout << module.source();
}
