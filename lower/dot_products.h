// Integer dot products: which sums can use the target's multiply-accumulate instructions. The
// scheduler, packing and instruction selection all ask here, so that they agree.
#pragma once

#include "lower/stage.h"
#include "tir/arith/value_range.h"

namespace stridegen::lower {

struct Product {
  Expr left;
  Expr right;
};

// The term of an integer sum as a sum of products. A part that is no product is multiplied by 1.
std::vector<Product> products_in(const Expr& term);

Wide magnitude_of(const ValueRange& range);
// Whether the instruction is exact for all factors in these ranges.
bool takes(const Instruction& instruction, const ValueRange& left, const ValueRange& right);

// For a term that is the absolute difference of two bytes, those bytes. A plain byte is its
// difference from 0.
std::optional<Product> differenced_bytes(const Expr& term);

// The factors in the order and the types in which the instruction takes them. Nothing if their
// values may not fit those. Only a dot product may exchange them.
std::optional<Product> operands_for(const Instruction& instruction, const Product& product);

// The fastest instruction for `op` that can sum such terms, or null. If `terms` is not 0, the
// instruction's number of terms must divide it. A sum of absolute differences counts as a dot
// product.
const Instruction* best_dot_product(const Expr& term, const Capabilities& capabilities,
                                    int terms = 0, Op op = Op::dot_product);

// The same for the stage's reduction, if it is a sum.
const Instruction* best_dot_product(const Stage& stage, const Capabilities& capabilities,
                                    Op op = Op::dot_product);

// The low bits of an integer term, in a narrower type. A sum of products keeps that form.
Expr term_in_type(Scalar type, const Expr& term);

// The term where the condition holds, and otherwise the reducer's identity. An integer sum of
// products keeps that form.
Expr term_or_identity(Reducer reducer, const Expr& condition, const Expr& term);

}  // namespace stridegen::lower
