; ModuleID = 'stridegen'
source_filename = "stridegen"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

@sg.type_prefixes = private unnamed_addr constant [7 x [8 x i8]] [[8 x i8] c"i\00\00\00\00\00\00\00", [8 x i8] c"u\00\00\00\00\00\00\00", [8 x i8] c"f\00\00\00\00\00\00\00", [8 x i8] c"handle\00\00", [8 x i8] c"bf\00\00\00\00\00\00", [8 x i8] c"complex\00", [8 x i8] c"bool\00\00\00\00"]
@sg.one_lane = private unnamed_addr constant [7 x i8] c"%s%lld\00"
@sg.many_lanes = private unnamed_addr constant [12 x i8] c"%s%lldx%lld\00"
@sg.plain = private unnamed_addr constant [3 x i8] c"%s\00"
@sg.unknown_type = private unnamed_addr constant [31 x i8] c"%.0s%lld bits x%lld, code %lld\00"
@text = private unnamed_addr constant [88 x i8] c"scale: the context must be on cpu (DLPack device type 1), but it is on device type %lld\00", align 1
@text.1 = private unnamed_addr constant [17 x i8] c"scale: X is NULL\00", align 1
@text.2 = private unnamed_addr constant [48 x i8] c"scale: X must have rank 1, but it has rank %lld\00", align 1
@text.3 = private unnamed_addr constant [40 x i8] c"scale: X must hold f32, but it holds %s\00", align 1
@text.4 = private unnamed_addr constant [78 x i8] c"scale: X must be on cpu (DLPack device type 1), but it is on device type %lld\00", align 1
@text.5 = private unnamed_addr constant [30 x i8] c"scale: the shape of X is NULL\00", align 1
@text.6 = private unnamed_addr constant [17 x i8] c"scale: Y is NULL\00", align 1
@text.7 = private unnamed_addr constant [48 x i8] c"scale: Y must have rank 1, but it has rank %lld\00", align 1
@text.8 = private unnamed_addr constant [40 x i8] c"scale: Y must hold f32, but it holds %s\00", align 1
@text.9 = private unnamed_addr constant [78 x i8] c"scale: Y must be on cpu (DLPack device type 1), but it is on device type %lld\00", align 1
@text.10 = private unnamed_addr constant [30 x i8] c"scale: the shape of Y is NULL\00", align 1
@text.11 = private unnamed_addr constant [47 x i8] c"scale: X has a negative extent on axis 0: %lld\00", align 1
@text.13 = private unnamed_addr constant [62 x i8] c"scale: Y must have extent n = %lld on axis 0, but it has %lld\00", align 1
@text.14 = private unnamed_addr constant [51 x i8] c"scale: the size of X overflows 64 bits (n is %lld)\00", align 1
@text.15 = private unnamed_addr constant [73 x i8] c"scale: X must have stride %lld on axis 0, to be compact, but it has %lld\00", align 1
@text.16 = private unnamed_addr constant [29 x i8] c"scale: the data of X is NULL\00", align 1
@text.17 = private unnamed_addr constant [78 x i8] c"scale: the byte_offset of X must be whole elements of 4 bytes, but it is %lld\00", align 1
@text.18 = private unnamed_addr constant [84 x i8] c"scale: X must be aligned to 64 bytes, but its address is %lld past a multiple of 64\00", align 1
@text.19 = private unnamed_addr constant [73 x i8] c"scale: Y must have stride %lld on axis 0, to be compact, but it has %lld\00", align 1
@text.20 = private unnamed_addr constant [29 x i8] c"scale: the data of Y is NULL\00", align 1
@text.21 = private unnamed_addr constant [78 x i8] c"scale: the byte_offset of Y must be whole elements of 4 bytes, but it is %lld\00", align 1
@text.22 = private unnamed_addr constant [82 x i8] c"scale: Y must be aligned to 4 bytes, but its address is %lld past a multiple of 4\00", align 1
@text.23 = private unnamed_addr constant [90 x i8] c"scale: X may overlap Y, and Y is written; to run in place they must be the very same view\00", align 1
@text.24 = private unnamed_addr constant [2 x i8] c"a\00", align 1
@text.25 = private unnamed_addr constant [7 x i8] c"a: f32\00", align 1
@text.26 = private unnamed_addr constant [2 x i8] c"X\00", align 1
@text.27 = private unnamed_addr constant [20 x i8] c"X: f32[n] align(64)\00", align 1
@text.28 = private unnamed_addr constant [2 x i8] c"Y\00", align 1
@text.29 = private unnamed_addr constant [14 x i8] c"out Y: f32[n]\00", align 1
@text.30 = private unnamed_addr constant [6 x i8] c"scale\00", align 1
@scale.params = private unnamed_addr constant { { ptr, i32, i32, i32, i32, i32, i32, ptr, ptr, i64, i64, i64, ptr, [32 x i8] }, { ptr, i32, i32, i32, i32, i32, i32, ptr, ptr, i64, i64, i64, ptr, [32 x i8] }, { ptr, i32, i32, i32, i32, i32, i32, ptr, ptr, i64, i64, i64, ptr, [32 x i8] } } { { ptr, i32, i32, i32, i32, i32, i32, ptr, ptr, i64, i64, i64, ptr, [32 x i8] } { ptr @text.24, i32 0, i32 73730, i32 0, i32 0, i32 1, i32 0, ptr null, ptr null, i64 -9223372036854775808, i64 1, i64 1, ptr @text.25, [32 x i8] zeroinitializer }, { ptr, i32, i32, i32, i32, i32, i32, ptr, ptr, i64, i64, i64, ptr, [32 x i8] } { ptr @text.26, i32 1, i32 73730, i32 1, i32 0, i32 1, i32 0, ptr null, ptr null, i64 -9223372036854775808, i64 1, i64 64, ptr @text.27, [32 x i8] zeroinitializer }, { ptr, i32, i32, i32, i32, i32, i32, ptr, ptr, i64, i64, i64, ptr, [32 x i8] } { ptr @text.28, i32 2, i32 73730, i32 1, i32 0, i32 1, i32 0, ptr null, ptr null, i64 -9223372036854775808, i64 1, i64 4, ptr @text.29, [32 x i8] zeroinitializer } }
@text.31 = private unnamed_addr constant [57 x i8] c"scale: the number of arguments must be 3, but it is %lld\00", align 1
@text.32 = private unnamed_addr constant [48 x i8] c"scale: a must be a number, but its kind is %lld\00", align 1
@text.33 = private unnamed_addr constant [48 x i8] c"scale: X must be a tensor, but its kind is %lld\00", align 1
@text.34 = private unnamed_addr constant [48 x i8] c"scale: Y must be a tensor, but its kind is %lld\00", align 1
@scale.signature = private unnamed_addr constant { i32, i32, ptr, i32, i32, ptr, ptr, [32 x i8] } { i32 1, i32 1, ptr @text.30, i32 0, i32 3, ptr @scale.params, ptr @scale.packed, [32 x i8] zeroinitializer }

