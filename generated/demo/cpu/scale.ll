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
@text.24 = private unnamed_addr constant [57 x i8] c"scale: the number of arguments must be 3, but it is %lld\00", align 1
@text.25 = private unnamed_addr constant [48 x i8] c"scale: a must be a number, but its kind is %lld\00", align 1
@text.26 = private unnamed_addr constant [48 x i8] c"scale: X must be a tensor, but its kind is %lld\00", align 1
@text.27 = private unnamed_addr constant [48 x i8] c"scale: Y must be a tensor, but its kind is %lld\00", align 1
@text.28 = private unnamed_addr constant [2 x i8] c"a\00", align 1
@text.29 = private unnamed_addr constant [7 x i8] c"a: f32\00", align 1
@text.30 = private unnamed_addr constant [2 x i8] c"X\00", align 1
@text.31 = private unnamed_addr constant [20 x i8] c"X: f32[n] align(64)\00", align 1
@text.32 = private unnamed_addr constant [2 x i8] c"Y\00", align 1
@text.33 = private unnamed_addr constant [14 x i8] c"out Y: f32[n]\00", align 1
@text.34 = private unnamed_addr constant [6 x i8] c"scale\00", align 1
@scale.params = private unnamed_addr constant { { ptr, i32, i32, i32, i32, i32, i32, ptr, ptr, i64, i64, i64, ptr, [32 x i8] }, { ptr, i32, i32, i32, i32, i32, i32, ptr, ptr, i64, i64, i64, ptr, [32 x i8] }, { ptr, i32, i32, i32, i32, i32, i32, ptr, ptr, i64, i64, i64, ptr, [32 x i8] } } { { ptr, i32, i32, i32, i32, i32, i32, ptr, ptr, i64, i64, i64, ptr, [32 x i8] } { ptr @text.28, i32 0, i32 73730, i32 0, i32 0, i32 1, i32 0, ptr null, ptr null, i64 -9223372036854775808, i64 1, i64 1, ptr @text.29, [32 x i8] zeroinitializer }, { ptr, i32, i32, i32, i32, i32, i32, ptr, ptr, i64, i64, i64, ptr, [32 x i8] } { ptr @text.30, i32 1, i32 73730, i32 1, i32 0, i32 1, i32 0, ptr null, ptr null, i64 -9223372036854775808, i64 1, i64 64, ptr @text.31, [32 x i8] zeroinitializer }, { ptr, i32, i32, i32, i32, i32, i32, ptr, ptr, i64, i64, i64, ptr, [32 x i8] } { ptr @text.32, i32 2, i32 73730, i32 1, i32 0, i32 1, i32 0, ptr null, ptr null, i64 -9223372036854775808, i64 1, i64 4, ptr @text.33, [32 x i8] zeroinitializer } }
@scale.signature = private unnamed_addr constant { i32, i32, ptr, i32, i32, ptr, ptr, [32 x i8] } { i32 1, i32 1, ptr @text.34, i32 0, i32 3, ptr @scale.params, ptr @scale.packed, [32 x i8] zeroinitializer }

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
  %.not26 = icmp eq ptr %X_tensor, null
  br i1 %.not26, label %refuse1, label %18, !prof !2

refuse1:                                          ; preds = %17
  call void @sg.report(ptr %ctx, ptr nonnull @text.1, i64 undef, i64 undef, i64 undef, i64 undef)
  br label %exit

18:                                               ; preds = %17
  %19 = getelementptr i8, ptr %X_tensor, i64 16
  %20 = load i32, ptr %19, align 4
  %.not27 = icmp eq i32 %20, 1
  br i1 %.not27, label %22, label %refuse2, !prof !1

refuse2:                                          ; preds = %18
  %21 = sext i32 %20 to i64
  call void @sg.report(ptr %ctx, ptr nonnull @text.2, i64 %21, i64 undef, i64 undef, i64 undef)
  br label %exit

22:                                               ; preds = %18
  %23 = getelementptr i8, ptr %X_tensor, i64 20
  %24 = load i32, ptr %23, align 4
  %.not28 = icmp eq i32 %24, 73730
  br i1 %.not28, label %28, label %refuse3, !prof !1

