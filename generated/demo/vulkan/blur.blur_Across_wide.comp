#version 450
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_16bit_storage : require
layout(local_size_x = 256, local_size_y = 1, local_size_z = 1) in;

layout(binding = 0, std430) readonly buffer Binding0 { uint8_t X[]; };
layout(binding = 1, std430) buffer Binding1 { uint16_t Across_[]; };
layout(push_constant, std430) uniform Scalars {
  uvec4 first_group;
  int64_t h;
  int64_t w;
  int64_t X_byte_offset_;
  int64_t x_pitch_;
} scalars;

void main() {
  const int64_t h = scalars.h;
  const int64_t w = scalars.w;
  const int64_t X_byte_offset_ = scalars.X_byte_offset_;
  const int64_t x_pitch_ = scalars.x_pitch_;
  int64_t y_x_co_ = int64_t(gl_WorkGroupID.x + scalars.first_group.x);
  int64_t y_x_ci_ = int64_t(gl_LocalInvocationID.x);
  if (((256l * y_x_co_) + y_x_ci_) < ((4l * h) * w)) {
    int64_t t_1 = (64l * y_x_co_) + (y_x_ci_ >> 2l);
    int64_t t_2 = int64_t((uint64_t(t_1) / uint64_t(w)));
    int64_t t_3 = (X_byte_offset_ + (y_x_ci_ & 3l)) + (x_pitch_ * t_2);
    int64_t t_4 = t_1 - (t_2 * w);
    uint t_5 = (uint(X[uint((t_3 + (4l * max((t_4 - 2l), 0l))))]) + ((4u * uint(X[uint((t_3 + (4l * max((t_4 - 1l), 0l))))])) & 65535u)) & 65535u;
    int64_t t_6 = w - 1l;
    uint t_7 = (((t_5 + ((6u * uint(X[uint((t_3 + (4l * t_4)))])) & 65535u)) & 65535u) + ((4u * uint(X[uint((t_3 + (4l * min((t_4 + 1l), t_6))))])) & 65535u)) & 65535u;
    Across_[uint(((256l * y_x_co_) + y_x_ci_))] = uint16_t(((t_7 + uint(X[uint((t_3 + (4l * min((t_4 + 2l), t_6))))])) & 65535u));
  }
}