declare i32 @snprintf(ptr, i64, ptr, ...)

; Function Attrs: nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare i64 @llvm.smin.i64(i64, i64) #0

; Function Attrs: cold noinline nounwind
define internal void @sg.report(ptr %ctx, ptr %format, i64 %a, i64 %b, i64 %c, i64 %d) #1 {
  %has_context.not = icmp eq ptr %ctx, null
  %room = select i1 %has_context.not, i64 0, i64 1024
  %1 = call i32 (ptr, i64, ptr, ...) @snprintf(ptr %ctx, i64 %room, ptr %format, i64 %a, i64 %b, i64 %c, i64 %d) #6
  ret void
}

; Function Attrs: cold noinline nounwind
define internal ptr @sg.type_name(ptr %text, i64 %dtype) #1 {
  %code = and i64 %dtype, 255
  %above_code = lshr i64 %dtype, 8
  %bits = and i64 %above_code, 255
  %lanes = lshr i64 %dtype, 16
  %is_known = icmp ult i64 %code, 7
  %row = select i1 %is_known, i64 %code, i64 0
  %prefix = getelementptr [8 x i8], ptr @sg.type_prefixes, i64 %row
  %is_scalar = icmp eq i64 %lanes, 1
  %is_bool = icmp eq i64 %dtype, 67590
  %by_lanes = select i1 %is_scalar, ptr @sg.one_lane, ptr @sg.many_lanes
  %known = select i1 %is_bool, ptr @sg.plain, ptr %by_lanes
  %format = select i1 %is_known, ptr %known, ptr @sg.unknown_type
  %1 = call i32 (ptr, i64, ptr, ...) @snprintf(ptr noundef nonnull dereferenceable(1) %text, i64 64, ptr nonnull %format, ptr %prefix, i64 %bits, i64 %lanes, i64 %code) #6
  ret ptr %text
}

; Function Attrs: uwtable
define dso_local i32 @scale(ptr %ctx, float %a, ptr %X_tensor, ptr %Y_tensor) #2 {
entry:
  %lanes = alloca { ptr, float, i64, ptr, ptr }, align 8
  %type_name9 = alloca [64 x i8], align 1
  %type_name = alloca [64 x i8], align 1
  %0 = icmp eq ptr %ctx, null
  br i1 %0, label %4, label %1

1:                                                ; preds = %entry
  %2 = getelementptr i8, ptr %ctx, i64 1024
  %3 = load ptr, ptr %2, align 8
  br label %4

4:                                                ; preds = %entry, %1
  %5 = phi ptr [ %3, %1 ], [ null, %entry ]
  %6 = icmp eq ptr %5, null
  br i1 %6, label %15, label %7

7:                                                ; preds = %4
  br i1 %0, label %11, label %8

8:                                                ; preds = %7
  %9 = getelementptr i8, ptr %ctx, i64 1032
  %10 = load i32, ptr %9, align 4
  br label %11

11:                                               ; preds = %7, %8
  %12 = phi i32 [ %10, %8 ], [ 0, %7 ]
  %13 = call i32 @llvm.smax.i32(i32 %12, i32 1)
  %14 = zext nneg i32 %13 to i64
  br label %15

15:                                               ; preds = %4, %11
  %16 = phi i64 [ %14, %11 ], [ 1, %4 ]
  %.not = icmp eq i64 %16, 1
  br i1 %.not, label %17, label %refuse, !prof !1

refuse:                                           ; preds = %15
  call void @sg.report(ptr %ctx, ptr nonnull @text, i64 %16, i64 undef, i64 undef, i64 undef)
  br label %exit

17:                                               ; preds = %15
  %.not25 = icmp eq ptr %X_tensor, null
  br i1 %.not25, label %refuse1, label %18, !prof !2

refuse1:                                          ; preds = %17
  call void @sg.report(ptr %ctx, ptr nonnull @text.1, i64 undef, i64 undef, i64 undef, i64 undef)
  br label %exit

18:                                               ; preds = %17
  %19 = getelementptr i8, ptr %X_tensor, i64 16
  %20 = load i32, ptr %19, align 4
  %.not26 = icmp eq i32 %20, 1
  br i1 %.not26, label %22, label %refuse2, !prof !1

refuse2:                                          ; preds = %18
  %21 = sext i32 %20 to i64
  call void @sg.report(ptr %ctx, ptr nonnull @text.2, i64 %21, i64 undef, i64 undef, i64 undef)
  br label %exit

22:                                               ; preds = %18
  %23 = getelementptr i8, ptr %X_tensor, i64 20
  %24 = load i32, ptr %23, align 4
  %.not27 = icmp eq i32 %24, 73730
  br i1 %.not27, label %28, label %refuse3, !prof !1

refuse3:                                          ; preds = %22
  %25 = zext i32 %24 to i64
  %26 = call ptr @sg.type_name(ptr nonnull %type_name, i64 %25)
  %27 = ptrtoint ptr %26 to i64
  call void @sg.report(ptr %ctx, ptr nonnull @text.3, i64 %27, i64 undef, i64 undef, i64 undef)
  br label %exit

28:                                               ; preds = %22
  %29 = getelementptr i8, ptr %X_tensor, i64 8
  %30 = load i32, ptr %29, align 4
  %.not28 = icmp eq i32 %30, 1
  br i1 %.not28, label %32, label %refuse4, !prof !1