refuse3:                                          ; preds = %22
  %25 = zext i32 %24 to i64
  %26 = call ptr @sg.type_name(ptr nonnull %type_name, i64 %25)
  %27 = ptrtoint ptr %26 to i64
  call void @sg.report(ptr %ctx, ptr nonnull @text.3, i64 %27, i64 undef, i64 undef, i64 undef)
  br label %exit

28:                                               ; preds = %22
  %29 = getelementptr i8, ptr %X_tensor, i64 8
  %30 = load i32, ptr %29, align 4
  %.not29 = icmp eq i32 %30, 1
  br i1 %.not29, label %32, label %refuse4, !prof !1

refuse4:                                          ; preds = %28
  %31 = sext i32 %30 to i64
  call void @sg.report(ptr %ctx, ptr nonnull @text.4, i64 %31, i64 undef, i64 undef, i64 undef)
  br label %exit

32:                                               ; preds = %28
  %33 = getelementptr i8, ptr %X_tensor, i64 24
  %34 = load ptr, ptr %33, align 8
  %.not30 = icmp eq ptr %34, null
  br i1 %.not30, label %refuse5, label %35, !prof !2

refuse5:                                          ; preds = %32
  call void @sg.report(ptr %ctx, ptr nonnull @text.5, i64 undef, i64 undef, i64 undef, i64 undef)
  br label %exit

35:                                               ; preds = %32
  %.not32 = icmp eq ptr %Y_tensor, null
  br i1 %.not32, label %refuse6, label %36, !prof !2

refuse6:                                          ; preds = %35
  call void @sg.report(ptr %ctx, ptr nonnull @text.6, i64 undef, i64 undef, i64 undef, i64 undef)
  br label %exit

36:                                               ; preds = %35
  %37 = getelementptr i8, ptr %Y_tensor, i64 16
  %38 = load i32, ptr %37, align 4
  %.not33 = icmp eq i32 %38, 1
  br i1 %.not33, label %40, label %refuse7, !prof !1

refuse7:                                          ; preds = %36
  %39 = sext i32 %38 to i64
  call void @sg.report(ptr %ctx, ptr nonnull @text.7, i64 %39, i64 undef, i64 undef, i64 undef)
  br label %exit

40:                                               ; preds = %36
  %41 = getelementptr i8, ptr %Y_tensor, i64 20
  %42 = load i32, ptr %41, align 4
  %.not34 = icmp eq i32 %42, 73730
  br i1 %.not34, label %46, label %refuse8, !prof !1

refuse8:                                          ; preds = %40
  %43 = zext i32 %42 to i64
  %44 = call ptr @sg.type_name(ptr nonnull %type_name9, i64 %43)
  %45 = ptrtoint ptr %44 to i64
  call void @sg.report(ptr %ctx, ptr nonnull @text.8, i64 %45, i64 undef, i64 undef, i64 undef)
  br label %exit

46:                                               ; preds = %40
  %47 = getelementptr i8, ptr %Y_tensor, i64 8
  %48 = load i32, ptr %47, align 4
  %.not35 = icmp eq i32 %48, 1
  br i1 %.not35, label %50, label %refuse10, !prof !1

refuse10:                                         ; preds = %46
  %49 = sext i32 %48 to i64
  call void @sg.report(ptr %ctx, ptr nonnull @text.9, i64 %49, i64 undef, i64 undef, i64 undef)
  br label %exit

50:                                               ; preds = %46
  %51 = getelementptr i8, ptr %Y_tensor, i64 24
  %52 = load ptr, ptr %51, align 8
  %.not36 = icmp eq ptr %52, null
  br i1 %.not36, label %refuse11, label %53, !prof !2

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
  %.not38 = icmp eq i64 %Y_extent0, %X_extent0
  br i1 %.not38, label %56, label %refuse14, !prof !1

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
  %.not31 = icmp eq ptr %60, null
  %61 = select i1 %.not31, ptr %34, ptr %60
  %62 = load i64, ptr %61, align 8
  %X_stride0 = select i1 %.not31, i64 1, i64 %62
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
  %.not39 = icmp eq i64 %74, 0
  br i1 %.not39, label %75, label %refuse18, !prof !1

refuse18:                                         ; preds = %71
  call void @sg.report(ptr %ctx, ptr nonnull @text.17, i64 %X_byte_offset, i64 undef, i64 undef, i64 undef)
  br label %exit

