; Replacements for the functions that some C libraries get wrong; see Platform. Kernels call them
; seldom or only on request, so they use wide integers and make no attempt at speed. This text
; follows that of support.ll, and shares its declarations.

declare double @sin(double)
declare double @cos(double)
declare double @tan(double)
declare double @llvm.fabs.f64(double)
declare i64 @llvm.ctlz.i64(i64, i1)
declare i256 @llvm.ctlz.i256(i256, i1)
declare i256 @llvm.abs.i256(i256, i1)
declare i64 @llvm.smax.i64(i64, i64)
declare i64 @llvm.umin.i64(i64, i64)

; A finite x that is not zero, as a signed mantissa of exactly 53 bits and the power of two that
; multiplies it.
define internal { i64, i64 } @sg.split(double %x) alwaysinline nounwind {
  %bits = bitcast double %x to i64
  %top = lshr i64 %bits, 52
  %biased = and i64 %top, 2047
  %fraction = and i64 %bits, u0xFFFFFFFFFFFFF
  %is_normal = icmp ne i64 %biased, 0
  %hidden = select i1 %is_normal, i64 u0x10000000000000, i64 0
  %digits = or i64 %fraction, %hidden
  %zeros = call i64 @llvm.ctlz.i64(i64 %digits, i1 false)
  %missing = sub i64 %zeros, 11
  %size = shl i64 %digits, %missing
  %negated = sub i64 0, %size
  %is_negative = icmp slt i64 %bits, 0
  %mantissa = select i1 %is_negative, i64 %negated, i64 %size
  %scale = call i64 @llvm.smax.i64(i64 %biased, i64 1)
  %unbiased = sub i64 %scale, 1075
  %exponent = sub i64 %unbiased, %missing
  %first = insertvalue { i64, i64 } poison, i64 %mantissa, 0
  %both = insertvalue { i64, i64 } %first, i64 %exponent, 1
  ret { i64, i64 } %both
}

; The double that is nearest to value * 2^exponent, with ties to even. The value is below
; 2^250 in magnitude, and 0 gives +0.
define internal double @sg.join(i256 %value, i64 %exponent) noinline nounwind {
  %size = call i256 @llvm.abs.i256(i256 %value, i1 false)
  %wide_zeros = call i256 @llvm.ctlz.i256(i256 %size, i1 false)
  %zeros = trunc i256 %wide_zeros to i64
  ; Shifted up so that its first one is bit 253, a normal result drops the 201 lowest bits.
  %up = sub i256 %wide_zeros, 2
  %aligned = shl i256 %size, %up
  %raised = add i64 %exponent, 1277
  %biased = sub i64 %raised, %zeros
  %kept_bias = call i64 @llvm.smax.i64(i64 %biased, i64 0)
  %too_low = sub i64 %kept_bias, %biased
  %further = call i64 @llvm.smin.i64(i64 %too_low, i64 54)
  %narrow_dropped = add i64 %further, 201
  %dropped = zext i64 %narrow_dropped to i256
  %truncated = lshr i256 %aligned, %dropped
  %is_odd = and i256 %truncated, 1
  %unit = shl i256 1, %dropped
  %half = lshr i256 %unit, 1
  %under_half = sub i256 %half, 1
  %nudge = add i256 %under_half, %is_odd
  %nudged = add i256 %aligned, %nudge
  %rounded = lshr i256 %nudged, %dropped
  %mantissa = trunc i256 %rounded to i64
  ; The mantissa's leading one adds 1 to the exponent's field.
  %field = shl i64 %kept_bias, 52
  %unlimited = add i64 %field, %mantissa
  %bits = call i64 @llvm.umin.i64(i64 %unlimited, i64 u0x7FF0000000000000)
  %positive = bitcast i64 %bits to double
  %negative = fneg double %positive
  %is_negative = icmp slt i256 %value, 0
  %signed = select i1 %is_negative, double %negative, double %positive
  %is_zero = icmp eq i256 %value, 0
  %result = select i1 %is_zero, double 0.0, double %signed
  ret double %result
}

define internal i1 @sg.is_finite_and_not_zero(double %x) alwaysinline nounwind {
  %size = call double @llvm.fabs.f64(double %x)
  %is_finite = fcmp olt double %size, 0x7FF0000000000000
  %is_not_zero = fcmp one double %x, 0.0
  %both = and i1 %is_finite, %is_not_zero
  ret i1 %both
}

