#version 450
#extension GL_GOOGLE_include_directive : require
#include "group_reduction.glsl"
layout(local_size_x = 64) in;
layout(binding = 0) restrict readonly buffer X { vec4 x[]; };
layout(binding = 1) restrict writeonly buffer Y { vec4 y[]; };
layout(push_constant) uniform Sizes { uint vec4s; };

void main() {
  const uint first = gl_WorkGroupID.x * vec4s + gl_LocalInvocationID.x;
  const uint end = (gl_WorkGroupID.x + 1) * vec4s;
  vec4 own = vec4(-3.4e38);
  for (uint j = first; j < end; j += 64) own = max(own, x[j]);
  const float peak = reduce_group(MAX, own);
  own = vec4(0);
  for (uint j = first; j < end; j += 64) own += exp(x[j] - peak);
  const float scale = 1 / reduce_group(SUM, own);
  for (uint j = first; j < end; j += 64) y[j] = exp(x[j] - peak) * scale;
}
