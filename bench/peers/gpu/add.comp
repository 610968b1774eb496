#version 450
layout(local_size_x_id = 0) in;
layout(binding = 0) restrict readonly buffer A { vec4 a[]; };
layout(binding = 1) restrict readonly buffer B { vec4 b[]; };
layout(binding = 2) restrict writeonly buffer C { vec4 c[]; };
layout(push_constant) uniform Sizes { uint vec4s; };

void main() {
  const uint i = gl_GlobalInvocationID.x;
  if (i < vec4s) c[i] = a[i] + b[i];
}
