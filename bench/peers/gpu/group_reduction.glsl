// Reductions over a workgroup of 64, in two steps of eight. Every invocation gets the result.
#extension GL_EXT_control_flow_attributes : require

const uint SUM = 0, MAX = 1;
shared float parts[2][64];

float combine(uint kind, float a, float b) { return kind == SUM ? a + b : max(a, b); }

float reduce_group(const uint kind, vec4 own) {
  const uint lane = gl_LocalInvocationID.x;
  parts[kind][lane] = combine(kind, combine(kind, own.x, own.y), combine(kind, own.z, own.w));
  barrier();
  if (lane < 8) {
    float part = parts[kind][lane];
    [[unroll]] for (uint k = 8; k < 64; k += 8) part = combine(kind, part, parts[kind][lane + k]);
    parts[kind][lane] = part;
  }
  barrier();
  float whole = parts[kind][0];
  [[unroll]] for (uint k = 1; k < 8; ++k) whole = combine(kind, whole, parts[kind][k]);
  return whole;
}