refuse4:                                          ; preds = %28
  %31 = sext i32 %30 to i64
  call void @sg.report(ptr %ctx, ptr nonnull @text.4, i64 %31, i64 undef, i64 undef, i64 undef)
  br label %exit

32:                                               ; preds = %28
  %33 = getelementptr i8, ptr %X_tensor, i64 24
  %34 = load ptr, ptr %33, align 8
  %.not29 = icmp eq ptr %34, null
  br i1 %.not29, label %refuse5, label %35, !prof !2

refuse5:                                          ; preds = %32
  call void @sg.report(ptr %ctx, ptr nonnull @text.5, i64 undef, i64 undef, i64 undef, i64 undef)
  br label %exit

35:                                               ; preds = %32
  %.not31 = icmp eq ptr %Y_tensor, null
  br i1 %.not31, label %refuse6, label %36, !prof !2

refuse6:                                          ; preds = %35
  call void @sg.report(ptr %ctx, ptr nonnull @text.6, i64 undef, i64 undef, i64 undef, i64 undef)
  br label %exit

36:                                               ; preds = %35
  %37 = getelementptr i8, ptr %Y_tensor, i64 16
  %38 = load i32, ptr %37, align 4
  %.not32 = icmp eq i32 %38, 1
  br i1 %.not32, label %40, label %refuse7, !prof !1

refuse7:                                          ; preds = %36
  %39 = sext i32 %38 to i64
  call void @sg.report(ptr %ctx, ptr nonnull @text.7, i64 %39, i64 undef, i64 undef, i64 undef)
  br label %exit

40:                                               ; preds = %36
  %41 = getelementptr i8, ptr %Y_tensor, i64 20
  %42 = load i32, ptr %41, align 4
  %.not33 = icmp eq i32 %42, 73730
  br i1 %.not33, label %46, label %refuse8, !prof !1

refuse8:                                          ; preds = %40
  %43 = zext i32 %42 to i64
  %44 = call ptr @sg.type_name(ptr nonnull %type_name9, i64 %43)
  %45 = ptrtoint ptr %44 to i64
  call void @sg.report(ptr %ctx, ptr nonnull @text.8, i64 %45, i64 undef, i64 undef, i64 undef)
  br label %exit

46:                                               ; preds = %40
  %47 = getelementptr i8, ptr %Y_tensor, i64 8
  %48 = load i32, ptr %47, align 4
  %.not34 = icmp eq i32 %48, 1
  br i1 %.not34, label %50, label %refuse10, !prof !1

refuse10:                                         ; preds = %46
  %49 = sext i32 %48 to i64
  call void @sg.report(ptr %ctx, ptr nonnull @text.9, i64 %49, i64 undef, i64 undef, i64 undef)
  br label %exit

50:                                               ; preds = %46
  %51 = getelementptr i8, ptr %Y_tensor, i64 24
  %52 = load ptr, ptr %51, align 8
  %.not35 = icmp eq ptr %52, null
  br i1 %.not35, label %refuse11, label %53, !prof !2

refuse11:                                         ; preds = %50
  call void @sg.report(ptr %ctx, ptr nonnull @text.10, i64 undef, i64 undef, i64 undef, i64 undef)
  br label %exit

53:                                               ; preds = %50
  %X_extent0 = load i64, ptr %34, align 8
  %54 = icmp slt i64 %X_extent0, 0
  br i1 %54, label %refuse12, label %55, !prof !2

refuse12:                                         ; preds = %53
  call void @sg.report(ptr %ctx, ptr nonnull @text.11, i64 %X_extent0, i64 undef, i64 undef, i64 undef)
  br label %exit

55:                                               ; preds = %53
  %Y_extent0 = load i64, ptr %52, align 8
  %.not37 = icmp eq i64 %Y_extent0, %X_extent0
  br i1 %.not37, label %56, label %refuse14, !prof !1

refuse14:                                         ; preds = %55
  call void @sg.report(ptr %ctx, ptr nonnull @text.13, i64 %X_extent0, i64 %Y_extent0, i64 undef, i64 undef)
  br label %exit

56:                                               ; preds = %55
  %57 = icmp ugt i64 %X_extent0, 2305843009213693951
  br i1 %57, label %refuse15, label %58, !prof !2

refuse15:                                         ; preds = %56
  call void @sg.report(ptr %ctx, ptr nonnull @text.14, i64 %X_extent0, i64 undef, i64 undef, i64 undef)
  br label %exit

58:                                               ; preds = %56
  %59 = getelementptr i8, ptr %X_tensor, i64 32
  %60 = load ptr, ptr %59, align 8
  %.not30 = icmp eq ptr %60, null
  %61 = select i1 %.not30, ptr %34, ptr %60
  %62 = load i64, ptr %61, align 8
  %X_stride0 = select i1 %.not30, i64 1, i64 %62
  %63 = icmp ult i64 %X_extent0, 2
  %64 = icmp eq i64 %X_stride0, 1
  %65 = or i1 %63, %64
  br i1 %65, label %66, label %refuse16, !prof !1

refuse16:                                         ; preds = %58
  call void @sg.report(ptr %ctx, ptr nonnull @text.15, i64 1, i64 %X_stride0, i64 undef, i64 undef)
  br label %exit

66:                                               ; preds = %58
  %67 = icmp eq i64 %X_extent0, 0
  %68 = load ptr, ptr %X_tensor, align 8
  %69 = icmp ne ptr %68, null
  %70 = or i1 %67, %69
  br i1 %70, label %71, label %refuse17, !prof !1

refuse17:                                         ; preds = %66
  call void @sg.report(ptr %ctx, ptr nonnull @text.16, i64 undef, i64 undef, i64 undef, i64 undef)
  br label %exit

71:                                               ; preds = %66
  %72 = getelementptr i8, ptr %X_tensor, i64 40
  %73 = load i64, ptr %72, align 8
  %X_byte_offset = select i1 %67, i64 0, i64 %73
  %74 = and i64 %X_byte_offset, 3
  %.not38 = icmp eq i64 %74, 0
  br i1 %.not38, label %75, label %refuse18, !prof !1

refuse18:                                         ; preds = %71
  call void @sg.report(ptr %ctx, ptr nonnull @text.17, i64 %X_byte_offset, i64 undef, i64 undef, i64 undef)
  br label %exit