75:                                               ; preds = %71
  %X = getelementptr i8, ptr %68, i64 %X_byte_offset
  %76 = ptrtoint ptr %X to i64
  %X_address = select i1 %67, i64 0, i64 %76
  %77 = and i64 %X_address, 63
  %.not40 = icmp eq i64 %77, 0
  br i1 %.not40, label %78, label %refuse19, !prof !1

refuse19:                                         ; preds = %75
  call void @sg.report(ptr %ctx, ptr nonnull @text.18, i64 %77, i64 undef, i64 undef, i64 undef)
  br label %exit

78:                                               ; preds = %75
  %79 = getelementptr i8, ptr %Y_tensor, i64 32
  %80 = load ptr, ptr %79, align 8
  %.not37 = icmp eq ptr %80, null
  %81 = select i1 %.not37, ptr %52, ptr %80
  %82 = load i64, ptr %81, align 8
  %Y_stride0 = select i1 %.not37, i64 1, i64 %82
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
  %.not41 = icmp eq i64 %92, 0
  br i1 %.not41, label %93, label %refuse22, !prof !1

refuse22:                                         ; preds = %89
  call void @sg.report(ptr %ctx, ptr nonnull @text.21, i64 %Y_byte_offset, i64 undef, i64 undef, i64 undef)
  br label %exit

93:                                               ; preds = %89
  %Y = getelementptr i8, ptr %86, i64 %Y_byte_offset
  %94 = ptrtoint ptr %Y to i64
  %Y_address = select i1 %67, i64 0, i64 %94
  %95 = and i64 %Y_address, 3
  %.not42 = icmp eq i64 %95, 0
  br i1 %.not42, label %96, label %refuse23, !prof !1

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
  %or.cond = and i1 %102, %103
  br i1 %or.cond, label %refuse24, label %104

refuse24:                                         ; preds = %96
  call void @sg.report(ptr %ctx, ptr nonnull @text.23, i64 undef, i64 undef, i64 undef, i64 undef)
  br label %exit

104:                                              ; preds = %96
  br i1 %67, label %exit, label %105

105:                                              ; preds = %104
  %106 = icmp sgt i64 %X_extent0, 3145727
  br i1 %106, label %107, label %126

107:                                              ; preds = %105
  %108 = add nuw nsw i64 %X_extent0, 8191
  %109 = lshr i64 %108, 13
  br i1 %0, label %.critedge46, label %110

110:                                              ; preds = %107
  %111 = getelementptr i8, ptr %ctx, i64 1024
  %112 = load ptr, ptr %111, align 8
  %113 = icmp eq ptr %112, null
  %brmerge = or i1 %113, %0
  br i1 %brmerge, label %.critedge46, label %.critedge45

.critedge45:                                      ; preds = %110
  %114 = getelementptr i8, ptr %ctx, i64 1040
  %115 = load i32, ptr %114, align 4
  %116 = icmp sgt i32 %115, 1
  br i1 %116, label %117, label %.critedge46

117:                                              ; preds = %.critedge45
  store ptr %ctx, ptr %lanes, align 8
  %118 = getelementptr inbounds i8, ptr %lanes, i64 8
  store float %a, ptr %118, align 4
  %119 = getelementptr inbounds i8, ptr %lanes, i64 16
  store i64 %X_extent0, ptr %119, align 8
  %120 = getelementptr inbounds i8, ptr %lanes, i64 24
  store ptr %X, ptr %120, align 8
  %121 = getelementptr inbounds i8, ptr %lanes, i64 32
  store ptr %Y, ptr %121, align 8
  %122 = getelementptr i8, ptr %ctx, i64 1024
  %123 = load ptr, ptr %122, align 8
  %124 = getelementptr i8, ptr %123, i64 24
  %125 = load ptr, ptr %124, align 8
  call void %125(ptr %ctx, i64 %109, ptr nonnull @scale_Y_streaming.x86-64-v3.task, ptr nonnull %lanes)
  br label %exit

.critedge46:                                      ; preds = %110, %107, %.critedge45
  call void @scale_Y_streaming.x86-64-v3(ptr %ctx, i64 0, i64 %109, i64 0, float %a, i64 %X_extent0, ptr %X, ptr %Y)
  br label %exit

126:                                              ; preds = %105
  %127 = add nuw nsw i64 %X_extent0, 8191
  %128 = lshr i64 %127, 13
  %129 = icmp sgt i64 %X_extent0, 87381
  %.not49 = xor i1 %129, true
  %brmerge50 = or i1 %.not49, %0
  br i1 %brmerge50, label %.critedge, label %130

