// Kernels as one would write them for a GPU: coalesced, four floats at a time, with tiles and
// reductions in local memory. A vec4 is four floats. launch.cc has their grids.

#define ROW_GROUP 64
#define TILE 32
#define TILE_STEP 8

kernel void add(global const float4* restrict a, global const float4* restrict b,
                global float4* restrict c, uint4 sizes) {
  const uint i = get_global_id(0);
  if (i < sizes.x) c[i] = a[i] + b[i];
}

kernel __attribute__((reqd_work_group_size(TILE, TILE_STEP, 1)))
void transpose(global const float* restrict from, global float* restrict to, uint4 sizes) {
  local float tile[TILE][TILE + 1];  // the extra column spreads a column over the banks
  const uint rows = sizes.x, columns = sizes.y;
  const uint x = get_local_id(0), y = get_local_id(1);
  const uint left = get_group_id(0) * TILE, top = get_group_id(1) * TILE;
#pragma unroll
  for (uint k = 0; k < TILE; k += TILE_STEP) {
    tile[y + k][x] = from[(top + y + k) * columns + left + x];
  }
  barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
  for (uint k = 0; k < TILE; k += TILE_STEP) to[(left + y + k) * rows + top + x] = tile[x][y + k];
}

// Two steps of eight need fewer barriers than a binary tree. Every work-item gets the result.
#define DEFINE_GROUP_REDUCTION(name, combine)                                         \
  float name(float4 own, local float* shared) {                                       \
    const uint lane = get_local_id(0);                                                \
    shared[lane] = combine(combine(own.x, own.y), combine(own.z, own.w));             \
    barrier(CLK_LOCAL_MEM_FENCE);                                                     \
    if (lane < 8) {                                                                   \
      float part = shared[lane];                                                      \
      for (uint k = 8; k < ROW_GROUP; k += 8) part = combine(part, shared[lane + k]); \
      shared[lane] = part;                                                            \
    }                                                                                 \
    barrier(CLK_LOCAL_MEM_FENCE);                                                     \
    float whole = shared[0];                                                          \
    for (uint k = 1; k < 8; ++k) whole = combine(whole, shared[k]);                   \
    return whole;                                                                     \
  }
#define PLUS(a, b) ((a) + (b))
DEFINE_GROUP_REDUCTION(group_sum, PLUS)
DEFINE_GROUP_REDUCTION(group_max, fmax)

kernel __attribute__((reqd_work_group_size(ROW_GROUP, 1, 1)))
void row_sum(global const float4* restrict x, global float* restrict y, uint4 sizes) {
  local float sums[ROW_GROUP];
  const uint vec4s = sizes.x, row = get_group_id(0);
  float4 own = 0;
  for (uint j = get_local_id(0); j < vec4s; j += ROW_GROUP) own += x[row * vec4s + j];
  const float sum = group_sum(own, sums);
  if (get_local_id(0) == 0) y[row] = sum;
}

kernel __attribute__((reqd_work_group_size(ROW_GROUP, 1, 1)))
void softmax(global const float4* restrict x, global float4* restrict y, uint4 sizes) {
  local float peaks[ROW_GROUP], sums[ROW_GROUP];
  const uint first = get_group_id(0) * sizes.x + get_local_id(0);
  const uint end = (get_group_id(0) + 1) * sizes.x;
  float4 own = -INFINITY;
  for (uint j = first; j < end; j += ROW_GROUP) own = fmax(own, x[j]);
  const float peak = group_max(own, peaks);
  own = 0;
  for (uint j = first; j < end; j += ROW_GROUP) own += y[j] = exp(x[j] - peak);
  const float scale = 1 / group_sum(own, sums);
  for (uint j = first; j < end; j += ROW_GROUP) y[j] *= scale;
}