75:                                               ; preds = %71
  %X = getelementptr i8, ptr %68, i64 %X_byte_offset
  %76 = ptrtoint ptr %X to i64
  %X_address = select i1 %67, i64 0, i64 %76
  %77 = and i64 %X_address, 63
  %.not39 = icmp eq i64 %77, 0
  br i1 %.not39, label %78, label %refuse19, !prof !1

refuse19:                                         ; preds = %75
  call void @sg.report(ptr %ctx, ptr nonnull @text.18, i64 %77, i64 undef, i64 undef, i64 undef)
  br label %exit

78:                                               ; preds = %75
  %79 = getelementptr i8, ptr %Y_tensor, i64 32
  %80 = load ptr, ptr %79, align 8
  %.not36 = icmp eq ptr %80, null
  %81 = select i1 %.not36, ptr %52, ptr %80
  %82 = load i64, ptr %81, align 8
  %Y_stride0 = select i1 %.not36, i64 1, i64 %82
  %83 = icmp eq i64 %Y_stride0, 1
  %84 = or i1 %63, %83
  br i1 %84, label %85, label %refuse20, !prof !1

refuse20:                                         ; preds = %78
  call void @sg.report(ptr %ctx, ptr nonnull @text.19, i64 1, i64 %Y_stride0, i64 undef, i64 undef)
  br label %exit

85:                                               ; preds = %78
  %86 = load ptr, ptr %Y_tensor, align 8
  %87 = icmp ne ptr %86, null
  %88 = or i1 %67, %87
  br i1 %88, label %89, label %refuse21, !prof !1

refuse21:                                         ; preds = %85
  call void @sg.report(ptr %ctx, ptr nonnull @text.20, i64 undef, i64 undef, i64 undef, i64 undef)
  br label %exit

89:                                               ; preds = %85
  %90 = getelementptr i8, ptr %Y_tensor, i64 40
  %91 = load i64, ptr %90, align 8
  %Y_byte_offset = select i1 %67, i64 0, i64 %91
  %92 = and i64 %Y_byte_offset, 3
  %.not40 = icmp eq i64 %92, 0
  br i1 %.not40, label %93, label %refuse22, !prof !1

refuse22:                                         ; preds = %89
  call void @sg.report(ptr %ctx, ptr nonnull @text.21, i64 %Y_byte_offset, i64 undef, i64 undef, i64 undef)
  br label %exit

93:                                               ; preds = %89
  %Y = getelementptr i8, ptr %86, i64 %Y_byte_offset
  %94 = ptrtoint ptr %Y to i64
  %Y_address = select i1 %67, i64 0, i64 %94
  %95 = and i64 %Y_address, 3
  %.not41 = icmp eq i64 %95, 0
  br i1 %.not41, label %96, label %refuse23, !prof !1

refuse23:                                         ; preds = %93
  call void @sg.report(ptr %ctx, ptr nonnull @text.22, i64 %95, i64 undef, i64 undef, i64 undef)
  br label %exit

96:                                               ; preds = %93
  %97 = sub i64 %Y_address, %X_address
  %98 = shl nuw nsw i64 %X_extent0, 2
  %99 = icmp slt i64 %97, %98
  %100 = sub nsw i64 0, %98
  %101 = icmp sgt i64 %97, %100
  %102 = and i1 %99, %101
  %103 = icmp ne i64 %Y_address, %X_address
  %104 = and i1 %102, %103
  br i1 %104, label %refuse24, label %105

refuse24:                                         ; preds = %96
  call void @sg.report(ptr %ctx, ptr nonnull @text.23, i64 undef, i64 undef, i64 undef, i64 undef)
  br label %exit

105:                                              ; preds = %96
  br i1 %67, label %exit, label %106

106:                                              ; preds = %105
  %107 = icmp sgt i64 %X_extent0, 4194303
  br i1 %107, label %108, label %127

108:                                              ; preds = %106
  %109 = add nuw nsw i64 %X_extent0, 8191
  %110 = lshr i64 %109, 13
  br i1 %0, label %.critedge43, label %111

111:                                              ; preds = %108
  %112 = getelementptr i8, ptr %ctx, i64 1024
  %113 = load ptr, ptr %112, align 8
  %114 = icmp eq ptr %113, null
  %brmerge = or i1 %114, %0
  br i1 %brmerge, label %.critedge43, label %.critedge

.critedge:                                        ; preds = %111
  %115 = getelementptr i8, ptr %ctx, i64 1040
  %116 = load i32, ptr %115, align 4
  %117 = icmp sgt i32 %116, 1
  br i1 %117, label %118, label %.critedge43

118:                                              ; preds = %.critedge
  store ptr %ctx, ptr %lanes, align 8
  %119 = getelementptr inbounds i8, ptr %lanes, i64 8
  store float %a, ptr %119, align 4
  %120 = getelementptr inbounds i8, ptr %lanes, i64 16
  store i64 %X_extent0, ptr %120, align 8
  %121 = getelementptr inbounds i8, ptr %lanes, i64 24
  store ptr %X, ptr %121, align 8
  %122 = getelementptr inbounds i8, ptr %lanes, i64 32
  store ptr %Y, ptr %122, align 8
  %123 = getelementptr i8, ptr %ctx, i64 1024
  %124 = load ptr, ptr %123, align 8
  %125 = getelementptr i8, ptr %124, i64 24
  %126 = load ptr, ptr %125, align 8
  call void %126(ptr %ctx, i64 %110, ptr nonnull @scale_Y_streaming.x86-64-v3.task, ptr nonnull %lanes)
  br label %exit

.critedge43:                                      ; preds = %111, %108, %.critedge
  call void @scale_Y_streaming.x86-64-v3(ptr %ctx, i64 0, i64 %110, i64 0, float %a, i64 %X_extent0, ptr %X, ptr %Y)
  br label %exit

127:                                              ; preds = %106
  br i1 %0, label %.critedge45, label %128

128:                                              ; preds = %127
  %129 = getelementptr i8, ptr %ctx, i64 1024
  %130 = load ptr, ptr %129, align 8
  %131 = icmp eq ptr %130, null
  %brmerge46 = or i1 %131, %0
  br i1 %brmerge46, label %.critedge45, label %132

