#version 450
#extension GL_EXT_spirv_intrinsics : require
// SignedZeroInfNanPreserve
spirv_execution_mode(extensions = ["SPV_KHR_float_controls"], capabilities = [4466], 4461, 32);
layout(local_size_x = 256, local_size_y = 1, local_size_z = 1) in;

layout(binding = 0, std430) readonly buffer Binding0 { float X[]; };
layout(binding = 1, std430) buffer Binding1 { float Y[]; };
layout(push_constant, std430) uniform Scalars {
  uvec4 first_group;
  float a;
  int n;
  int X_byte_offset_;
  int Y_byte_offset_;
} scalars;

void main() {
  const float a = scalars.a;
  const int n = scalars.n;
  const int X_byte_offset_ = scalars.X_byte_offset_;
  const int Y_byte_offset_ = scalars.Y_byte_offset_;
  int io = int(gl_WorkGroupID.x + scalars.first_group.x);
  int ii = int(gl_LocalInvocationID.x);
  if (((256 * io) + ii) < n) {
    int t_1 = 256 * io;
    precise float t_2 = a * X[((X_byte_offset_ >> 2) + t_1) + ii];
    Y[((Y_byte_offset_ >> 2) + t_1) + ii] = t_2;
  }
}
