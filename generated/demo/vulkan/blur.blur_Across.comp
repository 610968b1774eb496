#version 450
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_16bit_storage : require
layout(local_size_x = 256, local_size_y = 1, local_size_z = 1) in;

layout(binding = 0, std430) readonly buffer Binding0 { uint8_t X[]; };
layout(binding = 1, std430) buffer Binding1 { uint16_t Across_[]; };
layout(push_constant, std430) uniform Scalars {
  uvec4 first_group;
  int h;
  int w;
  int x_pitch_;
  int X_byte_offset_;
} scalars;

void main() {
  const int h = scalars.h;
  const int w = scalars.w;
  const int x_pitch_ = scalars.x_pitch_;
  const int X_byte_offset_ = scalars.X_byte_offset_;
  int y_x_co_ = int(gl_WorkGroupID.x + scalars.first_group.x);
  int y_x_ci_ = int(gl_LocalInvocationID.x);
  if (((256 * y_x_co_) + y_x_ci_) < ((4 * h) * w)) {
    int t_1 = (64 * y_x_co_) + (y_x_ci_ >> 2);
    int t_2 = int((uint(t_1) / uint(w)));
    int t_3 = (X_byte_offset_ + (y_x_ci_ & 3)) + (x_pitch_ * t_2);
    int t_4 = t_1 - (t_2 * w);
    uint t_5 = (uint(X[t_3 + (4 * max((t_4 - 2), 0))]) + ((4u * uint(X[t_3 + (4 * max((t_4 - 1), 0))])) & 65535u)) & 65535u;
    int t_6 = w - 1;
    uint t_7 = (((t_5 + ((6u * uint(X[t_3 + (4 * t_4)])) & 65535u)) & 65535u) + ((4u * uint(X[t_3 + (4 * min((t_4 + 1), t_6))])) & 65535u)) & 65535u;
    Across_[(256 * y_x_co_) + y_x_ci_] = uint16_t(((t_7 + uint(X[t_3 + (4 * min((t_4 + 2), t_6))])) & 65535u));
  }
}