132:                                              ; preds = %128
  %133 = getelementptr i8, ptr %ctx, i64 1040
  %134 = load i32, ptr %133, align 4
  %135 = icmp sgt i32 %134, 1
  br label %.critedge45

.critedge45:                                      ; preds = %128, %127, %132
  %136 = phi i1 [ false, %128 ], [ %135, %132 ], [ false, %127 ]
  %137 = add nuw nsw i64 %X_extent0, 8191
  %138 = lshr i64 %137, 13
  %139 = icmp sgt i64 %X_extent0, 87381
  %140 = and i1 %139, %136
  br i1 %140, label %141, label %150

141:                                              ; preds = %.critedge45
  store ptr %ctx, ptr %lanes, align 8
  %142 = getelementptr inbounds i8, ptr %lanes, i64 8
  store float %a, ptr %142, align 4
  %143 = getelementptr inbounds i8, ptr %lanes, i64 16
  store i64 %X_extent0, ptr %143, align 8
  %144 = getelementptr inbounds i8, ptr %lanes, i64 24
  store ptr %X, ptr %144, align 8
  %145 = getelementptr inbounds i8, ptr %lanes, i64 32
  store ptr %Y, ptr %145, align 8
  %146 = getelementptr i8, ptr %ctx, i64 1024
  %147 = load ptr, ptr %146, align 8
  %148 = getelementptr i8, ptr %147, i64 24
  %149 = load ptr, ptr %148, align 8
  call void %149(ptr %ctx, i64 %138, ptr nonnull @scale_Y.x86-64-v3.task, ptr nonnull %lanes)
  br label %exit

150:                                              ; preds = %.critedge45
  call void @scale_Y.x86-64-v3(ptr %ctx, i64 0, i64 %138, i64 0, float %a, i64 %X_extent0, ptr %X, ptr %Y)
  br label %exit

exit:                                             ; preds = %141, %150, %118, %.critedge43, %105, %refuse24, %refuse23, %refuse22, %refuse21, %refuse20, %refuse19, %refuse18, %refuse17, %refuse16, %refuse15, %refuse14, %refuse12, %refuse11, %refuse10, %refuse8, %refuse7, %refuse6, %refuse5, %refuse4, %refuse3, %refuse2, %refuse1, %refuse
  %status = phi i32 [ 5, %refuse ], [ 2, %refuse1 ], [ 3, %refuse2 ], [ 4, %refuse3 ], [ 5, %refuse4 ], [ 2, %refuse5 ], [ 2, %refuse6 ], [ 3, %refuse7 ], [ 4, %refuse8 ], [ 5, %refuse10 ], [ 2, %refuse11 ], [ 6, %refuse12 ], [ 6, %refuse14 ], [ 13, %refuse15 ], [ 7, %refuse16 ], [ 2, %refuse17 ], [ 8, %refuse18 ], [ 9, %refuse19 ], [ 7, %refuse20 ], [ 2, %refuse21 ], [ 8, %refuse22 ], [ 9, %refuse23 ], [ 10, %refuse24 ], [ 0, %105 ], [ 0, %.critedge43 ], [ 0, %118 ], [ 0, %150 ], [ 0, %141 ]
  ret i32 %status
}

; Function Attrs: nounwind uwtable
define internal void @scale_Y_streaming.x86-64-v3(ptr %ctx, i64 %begin, i64 %end, i64 %worker, float %a, i64 %n, ptr align 64 %X, ptr align 4 %Y) #3 {
entry:
  %0 = icmp slt i64 %begin, %end
  br i1 %0, label %for_io.preheader, label %end_io

for_io.preheader:                                 ; preds = %entry
  %1 = add i64 %n, 31
  %2 = ashr i64 %1, 5
  %3 = ashr i64 %n, 5
  %.splatinsert = insertelement <32 x float> poison, float %a, i64 0
  %.splat = shufflevector <32 x float> %.splatinsert, <32 x float> poison, <32 x i32> zeroinitializer
  br label %for_io

for_io:                                           ; preds = %for_io.preheader, %end_iio7
  %io = phi i64 [ %60, %end_iio7 ], [ %begin, %for_io.preheader ]
  %4 = shl i64 %io, 8
  %5 = sub i64 %2, %4
  %6 = call i64 @llvm.smin.i64(i64 %5, i64 256)
  %7 = sub i64 %3, %4
  %iio_steady = call i64 @llvm.smin.i64(i64 %6, i64 %7)
  %8 = icmp sgt i64 %iio_steady, 0
  br i1 %8, label %for_iio.preheader, label %end_iio

for_iio.preheader:                                ; preds = %for_io
  %9 = shl i64 %io, 13
  br label %for_iio

for_iio:                                          ; preds = %for_iio.preheader, %25
  %iio = phi i64 [ %26, %25 ], [ 0, %for_iio.preheader ]
  %10 = shl i64 %iio, 5
  %11 = add i64 %9, %10
  %12 = getelementptr float, ptr %X, i64 %11
  %13 = load <32 x float>, ptr %12, align 4
  %14 = fmul <32 x float> %.splat, %13
  %15 = getelementptr float, ptr %Y, i64 %11
  %16 = ptrtoint ptr %15 to i64
  %17 = and i64 %16, 28
  %18 = icmp eq i64 %17, 0
  br i1 %18, label %19, label %20

19:                                               ; preds = %for_iio
  store <32 x float> %14, ptr %15, align 32, !nontemporal !3
  br label %25

20:                                               ; preds = %for_iio
  %21 = and i64 %16, 12
  %22 = icmp eq i64 %21, 0
  br i1 %22, label %23, label %24

23:                                               ; preds = %20
  store <32 x float> %14, ptr %15, align 16, !nontemporal !3
  br label %25

24:                                               ; preds = %20
  store <32 x float> %14, ptr %15, align 4
  br label %25

25:                                               ; preds = %23, %24, %19
  %26 = add nuw nsw i64 %iio, 1
  %.not = icmp eq i64 %26, %iio_steady
  br i1 %.not, label %end_iio, label %for_iio

end_iio:                                          ; preds = %25, %for_io
  %27 = icmp slt i64 %7, %6
  br i1 %27, label %for_iio1.preheader, label %end_iio7

for_iio1.preheader:                               ; preds = %end_iio
  %28 = shl i64 %io, 13
  br label %for_iio1

