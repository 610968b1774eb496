#pragma OPENCL FP_CONTRACT OFF
__kernel __attribute__((reqd_work_group_size(256, 1, 1)))
void blur_Across(
    __global const uchar* restrict X,
    __global ushort* restrict Across_,
    int h,
    int w,
    int x_pitch_,
    int X_byte_offset_) {
  int y_x_co_ = ((int)get_group_id(0));
  int y_x_ci_ = ((int)get_local_id(0));
  if (((256 * y_x_co_) + y_x_ci_) < ((4 * h) * w)) {
    int t_1 = (64 * y_x_co_) + (y_x_ci_ >> 2);
    int t_2 = (int)(((uint)t_1) / ((uint)w));
    int t_3 = (X_byte_offset_ + (y_x_ci_ & 3)) + (x_pitch_ * t_2);
    int t_4 = t_1 - (t_2 * w);
    uint t_5 = (((uint)X[t_3 + (4 * max((t_4 - 2), 0))]) + ((4u * ((uint)X[t_3 + (4 * max((t_4 - 1), 0))])) & 65535u)) & 65535u;
    int t_6 = w - 1;
    uint t_7 = (((t_5 + ((6u * ((uint)X[t_3 + (4 * t_4)])) & 65535u)) & 65535u) + ((4u * ((uint)X[t_3 + (4 * min((t_4 + 1), t_6))])) & 65535u)) & 65535u;
    Across_[(256 * y_x_co_) + y_x_ci_] = ((ushort)((t_7 + ((uint)X[t_3 + (4 * min((t_4 + 2), t_6))])) & 65535u));
  }
}

#pragma OPENCL FP_CONTRACT OFF
__kernel __attribute__((reqd_work_group_size(256, 1, 1)))
void blur_Across_wide(
    __global const uchar* restrict X,
    __global ushort* restrict Across_,
    long h,
    long w,
    long X_byte_offset_,
    long x_pitch_) {
  long y_x_co_ = ((long)get_group_id(0));
  long y_x_ci_ = ((long)get_local_id(0));
  if (((long)(((ulong)((long)(((ulong)256L) * ((ulong)y_x_co_)))) + ((ulong)y_x_ci_))) < ((long)(((ulong)((long)(((ulong)4L) * ((ulong)h)))) * ((ulong)w)))) {
    long t_1 = (long)(((ulong)((long)(((ulong)64L) * ((ulong)y_x_co_)))) + ((ulong)(y_x_ci_ >> 2L)));
    long t_2 = (long)(((ulong)t_1) / ((ulong)w));
    long t_3 = (long)(((ulong)((long)(((ulong)X_byte_offset_) + ((ulong)(y_x_ci_ & 3L))))) + ((ulong)((long)(((ulong)x_pitch_) * ((ulong)t_2)))));
    long t_4 = (long)(((ulong)t_1) - ((ulong)((long)(((ulong)t_2) * ((ulong)w)))));
    uint t_5 = (((uint)X[(long)(((ulong)t_3) + ((ulong)((long)(((ulong)4L) * ((ulong)max(((long)(((ulong)t_4) - ((ulong)2L))), 0L))))))]) + ((4u * ((uint)X[(long)(((ulong)t_3) + ((ulong)((long)(((ulong)4L) * ((ulong)max(((long)(((ulong)t_4) - ((ulong)1L))), 0L))))))])) & 65535u)) & 65535u;
    long t_6 = (long)(((ulong)w) - ((ulong)1L));
    uint t_7 = (((t_5 + ((6u * ((uint)X[(long)(((ulong)t_3) + ((ulong)((long)(((ulong)4L) * ((ulong)t_4)))))])) & 65535u)) & 65535u) + ((4u * ((uint)X[(long)(((ulong)t_3) + ((ulong)((long)(((ulong)4L) * ((ulong)min(((long)(((ulong)t_4) + ((ulong)1L))), t_6))))))])) & 65535u)) & 65535u;
    Across_[(long)(((ulong)((long)(((ulong)256L) * ((ulong)y_x_co_)))) + ((ulong)y_x_ci_))] = ((ushort)((t_7 + ((uint)X[(long)(((ulong)t_3) + ((ulong)((long)(((ulong)4L) * ((ulong)min(((long)(((ulong)t_4) + ((ulong)2L))), t_6))))))])) & 65535u));
  }
}

