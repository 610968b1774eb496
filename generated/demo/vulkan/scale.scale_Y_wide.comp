#version 450
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#extension GL_EXT_spirv_intrinsics : require
// SignedZeroInfNanPreserve
spirv_execution_mode(extensions = ["SPV_KHR_float_controls"], capabilities = [4466], 4461, 32);
layout(local_size_x = 256, local_size_y = 1, local_size_z = 1) in;

layout(binding = 0, std430) readonly buffer Binding0 { float X[]; };
layout(binding = 1, std430) buffer Binding1 { float Y[]; };
layout(push_constant, std430) uniform Scalars {
  uvec4 first_group;
  float a;
  int64_t n;
  int64_t Y_byte_offset_;
  int64_t X_byte_offset_;
} scalars;

void main() {
  const float a = scalars.a;
  const int64_t n = scalars.n;
  const int64_t Y_byte_offset_ = scalars.Y_byte_offset_;
  const int64_t X_byte_offset_ = scalars.X_byte_offset_;
  int64_t io = int64_t(gl_WorkGroupID.x + scalars.first_group.x);
  int64_t ii = int64_t(gl_LocalInvocationID.x);
  if (((256l * io) + ii) < n) {
    int64_t t_1 = 256l * io;
    precise float t_2 = a * X[uint((((X_byte_offset_ >> 2l) + t_1) + ii))];
    Y[uint((((Y_byte_offset_ >> 2l) + t_1) + ii))] = t_2;
  }
}