for_iio1:                                         ; preds = %for_iio1.preheader, %58
  %iio2 = phi i64 [ %59, %58 ], [ %iio_steady, %for_iio1.preheader ]
  %29 = shl i64 %iio2, 5
  %30 = add i64 %28, %29
  %31 = add i64 %30, -32
  %32 = call i64 @llvm.smax.i64(i64 %n, i64 %31)
  %33 = add i64 %30, 32
  %34 = call i64 @llvm.smin.i64(i64 %32, i64 %33)
  %35 = sub i64 %34, %30
  %36 = trunc i64 %35 to i32
  %.splatinsert3 = insertelement <32 x i32> poison, i32 %36, i64 0
  %.splat4 = shufflevector <32 x i32> %.splatinsert3, <32 x i32> poison, <32 x i32> zeroinitializer
  %37 = icmp sgt <32 x i32> %.splat4, <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7, i32 8, i32 9, i32 10, i32 11, i32 12, i32 13, i32 14, i32 15, i32 16, i32 17, i32 18, i32 19, i32 20, i32 21, i32 22, i32 23, i32 24, i32 25, i32 26, i32 27, i32 28, i32 29, i32 30, i32 31>
  %38 = getelementptr float, ptr %X, i64 %30
  %39 = call <32 x float> @llvm.masked.load.v32f32.p0(ptr %38, i32 4, <32 x i1> %37, <32 x float> zeroinitializer)
  %40 = fmul <32 x float> %.splat, %39
  %41 = getelementptr float, ptr %Y, i64 %30
  %42 = shufflevector <32 x i1> %37, <32 x i1> poison, <8 x i32> <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7>
  %43 = shufflevector <32 x float> %40, <32 x float> poison, <8 x i32> <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7>
  call void @llvm.masked.store.v8f32.p0(<8 x float> %43, ptr %41, i32 4, <8 x i1> %42)
  %.bc = bitcast <32 x i1> %37 to <4 x i8>
  %.extract = extractelement <4 x i8> %.bc, i64 1
  %.not8 = icmp eq i8 %.extract, 0
  br i1 %.not8, label %48, label %44

44:                                               ; preds = %for_iio1
  %45 = shufflevector <32 x i1> %37, <32 x i1> poison, <8 x i32> <i32 8, i32 9, i32 10, i32 11, i32 12, i32 13, i32 14, i32 15>
  %46 = getelementptr i8, ptr %41, i64 32
  %47 = shufflevector <32 x float> %40, <32 x float> poison, <8 x i32> <i32 8, i32 9, i32 10, i32 11, i32 12, i32 13, i32 14, i32 15>
  call void @llvm.masked.store.v8f32.p0(<8 x float> %47, ptr %46, i32 4, <8 x i1> %45)
  br label %48

48:                                               ; preds = %for_iio1, %44
  %.extract11 = extractelement <4 x i8> %.bc, i64 2
  %.not9 = icmp eq i8 %.extract11, 0
  br i1 %.not9, label %53, label %49

49:                                               ; preds = %48
  %50 = shufflevector <32 x i1> %37, <32 x i1> poison, <8 x i32> <i32 16, i32 17, i32 18, i32 19, i32 20, i32 21, i32 22, i32 23>
  %51 = getelementptr i8, ptr %41, i64 64
  %52 = shufflevector <32 x float> %40, <32 x float> poison, <8 x i32> <i32 16, i32 17, i32 18, i32 19, i32 20, i32 21, i32 22, i32 23>
  call void @llvm.masked.store.v8f32.p0(<8 x float> %52, ptr %51, i32 4, <8 x i1> %50)
  br label %53

53:                                               ; preds = %48, %49
  %.extract14 = extractelement <4 x i8> %.bc, i64 3
  %.not12 = icmp eq i8 %.extract14, 0
  br i1 %.not12, label %58, label %54

54:                                               ; preds = %53
  %55 = shufflevector <32 x i1> %37, <32 x i1> poison, <8 x i32> <i32 24, i32 25, i32 26, i32 27, i32 28, i32 29, i32 30, i32 31>
  %56 = getelementptr i8, ptr %41, i64 96
  %57 = shufflevector <32 x float> %40, <32 x float> poison, <8 x i32> <i32 24, i32 25, i32 26, i32 27, i32 28, i32 29, i32 30, i32 31>
  call void @llvm.masked.store.v8f32.p0(<8 x float> %57, ptr %56, i32 4, <8 x i1> %55)
  br label %58

58:                                               ; preds = %53, %54
  %59 = add nsw i64 %iio2, 1
  %.not15 = icmp eq i64 %59, %6
  br i1 %.not15, label %end_iio7, label %for_iio1

end_iio7:                                         ; preds = %58, %end_iio
  %60 = add nsw i64 %io, 1
  %.not16 = icmp eq i64 %60, %end
  br i1 %.not16, label %end_io, label %for_io

end_io:                                           ; preds = %end_iio7, %entry
  call void @llvm.x86.sse.sfence()
  ret void
}

; Function Attrs: uwtable
define internal void @scale_Y_streaming.x86-64-v3.task(ptr %0, i64 %1, i64 %2, i64 %3) #2 {
  %5 = load ptr, ptr %0, align 8
  %6 = getelementptr inbounds i8, ptr %0, i64 8
  %7 = load float, ptr %6, align 4
  %8 = getelementptr inbounds i8, ptr %0, i64 16
  %9 = load i64, ptr %8, align 8
  %10 = getelementptr inbounds i8, ptr %0, i64 24
  %11 = load ptr, ptr %10, align 8
  %12 = getelementptr inbounds i8, ptr %0, i64 32
  %13 = load ptr, ptr %12, align 8
  call void @scale_Y_streaming.x86-64-v3(ptr %5, i64 %1, i64 %2, i64 %3, float %7, i64 %9, ptr %11, ptr %13)
  ret void
}

; Function Attrs: nounwind uwtable
define internal void @scale_Y.x86-64-v3(ptr %ctx, i64 %begin, i64 %end, i64 %worker, float %a, i64 %n, ptr align 64 %X, ptr align 4 %Y) #3 {
entry:
  %0 = icmp slt i64 %begin, %end
  br i1 %0, label %for_io.preheader, label %end_io

