#version 450
layout(local_size_x = 1) in;
layout(binding = 0) buffer BufferY { uint Y[]; };
layout(binding = 1) readonly buffer Scalars { uvec4 first_group; uint values[40]; };

void main() {
  const uint i = first_group.x + gl_WorkGroupID.x;
  Y[i] += values[i % 40];
}