130:                                              ; preds = %126
  %131 = getelementptr i8, ptr %ctx, i64 1024
  %132 = load ptr, ptr %131, align 8
  %133 = icmp eq ptr %132, null
  %brmerge51 = or i1 %133, %0
  br i1 %brmerge51, label %.critedge, label %.critedge48

.critedge48:                                      ; preds = %130
  %134 = getelementptr i8, ptr %ctx, i64 1040
  %135 = load i32, ptr %134, align 4
  %136 = icmp sgt i32 %135, 1
  br i1 %136, label %137, label %.critedge

137:                                              ; preds = %.critedge48
  store ptr %ctx, ptr %lanes, align 8
  %138 = getelementptr inbounds i8, ptr %lanes, i64 8
  store float %a, ptr %138, align 4
  %139 = getelementptr inbounds i8, ptr %lanes, i64 16
  store i64 %X_extent0, ptr %139, align 8
  %140 = getelementptr inbounds i8, ptr %lanes, i64 24
  store ptr %X, ptr %140, align 8
  %141 = getelementptr inbounds i8, ptr %lanes, i64 32
  store ptr %Y, ptr %141, align 8
  %142 = getelementptr i8, ptr %ctx, i64 1024
  %143 = load ptr, ptr %142, align 8
  %144 = getelementptr i8, ptr %143, i64 24
  %145 = load ptr, ptr %144, align 8
  call void %145(ptr %ctx, i64 %128, ptr nonnull @scale_Y.x86-64-v3.task, ptr nonnull %lanes)
  br label %exit

.critedge:                                        ; preds = %130, %126, %.critedge48
  call void @scale_Y.x86-64-v3(ptr %ctx, i64 0, i64 %128, i64 0, float %a, i64 %X_extent0, ptr %X, ptr %Y)
  br label %exit

exit:                                             ; preds = %137, %.critedge, %117, %.critedge46, %104, %refuse24, %refuse23, %refuse22, %refuse21, %refuse20, %refuse19, %refuse18, %refuse17, %refuse16, %refuse15, %refuse14, %refuse12, %refuse11, %refuse10, %refuse8, %refuse7, %refuse6, %refuse5, %refuse4, %refuse3, %refuse2, %refuse1, %refuse
  %status = phi i32 [ 5, %refuse ], [ 2, %refuse1 ], [ 3, %refuse2 ], [ 4, %refuse3 ], [ 5, %refuse4 ], [ 2, %refuse5 ], [ 2, %refuse6 ], [ 3, %refuse7 ], [ 4, %refuse8 ], [ 5, %refuse10 ], [ 2, %refuse11 ], [ 6, %refuse12 ], [ 6, %refuse14 ], [ 13, %refuse15 ], [ 7, %refuse16 ], [ 2, %refuse17 ], [ 8, %refuse18 ], [ 9, %refuse19 ], [ 7, %refuse20 ], [ 2, %refuse21 ], [ 8, %refuse22 ], [ 9, %refuse23 ], [ 10, %refuse24 ], [ 0, %104 ], [ 0, %.critedge46 ], [ 0, %117 ], [ 0, %.critedge ], [ 0, %137 ]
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
  %4 = add i64 %n, 7
  %5 = ashr i64 %4, 3
  %.splatinsert5 = insertelement <8 x float> poison, float %a, i64 0
  %.splat6 = shufflevector <8 x float> %.splatinsert5, <8 x float> poison, <8 x i32> zeroinitializer
  br label %for_io

for_io:                                           ; preds = %for_io.preheader, %end_iio7
  %io = phi i64 [ %61, %end_iio7 ], [ %begin, %for_io.preheader ]
  %6 = shl i64 %io, 8
  %7 = sub i64 %2, %6
  %8 = call i64 @llvm.smin.i64(i64 %7, i64 256)
  %9 = sub i64 %3, %6
  %iio_steady = call i64 @llvm.smin.i64(i64 %8, i64 %9)
  %10 = icmp sgt i64 %iio_steady, 0
  br i1 %10, label %for_iio.preheader, label %end_iio

for_iio.preheader:                                ; preds = %for_io
  %11 = shl i64 %io, 13
  br label %for_iio