for_io.preheader:                                 ; preds = %entry
  %1 = add i64 %n, 31
  %2 = ashr i64 %1, 5
  %3 = ashr i64 %n, 5
  %.splatinsert = insertelement <32 x float> poison, float %a, i64 0
  %.splat = shufflevector <32 x float> %.splatinsert, <32 x float> poison, <32 x i32> zeroinitializer
  br label %for_io

for_io:                                           ; preds = %for_io.preheader, %end_iio7
  %io = phi i64 [ %50, %end_iio7 ], [ %begin, %for_io.preheader ]
  %4 = shl i64 %io, 8
  %5 = sub i64 %2, %4
  %6 = call i64 @llvm.smin.i64(i64 %5, i64 256)
  %7 = sub i64 %3, %4
  %iio_steady = call i64 @llvm.smin.i64(i64 %6, i64 %7)
  %8 = icmp sgt i64 %iio_steady, 0
  br i1 %8, label %for_iio.preheader, label %end_iio

for_iio.preheader:                                ; preds = %for_io
  %9 = shl i64 %io, 13
  br label %for_iio

for_iio:                                          ; preds = %for_iio.preheader, %for_iio
  %iio = phi i64 [ %16, %for_iio ], [ 0, %for_iio.preheader ]
  %10 = shl i64 %iio, 5
  %11 = add i64 %9, %10
  %12 = getelementptr float, ptr %X, i64 %11
  %13 = load <32 x float>, ptr %12, align 4
  %14 = fmul <32 x float> %.splat, %13
  %15 = getelementptr float, ptr %Y, i64 %11
  store <32 x float> %14, ptr %15, align 4
  %16 = add nuw nsw i64 %iio, 1
  %.not = icmp eq i64 %16, %iio_steady
  br i1 %.not, label %end_iio, label %for_iio

end_iio:                                          ; preds = %for_iio, %for_io
  %17 = icmp slt i64 %7, %6
  br i1 %17, label %for_iio1.preheader, label %end_iio7

for_iio1.preheader:                               ; preds = %end_iio
  %18 = shl i64 %io, 13
  br label %for_iio1

for_iio1:                                         ; preds = %for_iio1.preheader, %48
  %iio2 = phi i64 [ %49, %48 ], [ %iio_steady, %for_iio1.preheader ]
  %19 = shl i64 %iio2, 5
  %20 = add i64 %18, %19
  %21 = add i64 %20, -32
  %22 = call i64 @llvm.smax.i64(i64 %n, i64 %21)
  %23 = add i64 %20, 32
  %24 = call i64 @llvm.smin.i64(i64 %22, i64 %23)
  %25 = sub i64 %24, %20
  %26 = trunc i64 %25 to i32
  %.splatinsert3 = insertelement <32 x i32> poison, i32 %26, i64 0
  %.splat4 = shufflevector <32 x i32> %.splatinsert3, <32 x i32> poison, <32 x i32> zeroinitializer
  %27 = icmp sgt <32 x i32> %.splat4, <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7, i32 8, i32 9, i32 10, i32 11, i32 12, i32 13, i32 14, i32 15, i32 16, i32 17, i32 18, i32 19, i32 20, i32 21, i32 22, i32 23, i32 24, i32 25, i32 26, i32 27, i32 28, i32 29, i32 30, i32 31>
  %28 = getelementptr float, ptr %X, i64 %20
  %29 = call <32 x float> @llvm.masked.load.v32f32.p0(ptr %28, i32 4, <32 x i1> %27, <32 x float> zeroinitializer)
  %30 = fmul <32 x float> %.splat, %29
  %31 = getelementptr float, ptr %Y, i64 %20
  %32 = shufflevector <32 x i1> %27, <32 x i1> poison, <8 x i32> <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7>
  %33 = shufflevector <32 x float> %30, <32 x float> poison, <8 x i32> <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7>
  call void @llvm.masked.store.v8f32.p0(<8 x float> %33, ptr %31, i32 4, <8 x i1> %32)
  %.bc = bitcast <32 x i1> %27 to <4 x i8>
  %.extract = extractelement <4 x i8> %.bc, i64 1
  %.not8 = icmp eq i8 %.extract, 0
  br i1 %.not8, label %38, label %34

34:                                               ; preds = %for_iio1
  %35 = shufflevector <32 x i1> %27, <32 x i1> poison, <8 x i32> <i32 8, i32 9, i32 10, i32 11, i32 12, i32 13, i32 14, i32 15>
  %36 = getelementptr i8, ptr %31, i64 32
  %37 = shufflevector <32 x float> %30, <32 x float> poison, <8 x i32> <i32 8, i32 9, i32 10, i32 11, i32 12, i32 13, i32 14, i32 15>
  call void @llvm.masked.store.v8f32.p0(<8 x float> %37, ptr %36, i32 4, <8 x i1> %35)
  br label %38

38:                                               ; preds = %for_iio1, %34
  %.extract11 = extractelement <4 x i8> %.bc, i64 2
  %.not9 = icmp eq i8 %.extract11, 0
  br i1 %.not9, label %43, label %39

39:                                               ; preds = %38
  %40 = shufflevector <32 x i1> %27, <32 x i1> poison, <8 x i32> <i32 16, i32 17, i32 18, i32 19, i32 20, i32 21, i32 22, i32 23>
  %41 = getelementptr i8, ptr %31, i64 64
  %42 = shufflevector <32 x float> %30, <32 x float> poison, <8 x i32> <i32 16, i32 17, i32 18, i32 19, i32 20, i32 21, i32 22, i32 23>
  call void @llvm.masked.store.v8f32.p0(<8 x float> %42, ptr %41, i32 4, <8 x i1> %40)
  br label %43

43:                                               ; preds = %38, %39
  %.extract14 = extractelement <4 x i8> %.bc, i64 3
  %.not12 = icmp eq i8 %.extract14, 0
  br i1 %.not12, label %48, label %44

