#version 450
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_16bit_storage : require
layout(local_size_x = 256, local_size_y = 1, local_size_z = 1) in;

layout(binding = 0, std430) readonly buffer Binding0 { uint16_t Across_[]; };
layout(binding = 1, std430) buffer Binding1 { uint8_t Y[]; };
layout(push_constant, std430) uniform Scalars {
  uvec4 first_group;
  int h;
  int w;
  int y_pitch_;
  int Y_byte_offset_;
} scalars;

void main() {
  const int h = scalars.h;
  const int w = scalars.w;
  const int y_pitch_ = scalars.y_pitch_;
  const int Y_byte_offset_ = scalars.Y_byte_offset_;
  int y_x_co_ = int(gl_WorkGroupID.x + scalars.first_group.x);
  int y_x_ci_ = int(gl_LocalInvocationID.x);
  if (((256 * y_x_co_) + y_x_ci_) < ((4 * h) * w)) {
    int t_1 = y_x_ci_ & 3;
    int t_2 = (64 * y_x_co_) + (y_x_ci_ >> 2);
    int t_3 = int((uint(t_2) / uint(w)));
    int t_4 = 4 * (t_2 - (t_3 * w));
    int t_5 = t_1 + t_4;
    int t_6 = 4 * w;
    uint t_7 = (uint(Across_[t_5 + (t_6 * max((t_3 - 2), 0))]) + ((4u * uint(Across_[t_5 + (t_6 * max((t_3 - 1), 0))])) & 65535u)) & 65535u;
    int t_8 = h - 1;
    uint t_9 = (((t_7 + ((6u * uint(Across_[(256 * y_x_co_) + y_x_ci_])) & 65535u)) & 65535u) + ((4u * uint(Across_[t_5 + (t_6 * min((t_3 + 1), t_8))])) & 65535u)) & 65535u;
    Y[((Y_byte_offset_ + t_1) + (y_pitch_ * t_3)) + t_4] = uint8_t(((((((t_9 + uint(Across_[t_5 + (t_6 * min((t_3 + 2), t_8))])) & 65535u) + 128u) & 65535u) >> 8u) & 255u));
  }
}
