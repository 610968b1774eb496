#version 450
layout(local_size_x = 1) in;
layout(binding = 0) buffer BufferY { uint Y[]; };
layout(push_constant) uniform Scalars { uvec4 first_group; uint iterations; };

void main() {
  uint state = Y[0];
  for (uint i = 0; i < iterations; ++i) state = state * 3 + 1;
  Y[0] = state;
}
