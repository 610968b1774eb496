#version 450
#extension GL_GOOGLE_include_directive : require
#include "group_reduction.glsl"
layout(local_size_x = 64) in;
layout(binding = 0) restrict readonly buffer X { vec4 x[]; };
layout(binding = 1) restrict writeonly buffer Y { float y[]; };
layout(push_constant) uniform Sizes { uint vec4s; };

void main() {
  const uint row = gl_WorkGroupID.x;
  vec4 own = vec4(0);
  for (uint j = gl_LocalInvocationID.x; j < vec4s; j += 64) own += x[row * vec4s + j];
  const float sum = reduce_group(SUM, own);
  if (gl_LocalInvocationID.x == 0) y[row] = sum;
}
