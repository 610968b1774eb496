#pragma OPENCL FP_CONTRACT OFF
__kernel __attribute__((reqd_work_group_size(256, 1, 1)))
void scale_Y_quads(
    __global const float* X,
    __global float* Y,
    float a,
    int n,
    int X_byte_offset_,
    int Y_byte_offset_) {
  int ioo_ = ((int)get_group_id(0));
  int ioi_ = ((int)get_local_id(0));
  if (((256 * ioo_) + ioi_) < ((n + 3) >> 2)) {
    float4 X4 = vload4(0, X + (((X_byte_offset_ >> 2) + (1024 * ioo_)) + (4 * ioi_)));
    vstore4((float4)((a * X4.x), (a * X4.y), (a * X4.z), (a * X4.w)), 0, Y + (((4 * (Y_byte_offset_ >> 4)) + (1024 * ioo_)) + (4 * ioi_)));
  }
}

#pragma OPENCL FP_CONTRACT OFF
__kernel __attribute__((reqd_work_group_size(256, 1, 1)))
void scale_Y_quads_wide(
    __global const float* X,
    __global float* Y,
    float a,
    long n,
    long X_byte_offset_,
    long Y_byte_offset_) {
  long ioo_ = ((long)get_group_id(0));
  long ioi_ = ((long)get_local_id(0));
  if (((long)(((ulong)((long)(((ulong)256L) * ((ulong)ioo_)))) + ((ulong)ioi_))) < (((long)(((ulong)n) + ((ulong)3L))) >> 2L)) {
    float4 X4 = vload4(0, X + ((long)(((ulong)((long)(((ulong)(X_byte_offset_ >> 2L)) + ((ulong)((long)(((ulong)1024L) * ((ulong)ioo_))))))) + ((ulong)((long)(((ulong)4L) * ((ulong)ioi_)))))));
    vstore4((float4)((a * X4.x), (a * X4.y), (a * X4.z), (a * X4.w)), 0, Y + ((long)(((ulong)((long)(((ulong)((long)(((ulong)4L) * ((ulong)(Y_byte_offset_ >> 4L))))) + ((ulong)((long)(((ulong)1024L) * ((ulong)ioo_))))))) + ((ulong)((long)(((ulong)4L) * ((ulong)ioi_)))))));
  }
}

#pragma OPENCL FP_CONTRACT OFF
__kernel __attribute__((reqd_work_group_size(256, 1, 1)))
void scale_Y(
    __global const float* X,
    __global float* Y,
    float a,
    int n,
    int X_byte_offset_,
    int Y_byte_offset_) {
  int io = ((int)get_group_id(0));
  int ii = ((int)get_local_id(0));
  if (((256 * io) + ii) < n) {
    int t_1 = 256 * io;
    Y[((Y_byte_offset_ >> 2) + t_1) + ii] = a * X[((X_byte_offset_ >> 2) + t_1) + ii];
  }
}

#pragma OPENCL FP_CONTRACT OFF
__kernel __attribute__((reqd_work_group_size(256, 1, 1)))
void scale_Y_wide(
    __global const float* X,
    __global float* Y,
    float a,
    long n,
    long Y_byte_offset_,
    long X_byte_offset_) {
  long io = ((long)get_group_id(0));
  long ii = ((long)get_local_id(0));
  if (((long)(((ulong)((long)(((ulong)256L) * ((ulong)io)))) + ((ulong)ii))) < n) {
    long t_1 = (long)(((ulong)256L) * ((ulong)io));
    Y[(long)(((ulong)((long)(((ulong)(Y_byte_offset_ >> 2L)) + ((ulong)t_1)))) + ((ulong)ii))] = a * X[(long)(((ulong)((long)(((ulong)(X_byte_offset_ >> 2L)) + ((ulong)t_1)))) + ((ulong)ii))];
  }
}