for_iio:                                          ; preds = %for_iio.preheader, %34
  %iio = phi i64 [ %35, %34 ], [ 0, %for_iio.preheader ]
  %12 = shl i64 %iio, 5
  %13 = add i64 %11, %12
  %14 = getelementptr float, ptr %X, i64 %13
  %15 = load <32 x float>, ptr %14, align 4
  %16 = fmul <32 x float> %.splat, %15
  %17 = getelementptr float, ptr %Y, i64 %13
  %18 = ptrtoint ptr %17 to i64
  %19 = and i64 %18, 28
  %20 = icmp eq i64 %19, 0
  br i1 %20, label %21, label %22

21:                                               ; preds = %for_iio
  store <32 x float> %16, ptr %17, align 32, !nontemporal !3
  br label %34

22:                                               ; preds = %for_iio
  %23 = and i64 %18, 12
  %24 = icmp eq i64 %23, 0
  br i1 %24, label %25, label %26

25:                                               ; preds = %22
  store <32 x float> %16, ptr %17, align 16, !nontemporal !3
  br label %34

26:                                               ; preds = %22
  %27 = shufflevector <32 x float> %16, <32 x float> poison, <8 x i32> <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7>
  store volatile <8 x float> %27, ptr %17, align 4
  %28 = getelementptr i8, ptr %17, i64 32
  %29 = shufflevector <32 x float> %16, <32 x float> poison, <8 x i32> <i32 8, i32 9, i32 10, i32 11, i32 12, i32 13, i32 14, i32 15>
  store volatile <8 x float> %29, ptr %28, align 4
  %30 = getelementptr i8, ptr %17, i64 64
  %31 = shufflevector <32 x float> %16, <32 x float> poison, <8 x i32> <i32 16, i32 17, i32 18, i32 19, i32 20, i32 21, i32 22, i32 23>
  store volatile <8 x float> %31, ptr %30, align 4
  %32 = getelementptr i8, ptr %17, i64 96
  %33 = shufflevector <32 x float> %16, <32 x float> poison, <8 x i32> <i32 24, i32 25, i32 26, i32 27, i32 28, i32 29, i32 30, i32 31>
  store volatile <8 x float> %33, ptr %32, align 4
  br label %34

34:                                               ; preds = %25, %26, %21
  %35 = add nuw nsw i64 %iio, 1
  %.not = icmp eq i64 %35, %iio_steady
  br i1 %.not, label %end_iio, label %for_iio, !llvm.loop !4

end_iio:                                          ; preds = %34, %for_io
  %36 = icmp slt i64 %9, %8
  br i1 %36, label %for_iio1.preheader, label %end_iio7

for_iio1.preheader:                               ; preds = %end_iio
  %37 = shl i64 %io, 10
  %38 = shl i64 %io, 13
  br label %for_iio1

for_iio1:                                         ; preds = %for_iio1.preheader, %end_iii_part
  %iio2 = phi i64 [ %60, %end_iii_part ], [ %iio_steady, %for_iio1.preheader ]
  %39 = shl i64 %iio2, 2
  %40 = add i64 %37, %39
  %41 = sub i64 %5, %40
  %42 = icmp sgt i64 %41, 0
  br i1 %42, label %for_iii_part.preheader, label %end_iii_part

for_iii_part.preheader:                           ; preds = %for_iio1
  %43 = call i64 @llvm.smin.i64(i64 %41, i64 4)
  %44 = shl i64 %iio2, 5
  %45 = add i64 %38, %44
  br label %for_iii_part

for_iii_part:                                     ; preds = %for_iii_part.preheader, %for_iii_part
  %iii_part = phi i64 [ %59, %for_iii_part ], [ 0, %for_iii_part.preheader ]
  %46 = shl i64 %iii_part, 3
  %47 = add i64 %45, %46
  %48 = add i64 %47, -8
  %49 = call i64 @llvm.smax.i64(i64 %n, i64 %48)
  %50 = add i64 %47, 8
  %51 = call i64 @llvm.smin.i64(i64 %49, i64 %50)
  %52 = sub i64 %51, %47
  %53 = trunc i64 %52 to i32
  %.splatinsert3 = insertelement <8 x i32> poison, i32 %53, i64 0
  %.splat4 = shufflevector <8 x i32> %.splatinsert3, <8 x i32> poison, <8 x i32> zeroinitializer
  %54 = icmp sgt <8 x i32> %.splat4, <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7>
  %55 = getelementptr float, ptr %X, i64 %47
  %56 = call <8 x float> @llvm.masked.load.v8f32.p0(ptr %55, i32 4, <8 x i1> %54, <8 x float> zeroinitializer)
  %57 = fmul <8 x float> %.splat6, %56
  %58 = getelementptr float, ptr %Y, i64 %47
  call void @llvm.masked.store.v8f32.p0(<8 x float> %57, ptr %58, i32 4, <8 x i1> %54)
  %59 = add nuw nsw i64 %iii_part, 1
  %.not8 = icmp eq i64 %59, %43
  br i1 %.not8, label %end_iii_part, label %for_iii_part

