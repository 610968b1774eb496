#version 450
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer BufferX { uint X[]; };
layout(binding = 1) buffer BufferY { uint Y[]; };
layout(push_constant) uniform Scalars { uvec4 first_group; uint n; uvec2 factor; };

void main() {
  const uint i = first_group.x * 64 + gl_GlobalInvocationID.x;
  if (i < n) Y[i] = Y[i] * factor.y + X[i];
}
