// The twins of the .comp files. The test program puts the image kernel's macros in front.

// Its result depends on the order of the launches.
kernel void fold(global const uint* X, global uint* Y, uint n, ulong factor) {
  const size_t i = get_global_id(0);
  if (i < n) Y[i] = Y[i] * (uint)(factor >> 32) + X[i];
}

kernel void number(global uint* Y, uint width, uint height) {
  const uint i = (get_group_id(2) * height + get_group_id(1)) * width + get_group_id(0);
  Y[i] += i;
}

#define FOUR(p) uint p##0, uint p##1, uint p##2, uint p##3
#define LIST(p) p##0, p##1, p##2, p##3
kernel void pick(global uint* Y, FOUR(a), FOUR(b), FOUR(c), FOUR(d), FOUR(e), FOUR(f), FOUR(g),
                 FOUR(h), FOUR(j), FOUR(k)) {
  const uint values[40] = {LIST(a), LIST(b), LIST(c), LIST(d), LIST(e),
                           LIST(f), LIST(g), LIST(h), LIST(j), LIST(k)};
  Y[get_group_id(0)] += values[get_group_id(0) % 40];
}

kernel void spin(global uint* Y, uint iterations) {
  uint state = Y[0];
  for (uint i = 0; i < iterations; ++i) state = state * 3 + 1;
  Y[0] = state;
}

#ifdef IMAGE
#if IMAGE == 3
#pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable
#define IMAGE_T image3d_t
#define AT(x, y, z) (int4)(x, y, z, 0)
#else
#define IMAGE_T image2d_t
#define AT(x, y, z) (int2)(x, y)
#endif
kernel void mirror(read_only IMAGE_T X, write_only IMAGE_T Y, global uint* Ran, uint width,
                   uint height, uint depth) {
  const int x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
  if (x + y + z == 0) Ran[0] = 1;
  if (x < width) WRITE(Y, AT(x, y, z), READ(X, AT(width - 1 - x, height - 1 - y, depth - 1 - z)).SWIZZLE);
}
#endif
