#version 450
layout(local_size_x = 1) in;
layout(binding = 0) buffer BufferY { uint Y[]; };
layout(push_constant) uniform Scalars { uvec4 first_group; uint width; uint height; };

void main() {
  const uvec3 group = first_group.xyz + gl_WorkGroupID;
  const uint i = (group.z * height + group.y) * width + group.x;
  Y[i] += i;
}
