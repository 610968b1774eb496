#version 450
#extension GL_EXT_samplerless_texture_functions : require
// CMakeLists.txt compiles this once for each format and each number of dimensions.
layout(local_size_x = 1) in;
layout(binding = 0) uniform TEXTURE X;
layout(binding = 1, FORMAT) writeonly uniform IMAGE Y;
layout(binding = 2) buffer BufferRan { uint Ran[]; };
layout(push_constant) uniform Scalars { uvec4 first_group; ivec3 size; };

void main() {
  const ivec3 at = ivec3(gl_GlobalInvocationID);
  if (at == ivec3(0)) Ran[0] = 1;
  if (at.x < size.x) imageStore(Y, COORD(at), texelFetch(X, COORD(size - 1 - at), 0).SWIZZLE);
}
