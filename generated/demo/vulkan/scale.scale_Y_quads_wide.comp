#version 450
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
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
  int64_t n;
  int64_t X_byte_offset_;
  int64_t Y_byte_offset_;
} scalars;

void main() {
  const float a = scalars.a;
  const int64_t n = scalars.n;
  const int64_t X_byte_offset_ = scalars.X_byte_offset_;
  const int64_t Y_byte_offset_ = scalars.Y_byte_offset_;
  int64_t ioo_ = int64_t(gl_WorkGroupID.x + scalars.first_group.x);
  int64_t ioi_ = int64_t(gl_LocalInvocationID.x);
  if (((256l * ioo_) + ioi_) < ((n + 3l) >> 2l)) {
    vec4 X4 = X_x4_[uint(((((X_byte_offset_ >> 2l) + (1024l * ioo_)) + (4l * ioi_)) >> 2l))];
    precise vec4 t_1 = vec4((a * X4.x), (a * X4.y), (a * X4.z), (a * X4.w));
    Y_x4_[uint(((((4l * (Y_byte_offset_ >> 4l)) + (1024l * ioo_)) + (4l * ioi_)) >> 2l))] = t_1;
  }
}