end_iii_part:                                     ; preds = %for_iii_part, %for_iio1
  %60 = add nsw i64 %iio2, 1
  %.not9 = icmp eq i64 %60, %8
  br i1 %.not9, label %end_iio7, label %for_iio1

end_iio7:                                         ; preds = %end_iii_part, %end_iio
  %61 = add nsw i64 %io, 1
  %.not10 = icmp eq i64 %61, %end
  br i1 %.not10, label %end_io, label %for_io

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
  %4 = add i64 %n, 7
  %5 = ashr i64 %4, 3
  %.splatinsert5 = insertelement <8 x float> poison, float %a, i64 0
  %.splat6 = shufflevector <8 x float> %.splatinsert5, <8 x float> poison, <8 x i32> zeroinitializer
  br label %for_io

for_io:                                           ; preds = %for_io.preheader, %end_iio7
  %io = phi i64 [ %51, %end_iio7 ], [ %begin, %for_io.preheader ]
  %6 = shl i64 %io, 8
  %7 = sub i64 %2, %6
  %8 = call i64 @llvm.smin.i64(i64 %7, i64 256)
  %9 = sub i64 %3, %6
  %iio_steady = call i64 @llvm.smin.i64(i64 %8, i64 %9)
  %10 = icmp sgt i64 %iio_steady, 0
  br i1 %10, label %for_iio.preheader, label %end_iio

for_iio.preheader:                                ; preds = %for_io
  %11 = shl i64 %io, 13
  br label %for_iio

for_iio:                                          ; preds = %for_iio.preheader, %for_iio
  %iio = phi i64 [ %25, %for_iio ], [ 0, %for_iio.preheader ]
  %12 = shl i64 %iio, 5
  %13 = add i64 %11, %12
  %14 = getelementptr float, ptr %X, i64 %13
  %15 = load <32 x float>, ptr %14, align 4
  %16 = fmul <32 x float> %.splat, %15
  %17 = getelementptr float, ptr %Y, i64 %13
  %18 = shufflevector <32 x float> %16, <32 x float> poison, <8 x i32> <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7>
  store volatile <8 x float> %18, ptr %17, align 4
  %19 = getelementptr i8, ptr %17, i64 32
  %20 = shufflevector <32 x float> %16, <32 x float> poison, <8 x i32> <i32 8, i32 9, i32 10, i32 11, i32 12, i32 13, i32 14, i32 15>
  store volatile <8 x float> %20, ptr %19, align 4
  %21 = getelementptr i8, ptr %17, i64 64
  %22 = shufflevector <32 x float> %16, <32 x float> poison, <8 x i32> <i32 16, i32 17, i32 18, i32 19, i32 20, i32 21, i32 22, i32 23>
  store volatile <8 x float> %22, ptr %21, align 4
  %23 = getelementptr i8, ptr %17, i64 96
  %24 = shufflevector <32 x float> %16, <32 x float> poison, <8 x i32> <i32 24, i32 25, i32 26, i32 27, i32 28, i32 29, i32 30, i32 31>
  store volatile <8 x float> %24, ptr %23, align 4
  %25 = add nuw nsw i64 %iio, 1
  %.not = icmp eq i64 %25, %iio_steady
  br i1 %.not, label %end_iio, label %for_iio, !llvm.loop !6

end_iio:                                          ; preds = %for_iio, %for_io
  %26 = icmp slt i64 %9, %8
  br i1 %26, label %for_iio1.preheader, label %end_iio7

for_iio1.preheader:                               ; preds = %end_iio
  %27 = shl i64 %io, 10
  %28 = shl i64 %io, 13
  br label %for_iio1

