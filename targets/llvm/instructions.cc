// An operation needs a row here only if LLVM would not find the instruction in its expansion. It
// does find x86's saturating packs to half the width, and AArch64's uaddl, ld3 and st3.
//
// The tables leave out the instructions that would change a result: vdpbf16ps and bfdot flush
// subnormals to zero, and bfdot also rounds to odd.
#include "targets/llvm/instructions.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicsAArch64.h>
#include <llvm/IR/IntrinsicsWebAssembly.h>
#include <llvm/IR/IntrinsicsX86.h>

#include <algorithm>

namespace stridegen::targets {
namespace {

using namespace llvm::Intrinsic;
using enum tir::Scalar;
using llvm::Value;
using tir::Op;

struct Row {
  tir::Instruction instruction;
  const char* features = "";
  ID intrinsic = not_intrinsic;
};
using Table = std::vector<Row>;

// An instruction's form for one size of register.
struct Form {
  int bytes = 16;  // of the result
  const char* features = "";
  ID intrinsic = not_intrinsic;
};

void add(Table& table, tir::Instruction instruction, std::initializer_list<Form> forms) {
  for (const Form& form : forms) {
    instruction.lanes = form.bytes / bytes(instruction.result);
    table.push_back({instruction, form.features, form.intrinsic});
  }
}

// For an instruction whose operands have the type of its result.
void add(Table& table, const char* name, Op op, tir::Scalar type,
         std::initializer_list<Form> forms) {
  add(table, {name, op, type, type, type}, forms);
}

Table x86_table() {
  Table table;
  const char* sse = "+sse2";
  const char* avx2 = "+avx2";
  const char* avx512 = "+avx512f,+avx512bw,+avx512dq,+avx512vl";
  const char* vnni = "+avx512vnni,+avx512bw,+avx512dq,+avx512vl";
  const auto at_all_widths = [&](const char* name, Op op, tir::Scalar type, ID intrinsic) {
    add(table, name, op, type,
        {{16, sse, intrinsic}, {32, avx2, intrinsic}, {64, avx512, intrinsic}});
  };
  for (const tir::Scalar type : {i8, i16}) {
    at_all_widths("padds", Op::saturating_add, type, sadd_sat);
    at_all_widths("psubs", Op::saturating_sub, type, ssub_sat);
  }
  for (const tir::Scalar type : {u8, u16}) {
    at_all_widths("paddus", Op::saturating_add, type, uadd_sat);
    at_all_widths("psubus", Op::saturating_sub, type, usub_sat);
  }
  add(table, "pavgb", Op::rounding_average, u8,
      {{16, sse, x86_sse2_pavg_b},
       {32, avx2, x86_avx2_pavg_b},
       {64, avx512, x86_avx512_pavg_b_512}});
  add(table, "pavgw", Op::rounding_average, u16,
      {{16, sse, x86_sse2_pavg_w},
       {32, avx2, x86_avx2_pavg_w},
       {64, avx512, x86_avx512_pavg_w_512}});
  add(table, "pmulhw", Op::mul_high, i16,
      {{16, sse, x86_sse2_pmulh_w},
       {32, avx2, x86_avx2_pmulh_w},
       {64, avx512, x86_avx512_pmulh_w_512}});
  add(table, "pmulhuw", Op::mul_high, u16,
      {{16, sse, x86_sse2_pmulhu_w},
       {32, avx2, x86_avx2_pmulhu_w},
       {64, avx512, x86_avx512_pmulhu_w_512}});

  add(table, {"cvttps2dq", Op::truncate_or_lowest, i32, f32, f32},
      {{16, sse, x86_sse2_cvttps2dq},
       {32, "+avx", x86_avx_cvtt_ps2dq_256},
       {64, avx512, x86_avx512_mask_cvttps2dq_512}});
  add(table, {"cvtps2dq", Op::round_or_lowest, i32, f32, f32},
      {{16, sse, x86_sse2_cvtps2dq},
       {32, "+avx", x86_avx_cvt_ps2dq_256},
       {64, avx512, x86_avx512_mask_cvtps2dq_512}});
  // LLVM would restore the order of the lanes after each of the three packs. For `-avx512f` to
  // match, checkFeatures() wants the features that AVX-512 implies to be listed too.
  const char* only_avx2 = "+avx2,+fma,+f16c,-avx512f";
  add(table, {"vpackssdw, vpackuswb, vpermd", Op::saturating_cast, u8, i32, i32, 0, 1, 4},
      {{32, only_avx2, x86_avx2_packuswb}});
  add(table, {"vpackssdw, vpacksswb, vpermd", Op::saturating_cast, i8, i32, i32, 0, 1, 4},
      {{32, only_avx2, x86_avx2_packsswb}});

  // pmaddwd has no accumulator, so an addition follows it.
  add(table, {"pmaddwd", Op::dot_product, i32, i16, i16, 0, 2, 2},
      {{16, sse, x86_sse2_pmadd_wd},
       {32, avx2, x86_avx2_pmadd_wd},
       {64, avx512, x86_avx512_pmaddw_d_512}});
  // pmaddubsw saturates each sum of two products to 16 bits, so it is only for factors that range
  // analysis proves small, such as 4-bit weights. For 32-bit sums pmaddwd follows it, and
  // instruction selection writes that pair as its two parts.
  add(table, {"pmaddubsw", Op::dot_product, i16, u8, i8, 0, 2, 2, INT16_MAX / 2},
      {{16, avx2, x86_ssse3_pmadd_ub_sw_128},
       {32, avx2, x86_avx2_pmadd_ub_sw},
       {64, avx512, x86_avx512_pmaddubs_w_512}});
  add(table, {"pmaddubsw, pmaddwd", Op::dot_product, i32, u8, i8, 0, 4, 3, INT16_MAX / 2},
      {{16, avx2}, {32, avx2}, {64, avx512}});
  for (const char* features : {"+avxvnni", vnni}) {
    add(table, {"vpdpwssd", Op::dot_product, i32, i16, i16, 0, 2},
        {{16, features, x86_avx512_vpdpwssd_128},
         {32, features, x86_avx512_vpdpwssd_256},
         {64, vnni, x86_avx512_vpdpwssd_512}});
    add(table, {"vpdpbusd", Op::dot_product, i32, u8, i8, 0, 4},
        {{16, features, x86_avx512_vpdpbusd_128},
         {32, features, x86_avx512_vpdpbusd_256},
         {64, vnni, x86_avx512_vpdpbusd_512}});
  }
  add(table, {"psadbw", Op::sum_abs_diff, u64, u8, u8, 0, 8, 2},
      {{16, sse, x86_sse2_psad_bw},
       {32, avx2, x86_avx2_psad_bw},
       {64, avx512, x86_avx512_psad_bw_512}});

  // AVX's rsqrtps has fewer bits and flushes subnormals. Mending that costs as much as it saves.
  add(table, "vrsqrt14ps", Op::rsqrt_estimate, f32,
      {{16, avx512, x86_avx512_rsqrt14_ps_128},
       {32, avx512, x86_avx512_rsqrt14_ps_256},
       {64, avx512, x86_avx512_rsqrt14_ps_512}});

  add(table, {"pshufb", Op::lookup, u8, u8, u8, 0, 16},
      {{16, "+ssse3", x86_ssse3_pshuf_b_128},
       {32, avx2, x86_avx2_pshuf_b},
       {64, avx512, x86_avx512_pshuf_b_512}});
  add(table, {"vpermb", Op::lookup, u8, u8, u8, 0, 64},
      {{64, "+avx512vbmi,+avx512dq,+avx512vl", x86_avx512_permvar_qi_512}});
  add(table, {"vpermw", Op::lookup, u16, u16, u16, 0, 32},
      {{64, avx512, x86_avx512_permvar_hi_512}});
  add(table, {"vpermd", Op::lookup, u32, u32, u32, 0, 8}, {{32, avx2, x86_avx2_permd}});
  add(table, {"vpermd", Op::lookup, u32, u32, u32, 0, 16},
      {{64, avx512, x86_avx512_permvar_si_512}});
  return table;
}

Table aarch64_table() {
  Table table;
  const char* neon = "+neon";
  for (const int width : {8, 16, 32}) {
    const tir::Scalar s = tir::integer_type(width, true);
    const tir::Scalar u = tir::integer_type(width, false);
    const tir::Scalar wide_s = tir::integer_type(2 * width, true);
    const tir::Scalar wide_u = tir::integer_type(2 * width, false);
    const auto at_both_widths = [&](const tir::Instruction& instruction, ID intrinsic) {
      add(table, instruction, {{8, neon, intrinsic}, {16, neon, intrinsic}});
    };
    at_both_widths({"sqadd", Op::saturating_add, s, s, s}, sadd_sat);
    at_both_widths({"uqadd", Op::saturating_add, u, u, u}, uadd_sat);
    at_both_widths({"sqsub", Op::saturating_sub, s, s, s}, ssub_sat);
    at_both_widths({"uqsub", Op::saturating_sub, u, u, u}, usub_sat);
    at_both_widths({"shadd", Op::average, s, s, s}, aarch64_neon_shadd);
    at_both_widths({"uhadd", Op::average, u, u, u}, aarch64_neon_uhadd);
    at_both_widths({"srhadd", Op::rounding_average, s, s, s}, aarch64_neon_srhadd);
    at_both_widths({"urhadd", Op::rounding_average, u, u, u}, aarch64_neon_urhadd);
    at_both_widths({"srshr", Op::rounding_shr, s, s, s}, aarch64_neon_srshl);
    at_both_widths({"urshr", Op::rounding_shr, u, u, u}, aarch64_neon_urshl);
    at_both_widths({"sabd", Op::abs_diff, u, s, s}, aarch64_neon_sabd);
    at_both_widths({"uabd", Op::abs_diff, u, u, u}, aarch64_neon_uabd);
    add(table, {"smull", Op::widening_mul, wide_s, s, s}, {{16, neon, aarch64_neon_smull}});
    add(table, {"umull", Op::widening_mul, wide_u, u, u}, {{16, neon, aarch64_neon_umull}});
    add(table, {"sqxtn", Op::saturating_cast, s, wide_s, wide_s}, {{8, neon, aarch64_neon_sqxtn}});
    add(table, {"uqxtn", Op::saturating_cast, u, wide_u, wide_u}, {{8, neon, aarch64_neon_uqxtn}});
    add(table, {"sqxtun", Op::saturating_cast, u, wide_s, wide_s},
        {{8, neon, aarch64_neon_sqxtun}});
  }

  // Without dotprod, a widening multiply and a pairwise addition into the accumulator.
  add(table, {"smull, sadalp", Op::dot_product, i32, i8, i8, 0, 2, 2},
      {{16, neon, aarch64_neon_saddlp}});
  add(table, {"umull, uadalp", Op::dot_product, i32, u8, u8, 0, 2, 2},
      {{16, neon, aarch64_neon_uaddlp}});
  add(table, {"sdot", Op::dot_product, i32, i8, i8, 0, 4}, {{16, "+dotprod", aarch64_neon_sdot}});
  add(table, {"udot", Op::dot_product, i32, u8, u8, 0, 4}, {{16, "+dotprod", aarch64_neon_udot}});
  add(table, {"usdot", Op::dot_product, i32, u8, i8, 0, 4}, {{16, "+i8mm", aarch64_neon_usdot}});
  add(table, {"smmla", Op::matrix_product, i32, i8, i8, 0, 8}, {{16, "+i8mm", aarch64_neon_smmla}});
  add(table, {"ummla", Op::matrix_product, i32, u8, u8, 0, 8}, {{16, "+i8mm", aarch64_neon_ummla}});
  add(table, {"usmmla", Op::matrix_product, i32, u8, i8, 0, 8},
      {{16, "+i8mm", aarch64_neon_usmmla}});

  add(table, {"tbl", Op::lookup, u8, u8, u8, 0, 16}, {{16, neon, aarch64_neon_tbl1}});
  add(table, {"tbl", Op::lookup, u8, u8, u8, 0, 32}, {{16, neon, aarch64_neon_tbl2}});
  add(table, {"tbl", Op::lookup, u8, u8, u8, 0, 64, 2}, {{16, neon, aarch64_neon_tbl4}});
  return table;
}

Table wasm_table() {
  Table table;
  const char* simd = "+simd128";
  for (const int width : {8, 16}) {
    const tir::Scalar s = tir::integer_type(width, true);
    const tir::Scalar u = tir::integer_type(width, false);
    const tir::Scalar wide = tir::integer_type(2 * width, true);
    add(table, "add_sat_s", Op::saturating_add, s, {{16, simd, sadd_sat}});
    add(table, "add_sat_u", Op::saturating_add, u, {{16, simd, uadd_sat}});
    add(table, "sub_sat_s", Op::saturating_sub, s, {{16, simd, wasm_sub_sat_signed}});
    add(table, "sub_sat_u", Op::saturating_sub, u, {{16, simd, wasm_sub_sat_unsigned}});
    add(table, "avgr_u", Op::rounding_average, u, {{16, simd, wasm_avgr_unsigned}});
    add(table, {"narrow_s", Op::saturating_cast, s, wide, wide}, {{16, simd, wasm_narrow_signed}});
    add(table, {"narrow_u", Op::saturating_cast, u, wide, wide},
        {{16, simd, wasm_narrow_unsigned}});
  }
  add(table, {"dot_i16x8_s", Op::dot_product, i32, i16, i16, 0, 2, 2}, {{16, simd, wasm_dot}});
  add(table, {"swizzle", Op::lookup, u8, u8, u8, 0, 16}, {{16, simd, wasm_swizzle}});
  return table;
}

const Table& table_for(const Platform& platform) {
  static const Table x86 = x86_table();
  static const Table aarch64 = aarch64_table();
  static const Table wasm = wasm_table();
  return platform.is_x86() ? x86 : platform.is_aarch64() ? aarch64 : wasm;
}

// LLVM declares some of x86's intrinsics with other lanes than the instruction has, so operands are
// cast to the declared types.
Value* call(llvm::IRBuilder<>& ir, ID intrinsic, llvm::Type* result, std::vector<Value*> operands) {
  if (!isOverloaded(intrinsic)) {
    const llvm::FunctionType* declared = getType(ir.getContext(), intrinsic);
    for (unsigned i = 0; i < operands.size(); ++i)
      operands[i] = ir.CreateBitCast(operands[i], declared->getParamType(i));
  }
  return ir.CreateIntrinsic(result, intrinsic, operands);
}

// A table is repeated to fill one register, or is cut into several.
std::vector<Value*> table_registers(llvm::IRBuilder<>& ir, Value* table, int lanes) {
  std::vector<Value*> registers;
  for (int first = 0; first < lanes_of(table); first += lanes) {
    auto picked = llvm::createSequentialMask(first, lanes, 0);
    for (int& lane : picked) lane %= lanes_of(table);
    registers.push_back(ir.CreateShuffleVector(table, picked));
  }
  return registers;
}

// Saturates 32 lanes of i32 to bytes. AVX2's packs work within 16-byte halves.
Value* packed_to_bytes(llvm::IRBuilder<>& ir, ID last_pack, Value* words) {
  const auto quarter = [&](unsigned which) {
    return ir.CreateShuffleVector(words, llvm::createSequentialMask(8 * which, 8, 0));
  };
  const auto half = [&](unsigned which) {
    return ir.CreateIntrinsic(x86_avx2_packssdw, {}, {quarter(2 * which), quarter(2 * which + 1)});
  };
  Value* first = half(0);
  Value* bytes = ir.CreateIntrinsic(last_pack, {}, {first, half(1)});
  Value* groups = ir.CreateBitCast(bytes, llvm::FixedVectorType::get(ir.getInt32Ty(), 8));
  return ir.CreateBitCast(ir.CreateShuffleVector(groups, {0, 4, 1, 5, 2, 6, 3, 7}),
                          bytes->getType());
}

}  // namespace

std::vector<tir::Instruction> instructions_of(
    const Platform& platform, const std::function<bool(const char*)>& has_features) {
  std::vector<tir::Instruction> found;
  for (const Row& row : table_for(platform)) {
    if (has_features(row.features) && std::ranges::count(found, row.instruction) == 0)
      found.push_back(row.instruction);
  }
  return found;
}

Value* emit_instruction(llvm::IRBuilder<>& ir, const Platform& platform,
                        const tir::Instruction& instruction, llvm::Type* result,
                        std::vector<Value*> operands) {
  const Table& table = table_for(platform);
  const ID intrinsic = std::ranges::find(table, instruction, &Row::instruction)->intrinsic;
  if (instruction.op == Op::lookup) {
    Value* positions = operands[1];
    operands = table_registers(ir, operands[0], instruction.lanes);
    operands.push_back(positions);
  }
  switch (intrinsic) {
    case aarch64_neon_srshl:
    case aarch64_neon_urshl:  // these shift left
      return call(ir, intrinsic, result, {operands[0], ir.CreateNeg(operands[1])});
    case x86_avx512_rsqrt14_ps_128:
    case x86_avx512_rsqrt14_ps_256:
    case x86_avx512_rsqrt14_ps_512: {
      Value* all_lanes =
          llvm::Constant::getAllOnesValue(ir.getIntNTy(std::max(instruction.lanes, 8)));
      return call(ir, intrinsic, result, {operands[0], operands[0], all_lanes});
    }
    case x86_avx512_mask_cvttps2dq_512:
    case x86_avx512_mask_cvtps2dq_512:
      return call(ir, intrinsic, result,
                  {operands[0], llvm::Constant::getNullValue(result), ir.getInt16(UINT16_MAX),
                   ir.getInt32(x86_current_rounding)});
    case x86_avx2_packuswb:
    case x86_avx2_packsswb: return packed_to_bytes(ir, intrinsic, operands[0]);
    case wasm_narrow_signed:
    case wasm_narrow_unsigned:  // these take two registers
      return call(ir, intrinsic, result, table_registers(ir, operands[0], instruction.lanes / 2));
    case wasm_dot:
    case x86_sse2_pmadd_wd:
    case x86_avx2_pmadd_wd:
    case x86_avx512_pmaddw_d_512:
    case x86_ssse3_pmadd_ub_sw_128:
    case x86_avx2_pmadd_ub_sw:
    case x86_avx512_pmaddubs_w_512:
    case x86_sse2_psad_bw:
    case x86_avx2_psad_bw:
    case x86_avx512_psad_bw_512:
      return ir.CreateAdd(operands[0], call(ir, intrinsic, result, {operands[1], operands[2]}));
    case aarch64_neon_saddlp:
    case aarch64_neon_uaddlp: {
      Value* products =
          call(ir, intrinsic == aarch64_neon_saddlp ? aarch64_neon_smull : aarch64_neon_umull,
               operands[1]->getType()->getExtendedType(), {operands[1], operands[2]});
      return ir.CreateAdd(operands[0], call(ir, intrinsic, result, {products}));
    }
    default: return call(ir, intrinsic, result, operands);
  }
}

}  // namespace stridegen::targets
