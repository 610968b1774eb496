#version 450
#extension GL_EXT_spirv_intrinsics : require
layout(local_size_x = 1) in;
layout(binding = 0) buffer BufferY { uint Y[]; };
layout(push_constant) uniform Scalars { uvec4 first_group; uint other; };

// OpUDot, with the capabilities DotProductInput4x8BitPacked and DotProduct.
spirv_instruction(extensions = ["SPV_KHR_integer_dot_product"], capabilities = [6018, 6019], id = 4451)
uint dot_of_bytes(uint a, uint b, spirv_literal int format);

void main() { Y[0] = dot_of_bytes(Y[0], other, 0); }