for_iio1:                                         ; preds = %for_iio1.preheader, %end_iii_part
  %iio2 = phi i64 [ %50, %end_iii_part ], [ %iio_steady, %for_iio1.preheader ]
  %29 = shl i64 %iio2, 2
  %30 = add i64 %27, %29
  %31 = sub i64 %5, %30
  %32 = icmp sgt i64 %31, 0
  br i1 %32, label %for_iii_part.preheader, label %end_iii_part

for_iii_part.preheader:                           ; preds = %for_iio1
  %33 = call i64 @llvm.smin.i64(i64 %31, i64 4)
  %34 = shl i64 %iio2, 5
  %35 = add i64 %28, %34
  br label %for_iii_part

for_iii_part:                                     ; preds = %for_iii_part.preheader, %for_iii_part
  %iii_part = phi i64 [ %49, %for_iii_part ], [ 0, %for_iii_part.preheader ]
  %36 = shl i64 %iii_part, 3
  %37 = add i64 %35, %36
  %38 = add i64 %37, -8
  %39 = call i64 @llvm.smax.i64(i64 %n, i64 %38)
  %40 = add i64 %37, 8
  %41 = call i64 @llvm.smin.i64(i64 %39, i64 %40)
  %42 = sub i64 %41, %37
  %43 = trunc i64 %42 to i32
  %.splatinsert3 = insertelement <8 x i32> poison, i32 %43, i64 0
  %.splat4 = shufflevector <8 x i32> %.splatinsert3, <8 x i32> poison, <8 x i32> zeroinitializer
  %44 = icmp sgt <8 x i32> %.splat4, <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7>
  %45 = getelementptr float, ptr %X, i64 %37
  %46 = call <8 x float> @llvm.masked.load.v8f32.p0(ptr %45, i32 4, <8 x i1> %44, <8 x float> zeroinitializer)
  %47 = fmul <8 x float> %.splat6, %46
  %48 = getelementptr float, ptr %Y, i64 %37
  call void @llvm.masked.store.v8f32.p0(<8 x float> %47, ptr %48, i32 4, <8 x i1> %44)
  %49 = add nuw nsw i64 %iii_part, 1
  %.not8 = icmp eq i64 %49, %33
  br i1 %.not8, label %end_iii_part, label %for_iii_part

end_iii_part:                                     ; preds = %for_iii_part, %for_iio1
  %50 = add nsw i64 %iio2, 1
  %.not9 = icmp eq i64 %50, %8
  br i1 %.not9, label %end_iio7, label %for_iio1

end_iio7:                                         ; preds = %end_iii_part, %end_iio
  %51 = add nsw i64 %io, 1
  %.not10 = icmp eq i64 %51, %end
  br i1 %.not10, label %end_io, label %for_io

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
declare <8 x float> @llvm.masked.load.v8f32.p0(ptr nocapture, i32 immarg, <8 x i1>, <8 x float>) #4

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
  call void @sg.report(ptr %0, ptr nonnull @text.24, i64 %9, i64 poison, i64 poison, i64 poison)
  br label %common.ret

10:                                               ; preds = %7, %7
  %11 = getelementptr i8, ptr %1, i64 16
  %12 = load i32, ptr %11, align 4
  %13 = icmp eq i32 %12, 7
  br i1 %13, label %15, label %refuse2

refuse1:                                          ; preds = %7
  %14 = sext i32 %8 to i64
  call void @sg.report(ptr %0, ptr nonnull @text.25, i64 %14, i64 poison, i64 poison, i64 poison)
  br label %common.ret

15:                                               ; preds = %10
  %16 = getelementptr i8, ptr %1, i64 32
  %17 = load i32, ptr %16, align 4
  %18 = icmp eq i32 %17, 7
  br i1 %18, label %20, label %refuse3

refuse2:                                          ; preds = %10
  %19 = sext i32 %12 to i64
  call void @sg.report(ptr %0, ptr nonnull @text.26, i64 %19, i64 poison, i64 poison, i64 poison)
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
  call void @sg.report(ptr %0, ptr nonnull @text.27, i64 %33, i64 poison, i64 poison, i64 poison)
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
!4 = distinct !{!4, !5}
!5 = !{!"llvm.loop.align", i32 64}
!6 = distinct !{!6, !5}