44:                                               ; preds = %43
  %45 = shufflevector <32 x i1> %27, <32 x i1> poison, <8 x i32> <i32 24, i32 25, i32 26, i32 27, i32 28, i32 29, i32 30, i32 31>
  %46 = getelementptr i8, ptr %31, i64 96
  %47 = shufflevector <32 x float> %30, <32 x float> poison, <8 x i32> <i32 24, i32 25, i32 26, i32 27, i32 28, i32 29, i32 30, i32 31>
  call void @llvm.masked.store.v8f32.p0(<8 x float> %47, ptr %46, i32 4, <8 x i1> %45)
  br label %48

48:                                               ; preds = %43, %44
  %49 = add nsw i64 %iio2, 1
  %.not15 = icmp eq i64 %49, %6
  br i1 %.not15, label %end_iio7, label %for_iio1

end_iio7:                                         ; preds = %48, %end_iio
  %50 = add nsw i64 %io, 1
  %.not16 = icmp eq i64 %50, %end
  br i1 %.not16, label %end_io, label %for_io

end_io:                                           ; preds = %end_iio7, %entry
  ret void
}

; Function Attrs: uwtable
define internal void @scale_Y.x86-64-v3.task(ptr %0, i64 %1, i64 %2, i64 %3) #2 {
  %5 = load ptr, ptr %0, align 8
  %6 = getelementptr inbounds i8, ptr %0, i64 8
  %7 = load float, ptr %6, align 4
  %8 = getelementptr inbounds i8, ptr %0, i64 16
  %9 = load i64, ptr %8, align 8
  %10 = getelementptr inbounds i8, ptr %0, i64 24
  %11 = load ptr, ptr %10, align 8
  %12 = getelementptr inbounds i8, ptr %0, i64 32
  %13 = load ptr, ptr %12, align 8
  call void @scale_Y.x86-64-v3(ptr %5, i64 %1, i64 %2, i64 %3, float %7, i64 %9, ptr %11, ptr %13)
  ret void
}

; Function Attrs: nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare i64 @llvm.smax.i64(i64, i64) #0

; Function Attrs: nocallback nofree nosync nounwind willreturn memory(argmem: read)
declare <32 x float> @llvm.masked.load.v32f32.p0(ptr nocapture, i32 immarg, <32 x i1>, <32 x float>) #4

; Function Attrs: nocallback nofree nosync nounwind willreturn memory(argmem: write)
declare void @llvm.masked.store.v8f32.p0(<8 x float>, ptr nocapture, i32 immarg, <8 x i1>) #5

; Function Attrs: nounwind
declare void @llvm.x86.sse.sfence() #6

; Function Attrs: uwtable
define internal i32 @scale.packed(ptr %0, ptr %1, i32 %2) #2 {
  %4 = icmp eq ptr %1, null
  %5 = select i1 %4, i32 0, i32 %2
  %6 = icmp eq i32 %5, 3
  br i1 %6, label %7, label %refuse

7:                                                ; preds = %3
  %8 = load i32, ptr %1, align 4
  switch i32 %8, label %refuse1 [
    i32 3, label %10
    i32 1, label %10
  ]

common.ret:                                       ; preds = %refuse3, %20, %refuse2, %refuse1, %refuse
  %common.ret.op = phi i32 [ 1, %refuse ], [ 1, %refuse1 ], [ 1, %refuse2 ], [ %32, %20 ], [ 1, %refuse3 ]
  ret i32 %common.ret.op

refuse:                                           ; preds = %3
  %9 = sext i32 %5 to i64
  call void @sg.report(ptr %0, ptr nonnull @text.31, i64 %9, i64 poison, i64 poison, i64 poison)
  br label %common.ret

10:                                               ; preds = %7, %7
  %11 = getelementptr i8, ptr %1, i64 16
  %12 = load i32, ptr %11, align 4
  %13 = icmp eq i32 %12, 7
  br i1 %13, label %15, label %refuse2

refuse1:                                          ; preds = %7
  %14 = sext i32 %8 to i64
  call void @sg.report(ptr %0, ptr nonnull @text.32, i64 %14, i64 poison, i64 poison, i64 poison)
  br label %common.ret

15:                                               ; preds = %10
  %16 = getelementptr i8, ptr %1, i64 32
  %17 = load i32, ptr %16, align 4
  %18 = icmp eq i32 %17, 7
  br i1 %18, label %20, label %refuse3

refuse2:                                          ; preds = %10
  %19 = sext i32 %12 to i64
  call void @sg.report(ptr %0, ptr nonnull @text.33, i64 %19, i64 poison, i64 poison, i64 poison)
  br label %common.ret

20:                                               ; preds = %15
  %21 = getelementptr i8, ptr %1, i64 8
  %22 = load i64, ptr %21, align 8
  %23 = icmp eq i32 %8, 1
  %24 = bitcast i64 %22 to double
  %25 = fptrunc double %24 to float
  %26 = sitofp i64 %22 to float
  %27 = select i1 %23, float %26, float %25
  %28 = getelementptr i8, ptr %1, i64 24
  %29 = load ptr, ptr %28, align 8
  %30 = getelementptr i8, ptr %1, i64 40
  %31 = load ptr, ptr %30, align 8
  %32 = call i32 @scale(ptr %0, float %27, ptr %29, ptr %31)
  br label %common.ret

refuse3:                                          ; preds = %15
  %33 = sext i32 %17 to i64
  call void @sg.report(ptr %0, ptr nonnull @text.34, i64 %33, i64 poison, i64 poison, i64 poison)
  br label %common.ret
}

; Function Attrs: uwtable
define dso_local ptr @scale_signature() #2 {
  ret ptr @scale.signature
}

; Function Attrs: nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare i32 @llvm.smax.i32(i32, i32) #0

attributes #0 = { nocallback nofree nosync nounwind speculatable willreturn memory(none) }
attributes #1 = { cold noinline nounwind }
attributes #2 = { uwtable "target-cpu"="x86-64-v3" }
attributes #3 = { nounwind uwtable "target-cpu"="x86-64-v3" }
attributes #4 = { nocallback nofree nosync nounwind willreturn memory(argmem: read) }
attributes #5 = { nocallback nofree nosync nounwind willreturn memory(argmem: write) }
attributes #6 = { nounwind }

!llvm.module.flags = !{!0}

!0 = !{i32 8, !"PIC Level", i32 2}
!1 = !{!"branch_weights", i32 1048575, i32 1}
!2 = !{!"branch_weights", i32 1, i32 1048575}
!3 = !{i32 1}
