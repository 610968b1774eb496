#version 450
#extension GL_EXT_control_flow_attributes : require
// A workgroup makes 64 by 64 of C from slices 16 deep in shared memory; an invocation makes 4 by 4.
layout(local_size_x = 16, local_size_y = 16) in;
layout(binding = 0) restrict readonly buffer A { vec4 a[]; };
layout(binding = 1) restrict readonly buffer B { vec4 b[]; };
layout(binding = 2) restrict writeonly buffer C { vec4 c[]; };
layout(push_constant) uniform Sizes { uint k_quads, n_quads; };

shared vec4 a_slice[64][4];
shared vec4 b_slice[16][16];

void main() {
  const uint x = gl_LocalInvocationID.x, y = gl_LocalInvocationID.y;
  const uint a_row = gl_LocalInvocationIndex / 4, a_quad = gl_LocalInvocationIndex % 4;
  const uint top = gl_WorkGroupID.y * 64, column_quad = gl_GlobalInvocationID.x;
  mat4 sums = mat4(0);  // sums[i] is a row of C
  for (uint depth = 0; depth < k_quads; depth += 4) {
    a_slice[a_row][a_quad] = a[(top + a_row) * k_quads + depth + a_quad];
    b_slice[y][x] = b[(4 * depth + y) * n_quads + column_quad];
    barrier();
    [[unroll]] for (uint q = 0; q < 4; ++q) {
      const mat4 b_rows = mat4(b_slice[4 * q][x], b_slice[4 * q + 1][x], b_slice[4 * q + 2][x],
                               b_slice[4 * q + 3][x]);
      [[unroll]] for (uint i = 0; i < 4; ++i) sums[i] += b_rows * a_slice[4 * y + i][q];
    }
    barrier();
  }
  [[unroll]] for (uint i = 0; i < 4; ++i) c[(top + 4 * y + i) * n_quads + column_quad] = sums[i];
}
