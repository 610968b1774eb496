#version 450
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_16bit_storage : require
layout(local_size_x = 256, local_size_y = 1, local_size_z = 1) in;

layout(binding = 0, std430) readonly buffer Binding0 { uint16_t Across_[]; };
layout(binding = 1, std430) buffer Binding1 { uint8_t Y[]; };
layout(push_constant, std430) uniform Scalars {
  uvec4 first_group;
  int64_t h;
  int64_t w;
  int64_t Y_byte_offset_;
  int64_t y_pitch_;
} scalars;

void main() {
  const int64_t h = scalars.h;
  const int64_t w = scalars.w;
  const int64_t Y_byte_offset_ = scalars.Y_byte_offset_;
  const int64_t y_pitch_ = scalars.y_pitch_;
  int64_t y_x_co_ = int64_t(gl_WorkGroupID.x + scalars.first_group.x);
  int64_t y_x_ci_ = int64_t(gl_LocalInvocationID.x);
  if (((256l * y_x_co_) + y_x_ci_) < ((4l * h) * w)) {
    int64_t t_1 = y_x_ci_ & 3l;
    int64_t t_2 = (64l * y_x_co_) + (y_x_ci_ >> 2l);
    int64_t t_3 = int64_t((uint64_t(t_2) / uint64_t(w)));
    int64_t t_4 = 4l * (t_2 - (t_3 * w));
    int64_t t_5 = t_1 + t_4;
    int64_t t_6 = 4l * w;
    uint t_7 = (uint(Across_[uint((t_5 + (t_6 * max((t_3 - 2l), 0l))))]) + ((4u * uint(Across_[uint((t_5 + (t_6 * max((t_3 - 1l), 0l))))])) & 65535u)) & 65535u;
    int64_t t_8 = h - 1l;
    uint t_9 = (((t_7 + ((6u * uint(Across_[uint(((256l * y_x_co_) + y_x_ci_))])) & 65535u)) & 65535u) + ((4u * uint(Across_[uint((t_5 + (t_6 * min((t_3 + 1l), t_8))))])) & 65535u)) & 65535u;
    Y[uint((((Y_byte_offset_ + t_1) + (y_pitch_ * t_3)) + t_4))] = uint8_t(((((((t_9 + uint(Across_[uint((t_5 + (t_6 * min((t_3 + 2l), t_8))))])) & 65535u) + 128u) & 65535u) >> 8u) & 255u));
  }
}
