#version 450
#extension GL_EXT_spirv_intrinsics : require
// SignedZeroInfNanPreserve
spirv_execution_mode(extensions = ["SPV_KHR_float_controls"], capabilities = [4466], 4461, 32);
layout(local_size_x = 256, local_size_y = 1, local_size_z = 1) in;

layout(binding = 0, std430) readonly buffer Binding0 { float X[]; };
layout(binding = 0, std430) readonly buffer Vectors0 { vec4 X_x4_[]; };
layout(binding = 1, std430) buffer Binding1 { float Y[]; };
layout(binding = 1, std430) buffer Vectors1 { vec4 Y_x4_[]; };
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
  int ioo_ = int(gl_WorkGroupID.x + scalars.first_group.x);
  int ioi_ = int(gl_LocalInvocationID.x);
  if (((256 * ioo_) + ioi_) < ((n + 3) >> 2)) {
    vec4 X4 = X_x4_[(((X_byte_offset_ >> 2) + (1024 * ioo_)) + (4 * ioi_)) >> 2];
    precise vec4 t_1 = vec4((a * X4.x), (a * X4.y), (a * X4.z), (a * X4.w));
    Y_x4_[(((4 * (Y_byte_offset_ >> 4)) + (1024 * ioo_)) + (4 * ioi_)) >> 2] = t_1;
  }
}
