#version 450
#extension GL_EXT_control_flow_attributes : require
layout(local_size_x = 32, local_size_y = 8) in;
layout(binding = 0) restrict readonly buffer From { float from[]; };
layout(binding = 1) restrict writeonly buffer To { float to[]; };
layout(push_constant) uniform Sizes { uint rows, columns; };

shared float tile[32][33];  // the extra column spreads a column over the banks

void main() {
  const uint x = gl_LocalInvocationID.x, y = gl_LocalInvocationID.y;
  const uint left = gl_WorkGroupID.x * 32, top = gl_WorkGroupID.y * 32;
  [[unroll]] for (uint k = 0; k < 32; k += 8) {
    tile[y + k][x] = from[(top + y + k) * columns + left + x];
  }
  barrier();
  [[unroll]] for (uint k = 0; k < 32; k += 8) to[(left + y + k) * rows + top + x] = tile[x][y + k];
}
