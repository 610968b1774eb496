#version 450
// CMakeLists.txt compiles this for float, and for double with SPECIALS.
#ifdef SPECIALS
#extension GL_EXT_spirv_intrinsics : require
// SignedZeroInfNanPreserve, as in a generated shader, which so has the extension already.
spirv_execution_mode(extensions = ["SPV_KHR_float_controls"], capabilities = [4466], 4461, 32);
#endif
layout(local_size_x = 1) in;
layout(binding = 0) buffer BufferY { uint Y[]; };
layout(push_constant) uniform Scalars { uvec4 first_group; uint addend; };

void main() {
  const uint i = first_group.x + gl_WorkGroupID.x;
  precise float sum = float(REAL(Y[i]) + REAL(addend));
  Y[i] = uint(sum);
}