#pragma OPENCL FP_CONTRACT OFF
__kernel __attribute__((reqd_work_group_size(256, 1, 1)))
void blur_Y(
    __global const ushort* restrict Across_,
    __global uchar* restrict Y,
    int h,
    int w,
    int y_pitch_,
    int Y_byte_offset_) {
  int y_x_co_ = ((int)get_group_id(0));
  int y_x_ci_ = ((int)get_local_id(0));
  if (((256 * y_x_co_) + y_x_ci_) < ((4 * h) * w)) {
    int t_1 = y_x_ci_ & 3;
    int t_2 = (64 * y_x_co_) + (y_x_ci_ >> 2);
    int t_3 = (int)(((uint)t_2) / ((uint)w));
    int t_4 = 4 * (t_2 - (t_3 * w));
    int t_5 = t_1 + t_4;
    int t_6 = 4 * w;
    uint t_7 = (((uint)Across_[t_5 + (t_6 * max((t_3 - 2), 0))]) + ((4u * ((uint)Across_[t_5 + (t_6 * max((t_3 - 1), 0))])) & 65535u)) & 65535u;
    int t_8 = h - 1;
    uint t_9 = (((t_7 + ((6u * ((uint)Across_[(256 * y_x_co_) + y_x_ci_])) & 65535u)) & 65535u) + ((4u * ((uint)Across_[t_5 + (t_6 * min((t_3 + 1), t_8))])) & 65535u)) & 65535u;
    Y[((Y_byte_offset_ + t_1) + (y_pitch_ * t_3)) + t_4] = ((uchar)((((((t_9 + ((uint)Across_[t_5 + (t_6 * min((t_3 + 2), t_8))])) & 65535u) + 128u) & 65535u) >> 8u) & 255u));
  }
}

#pragma OPENCL FP_CONTRACT OFF
__kernel __attribute__((reqd_work_group_size(256, 1, 1)))
void blur_Y_wide(
    __global const ushort* restrict Across_,
    __global uchar* restrict Y,
    long h,
    long w,
    long Y_byte_offset_,
    long y_pitch_) {
  long y_x_co_ = ((long)get_group_id(0));
  long y_x_ci_ = ((long)get_local_id(0));
  if (((long)(((ulong)((long)(((ulong)256L) * ((ulong)y_x_co_)))) + ((ulong)y_x_ci_))) < ((long)(((ulong)((long)(((ulong)4L) * ((ulong)h)))) * ((ulong)w)))) {
    long t_1 = y_x_ci_ & 3L;
    long t_2 = (long)(((ulong)((long)(((ulong)64L) * ((ulong)y_x_co_)))) + ((ulong)(y_x_ci_ >> 2L)));
    long t_3 = (long)(((ulong)t_2) / ((ulong)w));
    long t_4 = (long)(((ulong)4L) * ((ulong)((long)(((ulong)t_2) - ((ulong)((long)(((ulong)t_3) * ((ulong)w))))))));
    long t_5 = (long)(((ulong)t_1) + ((ulong)t_4));
    long t_6 = (long)(((ulong)4L) * ((ulong)w));
    uint t_7 = (((uint)Across_[(long)(((ulong)t_5) + ((ulong)((long)(((ulong)t_6) * ((ulong)max(((long)(((ulong)t_3) - ((ulong)2L))), 0L))))))]) + ((4u * ((uint)Across_[(long)(((ulong)t_5) + ((ulong)((long)(((ulong)t_6) * ((ulong)max(((long)(((ulong)t_3) - ((ulong)1L))), 0L))))))])) & 65535u)) & 65535u;
    long t_8 = (long)(((ulong)h) - ((ulong)1L));
    uint t_9 = (((t_7 + ((6u * ((uint)Across_[(long)(((ulong)((long)(((ulong)256L) * ((ulong)y_x_co_)))) + ((ulong)y_x_ci_))])) & 65535u)) & 65535u) + ((4u * ((uint)Across_[(long)(((ulong)t_5) + ((ulong)((long)(((ulong)t_6) * ((ulong)min(((long)(((ulong)t_3) + ((ulong)1L))), t_8))))))])) & 65535u)) & 65535u;
    Y[(long)(((ulong)((long)(((ulong)((long)(((ulong)Y_byte_offset_) + ((ulong)t_1)))) + ((ulong)((long)(((ulong)y_pitch_) * ((ulong)t_3))))))) + ((ulong)t_4))] = ((uchar)((((((t_9 + ((uint)Across_[(long)(((ulong)t_5) + ((ulong)((long)(((ulong)t_6) * ((ulong)min(((long)(((ulong)t_3) + ((ulong)2L))), t_8))))))])) & 65535u) + 128u) & 65535u) >> 8u) & 255u));
  }
}