; a * b + c with one rounding.
define internal double @sg.fma(double %a, double %b, double %c) noinline nounwind {
entry:
  %a_is_plain = call i1 @sg.is_finite_and_not_zero(double %a)
  %b_is_plain = call i1 @sg.is_finite_and_not_zero(double %b)
  %c_is_plain = call i1 @sg.is_finite_and_not_zero(double %c)
  %factors_are_plain = and i1 %a_is_plain, %b_is_plain
  %product = fmul double %a, %b
  br i1 %factors_are_plain, label %test_addend, label %exact_product

exact_product:
  %sum = fadd double %product, %c
  ret double %sum

test_addend:
  br i1 %c_is_plain, label %add, label %special_addend

special_addend:
  %c_is_zero = fcmp oeq double %c, 0.0
  %special = select i1 %c_is_zero, double %product, double %c
  ret double %special

add:
  %a_parts = call { i64, i64 } @sg.split(double %a)
  %b_parts = call { i64, i64 } @sg.split(double %b)
  %c_parts = call { i64, i64 } @sg.split(double %c)
  %a_mantissa = extractvalue { i64, i64 } %a_parts, 0
  %b_mantissa = extractvalue { i64, i64 } %b_parts, 0
  %c_mantissa = extractvalue { i64, i64 } %c_parts, 0
  %a_exponent = extractvalue { i64, i64 } %a_parts, 1
  %b_exponent = extractvalue { i64, i64 } %b_parts, 1
  %c_exponent = extractvalue { i64, i64 } %c_parts, 1
  %a_wide = sext i64 %a_mantissa to i128
  %b_wide = sext i64 %b_mantissa to i128
  %c_wide = sext i64 %c_mantissa to i256
  %digits = mul i128 %a_wide, %b_wide
  %wide_digits = sext i128 %digits to i256
  ; The product starts at bit 64, and c at a bit from 0 to 190. A term that lies further below the
  ; other only decides ties, which it does just as well from there.
  %placed_product = shl i256 %wide_digits, 64
  %product_exponent = add i64 %a_exponent, %b_exponent
  %base = sub i64 %product_exponent, 64
  %c_lowest = sub i64 %c_exponent, 190
  %exponent = call i64 @llvm.smax.i64(i64 %base, i64 %c_lowest)
  %distance = sub i64 %c_exponent, %exponent
  %position = call i64 @llvm.smax.i64(i64 %distance, i64 0)
  %wide_position = zext i64 %position to i256
  %placed_c = shl i256 %c_wide, %wide_position
  %total = add i256 %placed_product, %placed_c
  %result = call double @sg.join(i256 %total, i64 %exponent)
  ret double %result
}

; Payne and Hanek's reduction of x to quarters * pi / 2 + rest, with |rest| <= pi / 4. Only the two
; low bits of the quarters count. An x that is not finite, or is less than 1, stays as it is.
define internal { double, i64 } @sg.reduce_angle(double %x) noinline nounwind {
entry:
  %size = call double @llvm.fabs.f64(double %x)
  %is_finite = fcmp olt double %size, 0x7FF0000000000000
  %is_large = fcmp oge double %size, 1.0
  %is_reduced = and i1 %is_finite, %is_large
  br i1 %is_reduced, label %reduce, label %keep

keep:
  %kept = insertvalue { double, i64 } zeroinitializer, double %x, 0
  ret { double, i64 } %kept

reduce:
  %parts = call { i64, i64 } @sg.split(double %x)
  %mantissa = extractvalue { i64, i64 } %parts, 0
  %exponent = extractvalue { i64, i64 } %parts, 1
  ; The constant is 2 / pi * 2^1216. Its bits above the window contribute only whole periods.
  %skipped = sub i64 1026, %exponent
  %wide_skipped = zext i64 %skipped to i1280
  %shifted = lshr i1280 u0xA2F9836E4E441529FC2757D1F534DDC0DB6295993C439041FE5163ABDEBBC561B7246E3A424DD2E006492EEA09D1921CFE1DEB1CB129A73EE88235F52EBB4484E99C7026B45F7E413991D639835339F49C845F8BBDF9283B1FF897FFDE05980FEF2F118B5A0A6D1F6D367ECF27CB09B74F463F669E5FEA2D7527BAC7EBE5F17B3D0739F78A5292EA6BFB5FB11F8D5D0856033046FC7B6BAB, %wide_skipped
  %window = trunc i1280 %shifted to i192
  %wide_mantissa = sext i64 %mantissa to i192
  ; In units of 2^-190 quarters.
  %phase = mul i192 %wide_mantissa, %window
  %nearest = add i192 %phase, u0x200000000000000000000000000000000000000000000000
  %wide_quarters = lshr i192 %nearest, 190
  %quarters = trunc i192 %wide_quarters to i64
  %fraction = shl i192 %phase, 2
  %leading = ashr i192 %fraction, 64
  %wide_leading = sext i192 %leading to i256
  ; The constant is pi / 2 * 2^63.
  %scaled = mul i256 %wide_leading, u0xC90FDAA22168C235
  %rest = call double @sg.join(i256 %scaled, i64 -191)
  %first = insertvalue { double, i64 } poison, double %rest, 0
  %both = insertvalue { double, i64 } %first, i64 %quarters, 1
  ret { double, i64 } %both
}

; sin(x + further * pi / 2)
define internal double @sg.sine(double %x, i64 %further) noinline nounwind {
  %reduced = call { double, i64 } @sg.reduce_angle(double %x)
  %rest = extractvalue { double, i64 } %reduced, 0
  %own_quarters = extractvalue { double, i64 } %reduced, 1
  %quarters = add i64 %own_quarters, %further
  %is_odd = trunc i64 %quarters to i1
  %function = select i1 %is_odd, ptr @cos, ptr @sin
  %value = call double %function(double %rest)
  %negated = fneg double %value
  %halves = lshr i64 %quarters, 1
  %is_negated = trunc i64 %halves to i1
  %result = select i1 %is_negated, double %negated, double %value
  ret double %result
}

define internal double @sg.sin(double %x) alwaysinline nounwind {
  %result = call double @sg.sine(double %x, i64 0)
  ret double %result
}

define internal double @sg.cos(double %x) alwaysinline nounwind {
  %result = call double @sg.sine(double %x, i64 1)
  ret double %result
}

define internal double @sg.tan(double %x) noinline nounwind {
  %reduced = call { double, i64 } @sg.reduce_angle(double %x)
  %rest = extractvalue { double, i64 } %reduced, 0
  %quarters = extractvalue { double, i64 } %reduced, 1
  %tangent = call double @tan(double %rest)
  %turned = fdiv double -1.0, %tangent
  %is_odd = trunc i64 %quarters to i1
  %result = select i1 %is_odd, double %turned, double %tangent
  ret double %result
}
