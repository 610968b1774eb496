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

; Function Attrs: optsize uwtable
define dso_local i32 @scale(ptr %ctx, float %a, ptr %X_tensor, ptr %Y_tensor) #2 {
entry:
  %lanes = alloca { ptr, float, i64, ptr, ptr }, align 8
  %type_name9 = alloca [64 x i8], align 1
  %type_name = alloca [64 x i8], align 1
  %0 = icmp eq ptr %ctx, null
  br i1 %0, label %10, label %1

1:                                                ; preds = %entry
  %2 = getelementptr i8, ptr %ctx, i64 1024
  %3 = load ptr, ptr %2, align 8
  %4 = icmp eq ptr %3, null
  br i1 %4, label %10, label %5

5:                                                ; preds = %1
  %6 = getelementptr i8, ptr %ctx, i64 1040
  %7 = load i32, ptr %6, align 4
  %8 = call i32 @llvm.smax.i32(i32 %7, i32 1)
  %9 = zext nneg i32 %8 to i64
  br label %10

10:                                               ; preds = %5, %1, %entry
  %11 = phi i64 [ 1, %entry ], [ %9, %5 ], [ 1, %1 ]
  br i1 %0, label %21, label %12

12:                                               ; preds = %10
  %13 = getelementptr i8, ptr %ctx, i64 1024
  %14 = load ptr, ptr %13, align 8
  %15 = icmp eq ptr %14, null
  br i1 %15, label %21, label %16

16:                                               ; preds = %12
  %17 = getelementptr i8, ptr %ctx, i64 1032
  %18 = load i32, ptr %17, align 4
  %19 = call i32 @llvm.smax.i32(i32 %18, i32 1)
  %20 = zext nneg i32 %19 to i64
  br label %21

21:                                               ; preds = %16, %12, %10
  %22 = phi i64 [ 1, %10 ], [ %20, %16 ], [ 1, %12 ]
  %.not = icmp eq i64 %22, 1
  br i1 %.not, label %23, label %refuse, !prof !1

refuse:                                           ; preds = %21
  call void @sg.report(ptr %ctx, ptr nonnull @text, i64 %22, i64 undef, i64 undef, i64 undef)
  br label %exit

23:                                               ; preds = %21
  %.not26 = icmp eq ptr %X_tensor, null
  br i1 %.not26, label %refuse1, label %24, !prof !2

refuse1:                                          ; preds = %23
  call void @sg.report(ptr %ctx, ptr nonnull @text.1, i64 undef, i64 undef, i64 undef, i64 undef)
  br label %exit

24:                                               ; preds = %23
  %25 = getelementptr i8, ptr %X_tensor, i64 16
  %26 = load i32, ptr %25, align 4
  %.not27 = icmp eq i32 %26, 1
  br i1 %.not27, label %28, label %refuse2, !prof !1

refuse2:                                          ; preds = %24
  %27 = sext i32 %26 to i64
  call void @sg.report(ptr %ctx, ptr nonnull @text.2, i64 %27, i64 undef, i64 undef, i64 undef)
  br label %exit

28:                                               ; preds = %24
  %29 = getelementptr i8, ptr %X_tensor, i64 20
  %30 = load i32, ptr %29, align 4
  %.not28 = icmp eq i32 %30, 73730
  br i1 %.not28, label %34, label %refuse3, !prof !1

refuse3:                                          ; preds = %28
  %31 = zext i32 %30 to i64
  %32 = call ptr @sg.type_name(ptr nonnull %type_name, i64 %31)
  %33 = ptrtoint ptr %32 to i64
  call void @sg.report(ptr %ctx, ptr nonnull @text.3, i64 %33, i64 undef, i64 undef, i64 undef)
  br label %exit

34:                                               ; preds = %28
  %35 = getelementptr i8, ptr %X_tensor, i64 8
  %36 = load i32, ptr %35, align 4
  %.not29 = icmp eq i32 %36, 1
  br i1 %.not29, label %38, label %refuse4, !prof !1

refuse4:                                          ; preds = %34
  %37 = sext i32 %36 to i64
  call void @sg.report(ptr %ctx, ptr nonnull @text.4, i64 %37, i64 undef, i64 undef, i64 undef)
  br label %exit

38:                                               ; preds = %34
  %39 = getelementptr i8, ptr %X_tensor, i64 24
  %40 = load ptr, ptr %39, align 8
  %.not30 = icmp eq ptr %40, null
  br i1 %.not30, label %refuse5, label %41, !prof !2

refuse5:                                          ; preds = %38
  call void @sg.report(ptr %ctx, ptr nonnull @text.5, i64 undef, i64 undef, i64 undef, i64 undef)
  br label %exit

41:                                               ; preds = %38
  %.not32 = icmp eq ptr %Y_tensor, null
  br i1 %.not32, label %refuse6, label %42, !prof !2

refuse6:                                          ; preds = %41
  call void @sg.report(ptr %ctx, ptr nonnull @text.6, i64 undef, i64 undef, i64 undef, i64 undef)
  br label %exit

42:                                               ; preds = %41
  %43 = getelementptr i8, ptr %Y_tensor, i64 16
  %44 = load i32, ptr %43, align 4
  %.not33 = icmp eq i32 %44, 1
  br i1 %.not33, label %46, label %refuse7, !prof !1

refuse7:                                          ; preds = %42
  %45 = sext i32 %44 to i64
  call void @sg.report(ptr %ctx, ptr nonnull @text.7, i64 %45, i64 undef, i64 undef, i64 undef)
  br label %exit

46:                                               ; preds = %42
  %47 = getelementptr i8, ptr %Y_tensor, i64 20
  %48 = load i32, ptr %47, align 4
  %.not34 = icmp eq i32 %48, 73730
  br i1 %.not34, label %52, label %refuse8, !prof !1

refuse8:                                          ; preds = %46
  %49 = zext i32 %48 to i64
  %50 = call ptr @sg.type_name(ptr nonnull %type_name9, i64 %49)
  %51 = ptrtoint ptr %50 to i64
  call void @sg.report(ptr %ctx, ptr nonnull @text.8, i64 %51, i64 undef, i64 undef, i64 undef)
  br label %exit

52:                                               ; preds = %46
  %53 = getelementptr i8, ptr %Y_tensor, i64 8
  %54 = load i32, ptr %53, align 4
  %.not35 = icmp eq i32 %54, 1
  br i1 %.not35, label %56, label %refuse10, !prof !1

refuse10:                                         ; preds = %52
  %55 = sext i32 %54 to i64
  call void @sg.report(ptr %ctx, ptr nonnull @text.9, i64 %55, i64 undef, i64 undef, i64 undef)
  br label %exit

56:                                               ; preds = %52
  %57 = getelementptr i8, ptr %Y_tensor, i64 24
  %58 = load ptr, ptr %57, align 8
  %.not36 = icmp eq ptr %58, null
  br i1 %.not36, label %refuse11, label %59, !prof !2

refuse11:                                         ; preds = %56
  call void @sg.report(ptr %ctx, ptr nonnull @text.10, i64 undef, i64 undef, i64 undef, i64 undef)
  br label %exit

59:                                               ; preds = %56
  %X_extent0 = load i64, ptr %40, align 8
  %60 = icmp slt i64 %X_extent0, 0
  br i1 %60, label %refuse12, label %61, !prof !2

refuse12:                                         ; preds = %59
  call void @sg.report(ptr %ctx, ptr nonnull @text.11, i64 %X_extent0, i64 undef, i64 undef, i64 undef)
  br label %exit

61:                                               ; preds = %59
  %Y_extent0 = load i64, ptr %58, align 8
  %.not38 = icmp eq i64 %Y_extent0, %X_extent0
  br i1 %.not38, label %62, label %refuse14, !prof !1

refuse14:                                         ; preds = %61
  call void @sg.report(ptr %ctx, ptr nonnull @text.13, i64 %X_extent0, i64 %Y_extent0, i64 undef, i64 undef)
  br label %exit

62:                                               ; preds = %61
  %63 = icmp ugt i64 %X_extent0, 2305843009213693951
  br i1 %63, label %refuse15, label %64, !prof !2

refuse15:                                         ; preds = %62
  call void @sg.report(ptr %ctx, ptr nonnull @text.14, i64 %X_extent0, i64 undef, i64 undef, i64 undef)
  br label %exit

64:                                               ; preds = %62
  %65 = getelementptr i8, ptr %X_tensor, i64 32
  %66 = load ptr, ptr %65, align 8
  %.not31 = icmp eq ptr %66, null
  %67 = select i1 %.not31, ptr %40, ptr %66
  %68 = load i64, ptr %67, align 8
  %X_stride0 = select i1 %.not31, i64 1, i64 %68
  %69 = icmp ult i64 %X_extent0, 2
  %70 = icmp eq i64 %X_stride0, 1
  %71 = or i1 %69, %70
  br i1 %71, label %72, label %refuse16, !prof !1

refuse16:                                         ; preds = %64
  call void @sg.report(ptr %ctx, ptr nonnull @text.15, i64 1, i64 %X_stride0, i64 undef, i64 undef)
  br label %exit

72:                                               ; preds = %64
  %73 = icmp eq i64 %X_extent0, 0
  %74 = load ptr, ptr %X_tensor, align 8
  %75 = icmp ne ptr %74, null
  %76 = or i1 %73, %75
  br i1 %76, label %77, label %refuse17, !prof !1

refuse17:                                         ; preds = %72
  call void @sg.report(ptr %ctx, ptr nonnull @text.16, i64 undef, i64 undef, i64 undef, i64 undef)
  br label %exit

77:                                               ; preds = %72
  %78 = getelementptr i8, ptr %X_tensor, i64 40
  %79 = load i64, ptr %78, align 8
  %X_byte_offset = select i1 %73, i64 0, i64 %79
  %80 = and i64 %X_byte_offset, 3
  %.not39 = icmp eq i64 %80, 0
  br i1 %.not39, label %81, label %refuse18, !prof !1

refuse18:                                         ; preds = %77
  call void @sg.report(ptr %ctx, ptr nonnull @text.17, i64 %X_byte_offset, i64 undef, i64 undef, i64 undef)
  br label %exit

81:                                               ; preds = %77
  %X = getelementptr i8, ptr %74, i64 %X_byte_offset
  %82 = ptrtoint ptr %X to i64
  %X_address = select i1 %73, i64 0, i64 %82
  %83 = and i64 %X_address, 63
  %.not40 = icmp eq i64 %83, 0
  br i1 %.not40, label %84, label %refuse19, !prof !1

refuse19:                                         ; preds = %81
  call void @sg.report(ptr %ctx, ptr nonnull @text.18, i64 %83, i64 undef, i64 undef, i64 undef)
  br label %exit

84:                                               ; preds = %81
  %85 = getelementptr i8, ptr %Y_tensor, i64 32
  %86 = load ptr, ptr %85, align 8
  %.not37 = icmp eq ptr %86, null
  %87 = select i1 %.not37, ptr %58, ptr %86
  %88 = load i64, ptr %87, align 8
  %Y_stride0 = select i1 %.not37, i64 1, i64 %88
  %89 = icmp eq i64 %Y_stride0, 1
  %90 = or i1 %69, %89
  br i1 %90, label %91, label %refuse20, !prof !1

refuse20:                                         ; preds = %84
  call void @sg.report(ptr %ctx, ptr nonnull @text.19, i64 1, i64 %Y_stride0, i64 undef, i64 undef)
  br label %exit

91:                                               ; preds = %84
  %92 = load ptr, ptr %Y_tensor, align 8
  %93 = icmp ne ptr %92, null
  %94 = or i1 %73, %93
  br i1 %94, label %95, label %refuse21, !prof !1

refuse21:                                         ; preds = %91
  call void @sg.report(ptr %ctx, ptr nonnull @text.20, i64 undef, i64 undef, i64 undef, i64 undef)
  br label %exit

95:                                               ; preds = %91
  %96 = getelementptr i8, ptr %Y_tensor, i64 40
  %97 = load i64, ptr %96, align 8
  %Y_byte_offset = select i1 %73, i64 0, i64 %97
  %98 = and i64 %Y_byte_offset, 3
  %.not41 = icmp eq i64 %98, 0
  br i1 %.not41, label %99, label %refuse22, !prof !1

refuse22:                                         ; preds = %95
  call void @sg.report(ptr %ctx, ptr nonnull @text.21, i64 %Y_byte_offset, i64 undef, i64 undef, i64 undef)
  br label %exit

99:                                               ; preds = %95
  %Y = getelementptr i8, ptr %92, i64 %Y_byte_offset
  %100 = ptrtoint ptr %Y to i64
  %Y_address = select i1 %73, i64 0, i64 %100
  %101 = and i64 %Y_address, 3
  %.not42 = icmp eq i64 %101, 0
  br i1 %.not42, label %102, label %refuse23, !prof !1

refuse23:                                         ; preds = %99
  call void @sg.report(ptr %ctx, ptr nonnull @text.22, i64 %101, i64 undef, i64 undef, i64 undef)
  br label %exit

102:                                              ; preds = %99
  %103 = sub i64 %Y_address, %X_address
  %104 = shl nuw nsw i64 %X_extent0, 2
  %105 = icmp slt i64 %103, %104
  %106 = sub nsw i64 0, %104
  %107 = icmp sgt i64 %103, %106
  %108 = select i1 %105, i1 %107, i1 false
  %109 = icmp ne i64 %Y_address, %X_address
  %or.cond = and i1 %108, %109
  br i1 %or.cond, label %refuse24, label %110

refuse24:                                         ; preds = %102
  call void @sg.report(ptr %ctx, ptr nonnull @text.23, i64 undef, i64 undef, i64 undef, i64 undef)
  br label %exit

110:                                              ; preds = %102
  br i1 %73, label %exit, label %111

111:                                              ; preds = %110
  %112 = icmp sgt i64 %X_extent0, 3145727
  br i1 %112, label %113, label %127

113:                                              ; preds = %111
  %114 = add nuw nsw i64 %X_extent0, 8191
  %115 = lshr i64 %114, 13
  %116 = icmp ugt i64 %11, 1
  br i1 %116, label %117, label %126

117:                                              ; preds = %113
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
  call void %125(ptr %ctx, i64 %115, ptr nonnull @scale_Y_streaming.x86-64-v3.task, ptr nonnull %lanes)
  br label %exit

126:                                              ; preds = %113
  call void @scale_Y_streaming.x86-64-v3(ptr %ctx, i64 0, i64 %115, i64 0, float %a, i64 %X_extent0, ptr %X, ptr %Y)
  br label %exit

127:                                              ; preds = %111
  %128 = add nuw nsw i64 %X_extent0, 8191
  %129 = lshr i64 %128, 13
  %130 = icmp sgt i64 %X_extent0, 87381
  %131 = icmp ugt i64 %11, 1
  %or.cond44 = select i1 %130, i1 %131, i1 false
  br i1 %or.cond44, label %132, label %.critedge

132:                                              ; preds = %127
  store ptr %ctx, ptr %lanes, align 8
  %133 = getelementptr inbounds i8, ptr %lanes, i64 8
  store float %a, ptr %133, align 4
  %134 = getelementptr inbounds i8, ptr %lanes, i64 16
  store i64 %X_extent0, ptr %134, align 8
  %135 = getelementptr inbounds i8, ptr %lanes, i64 24
  store ptr %X, ptr %135, align 8
  %136 = getelementptr inbounds i8, ptr %lanes, i64 32
  store ptr %Y, ptr %136, align 8
  %137 = getelementptr i8, ptr %ctx, i64 1024
  %138 = load ptr, ptr %137, align 8
  %139 = getelementptr i8, ptr %138, i64 24
  %140 = load ptr, ptr %139, align 8
  call void %140(ptr %ctx, i64 %129, ptr nonnull @scale_Y.x86-64-v3.task, ptr nonnull %lanes)
  br label %exit

.critedge:                                        ; preds = %127
  call void @scale_Y.x86-64-v3(ptr %ctx, i64 0, i64 %129, i64 0, float %a, i64 %X_extent0, ptr %X, ptr %Y)
  br label %exit

exit:                                             ; preds = %132, %.critedge, %117, %126, %110, %refuse24, %refuse23, %refuse22, %refuse21, %refuse20, %refuse19, %refuse18, %refuse17, %refuse16, %refuse15, %refuse14, %refuse12, %refuse11, %refuse10, %refuse8, %refuse7, %refuse6, %refuse5, %refuse4, %refuse3, %refuse2, %refuse1, %refuse
  %status = phi i32 [ 5, %refuse ], [ 2, %refuse1 ], [ 3, %refuse2 ], [ 4, %refuse3 ], [ 5, %refuse4 ], [ 2, %refuse5 ], [ 2, %refuse6 ], [ 3, %refuse7 ], [ 4, %refuse8 ], [ 5, %refuse10 ], [ 2, %refuse11 ], [ 6, %refuse12 ], [ 6, %refuse14 ], [ 13, %refuse15 ], [ 7, %refuse16 ], [ 2, %refuse17 ], [ 8, %refuse18 ], [ 9, %refuse19 ], [ 7, %refuse20 ], [ 2, %refuse21 ], [ 8, %refuse22 ], [ 9, %refuse23 ], [ 10, %refuse24 ], [ 0, %110 ], [ 0, %126 ], [ 0, %117 ], [ 0, %.critedge ], [ 0, %132 ]
  ret i32 %status
}

; Function Attrs: nounwind alignstack(32) uwtable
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
  %6 = ashr i64 %n, 3
  %.splatinsert1 = insertelement <8 x float> poison, float %a, i64 0
  %.splat2 = shufflevector <8 x float> %.splatinsert1, <8 x float> poison, <8 x i32> zeroinitializer
  br label %for_io

for_io:                                           ; preds = %for_io.preheader, %121
  %io = phi i64 [ %122, %121 ], [ %begin, %for_io.preheader ]
  %7 = shl i64 %io, 8
  %8 = sub i64 %2, %7
  %9 = call i64 @llvm.smin.i64(i64 %8, i64 256)
  %10 = sub i64 %3, %7
  %iio_steady = call i64 @llvm.smin.i64(i64 %9, i64 %10)
  %11 = icmp sgt i64 %iio_steady, 0
  br i1 %11, label %for_iio.preheader, label %end_iio

for_iio.preheader:                                ; preds = %for_io
  %12 = shl i64 %io, 13
  br label %for_iio

for_iio:                                          ; preds = %for_iio.preheader, %35
  %iio = phi i64 [ %36, %35 ], [ 0, %for_iio.preheader ]
  %13 = shl i64 %iio, 5
  %14 = add i64 %12, %13
  %15 = getelementptr float, ptr %X, i64 %14
  %16 = load <32 x float>, ptr %15, align 4
  %17 = fmul <32 x float> %.splat, %16
  %18 = getelementptr float, ptr %Y, i64 %14
  %19 = ptrtoint ptr %18 to i64
  %20 = and i64 %19, 28
  %21 = icmp eq i64 %20, 0
  br i1 %21, label %22, label %23

22:                                               ; preds = %for_iio
  store <32 x float> %17, ptr %18, align 32, !nontemporal !3
  br label %35

23:                                               ; preds = %for_iio
  %24 = and i64 %19, 12
  %25 = icmp eq i64 %24, 0
  br i1 %25, label %26, label %27

26:                                               ; preds = %23
  store <32 x float> %17, ptr %18, align 16, !nontemporal !3
  br label %35

27:                                               ; preds = %23
  %28 = shufflevector <32 x float> %17, <32 x float> poison, <8 x i32> <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7>
  store volatile <8 x float> %28, ptr %18, align 4
  %29 = getelementptr i8, ptr %18, i64 32
  %30 = shufflevector <32 x float> %17, <32 x float> poison, <8 x i32> <i32 8, i32 9, i32 10, i32 11, i32 12, i32 13, i32 14, i32 15>
  store volatile <8 x float> %30, ptr %29, align 4
  %31 = getelementptr i8, ptr %18, i64 64
  %32 = shufflevector <32 x float> %17, <32 x float> poison, <8 x i32> <i32 16, i32 17, i32 18, i32 19, i32 20, i32 21, i32 22, i32 23>
  store volatile <8 x float> %32, ptr %31, align 4
  %33 = getelementptr i8, ptr %18, i64 96
  %34 = shufflevector <32 x float> %17, <32 x float> poison, <8 x i32> <i32 24, i32 25, i32 26, i32 27, i32 28, i32 29, i32 30, i32 31>
  store volatile <8 x float> %34, ptr %33, align 4
  br label %35

35:                                               ; preds = %26, %27, %22
  %36 = add nuw nsw i64 %iio, 1
  %.not = icmp eq i64 %36, %iio_steady
  br i1 %.not, label %end_iio, label %for_iio, !llvm.loop !4

end_iio:                                          ; preds = %35, %for_io
  %37 = icmp slt i64 %10, %9
  br i1 %37, label %38, label %121

38:                                               ; preds = %end_iio
  %39 = shl i64 %io, 10
  %40 = shl i64 %iio_steady, 2
  %41 = add i64 %39, %40
  %42 = sub i64 %5, %41
  %43 = call i64 @llvm.smin.i64(i64 %42, i64 4)
  %44 = sub i64 %6, %41
  %iii_part_steady = call i64 @llvm.smin.i64(i64 %43, i64 %44)
  %45 = icmp sgt i64 %iii_part_steady, 0
  br i1 %45, label %for_iii_part.preheader, label %end_iii_part

for_iii_part.preheader:                           ; preds = %38
  %46 = shl i64 %io, 13
  %47 = shl i64 %iio_steady, 5
  %48 = add i64 %46, %47
  br label %for_iii_part

for_iii_part:                                     ; preds = %for_iii_part.preheader, %64
  %iii_part = phi i64 [ %65, %64 ], [ 0, %for_iii_part.preheader ]
  %49 = shl i64 %iii_part, 3
  %50 = add i64 %48, %49
  %51 = getelementptr float, ptr %X, i64 %50
  %52 = load <8 x float>, ptr %51, align 4
  %53 = fmul <8 x float> %.splat2, %52
  %54 = getelementptr float, ptr %Y, i64 %50
  %55 = ptrtoint ptr %54 to i64
  %56 = and i64 %55, 28
  %57 = icmp eq i64 %56, 0
  br i1 %57, label %58, label %59

58:                                               ; preds = %for_iii_part
  store <8 x float> %53, ptr %54, align 32, !nontemporal !3
  br label %64

59:                                               ; preds = %for_iii_part
  %60 = and i64 %55, 12
  %61 = icmp eq i64 %60, 0
  br i1 %61, label %62, label %63

62:                                               ; preds = %59
  store <8 x float> %53, ptr %54, align 16, !nontemporal !3
  br label %64

63:                                               ; preds = %59
  store <8 x float> %53, ptr %54, align 4
  br label %64

64:                                               ; preds = %62, %63, %58
  %65 = add nuw nsw i64 %iii_part, 1
  %.not7 = icmp eq i64 %65, %iii_part_steady
  br i1 %.not7, label %end_iii_part, label %for_iii_part, !llvm.loop !6

end_iii_part:                                     ; preds = %64, %38
  %66 = icmp slt i64 %44, %43
  br i1 %66, label %67, label %121

67:                                               ; preds = %end_iii_part
  %68 = shl i64 %io, 13
  %69 = shl i64 %iio_steady, 5
  %70 = add i64 %68, %69
  %71 = shl i64 %iii_part_steady, 3
  %72 = add i64 %70, %71
  %73 = add i64 %72, -8
  %74 = call i64 @llvm.smax.i64(i64 %n, i64 %73)
  %75 = add i64 %72, 8
  %76 = call i64 @llvm.smin.i64(i64 %74, i64 %75)
  %77 = sub i64 %76, %72
  %78 = trunc i64 %77 to i32
  %.splatinsert3 = insertelement <8 x i32> poison, i32 %78, i64 0
  %.splat4 = shufflevector <8 x i32> %.splatinsert3, <8 x i32> poison, <8 x i32> zeroinitializer
  %79 = icmp sgt <8 x i32> %.splat4, <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7>
  %80 = getelementptr float, ptr %X, i64 %72
  %81 = call <8 x float> @llvm.masked.load.v8f32.p0(ptr %80, i32 4, <8 x i1> %79, <8 x float> zeroinitializer)
  %82 = fmul <8 x float> %.splat2, %81
  %83 = getelementptr float, ptr %Y, i64 %72
  %sext = shl i64 %77, 32
  %84 = ashr exact i64 %sext, 32
  %85 = icmp sgt i64 %84, 7
  br i1 %85, label %86, label %96

86:                                               ; preds = %67
  %87 = ptrtoint ptr %83 to i64
  %88 = and i64 %87, 28
  %89 = icmp eq i64 %88, 0
  br i1 %89, label %90, label %91

90:                                               ; preds = %86
  store <8 x float> %82, ptr %83, align 32, !nontemporal !3
  br label %121

91:                                               ; preds = %86
  %92 = and i64 %87, 12
  %93 = icmp eq i64 %92, 0
  br i1 %93, label %94, label %95

94:                                               ; preds = %91
  store <8 x float> %82, ptr %83, align 16, !nontemporal !3
  br label %121

95:                                               ; preds = %91
  store <8 x float> %82, ptr %83, align 4
  br label %121

96:                                               ; preds = %67
  %97 = call i64 @llvm.smax.i64(i64 %84, i64 0)
  %98 = shufflevector <8 x float> %82, <8 x float> poison, <4 x i32> <i32 0, i32 1, i32 2, i32 3>
  %99 = and i64 %97, 4
  %.not8 = icmp eq i64 %99, 0
  br i1 %.not8, label %108, label %100

100:                                              ; preds = %96
  %101 = ptrtoint ptr %83 to i64
  %102 = and i64 %101, 12
  %103 = icmp eq i64 %102, 0
  br i1 %103, label %104, label %105

104:                                              ; preds = %100
  store <4 x float> %98, ptr %83, align 16, !nontemporal !3
  br label %106

105:                                              ; preds = %100
  store <4 x float> %98, ptr %83, align 4
  br label %106

106:                                              ; preds = %105, %104
  %107 = shufflevector <8 x float> %82, <8 x float> poison, <4 x i32> <i32 4, i32 5, i32 6, i32 7>
  br label %108

108:                                              ; preds = %96, %106
  %109 = phi <4 x float> [ %107, %106 ], [ %98, %96 ]
  %110 = getelementptr float, ptr %83, i64 %99
  %111 = shufflevector <4 x float> %109, <4 x float> poison, <2 x i32> <i32 0, i32 1>
  %112 = and i64 %97, 2
  %.not9 = icmp eq i64 %112, 0
  br i1 %.not9, label %115, label %113

113:                                              ; preds = %108
  store <2 x float> %111, ptr %110, align 4
  %114 = shufflevector <4 x float> %109, <4 x float> poison, <2 x i32> <i32 2, i32 3>
  br label %115

115:                                              ; preds = %108, %113
  %116 = phi <2 x float> [ %114, %113 ], [ %111, %108 ]
  %117 = and i64 %97, 1
  %.not10 = icmp eq i64 %117, 0
  br i1 %.not10, label %121, label %118

118:                                              ; preds = %115
  %119 = shufflevector <2 x float> %116, <2 x float> poison, <1 x i32> zeroinitializer
  %120 = getelementptr float, ptr %110, i64 %112
  store <1 x float> %119, ptr %120, align 4
  br label %121

121:                                              ; preds = %end_iio, %118, %115, %90, %95, %94, %end_iii_part
  %122 = add nsw i64 %io, 1
  %.not11 = icmp eq i64 %122, %end
  br i1 %.not11, label %end_io, label %for_io

end_io:                                           ; preds = %121, %entry
  call void @llvm.x86.sse.sfence()
  ret void
}

; Function Attrs: uwtable
define internal void @scale_Y_streaming.x86-64-v3.task(ptr %0, i64 %1, i64 %2, i64 %3) #4 {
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

; Function Attrs: nounwind alignstack(32) uwtable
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
  %6 = ashr i64 %n, 3
  %.splatinsert1 = insertelement <8 x float> poison, float %a, i64 0
  %.splat2 = shufflevector <8 x float> %.splatinsert1, <8 x float> poison, <8 x i32> zeroinitializer
  br label %for_io

for_io:                                           ; preds = %for_io.preheader, %86
  %io = phi i64 [ %87, %86 ], [ %begin, %for_io.preheader ]
  %7 = shl i64 %io, 8
  %8 = sub i64 %2, %7
  %9 = call i64 @llvm.smin.i64(i64 %8, i64 256)
  %10 = sub i64 %3, %7
  %iio_steady = call i64 @llvm.smin.i64(i64 %9, i64 %10)
  %11 = icmp sgt i64 %iio_steady, 0
  br i1 %11, label %for_iio.preheader, label %end_iio

for_iio.preheader:                                ; preds = %for_io
  %12 = shl i64 %io, 13
  br label %for_iio

for_iio:                                          ; preds = %for_iio.preheader, %for_iio
  %iio = phi i64 [ %26, %for_iio ], [ 0, %for_iio.preheader ]
  %13 = shl i64 %iio, 5
  %14 = add i64 %12, %13
  %15 = getelementptr float, ptr %X, i64 %14
  %16 = load <32 x float>, ptr %15, align 4
  %17 = fmul <32 x float> %.splat, %16
  %18 = getelementptr float, ptr %Y, i64 %14
  %19 = shufflevector <32 x float> %17, <32 x float> poison, <8 x i32> <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7>
  store volatile <8 x float> %19, ptr %18, align 4
  %20 = getelementptr i8, ptr %18, i64 32
  %21 = shufflevector <32 x float> %17, <32 x float> poison, <8 x i32> <i32 8, i32 9, i32 10, i32 11, i32 12, i32 13, i32 14, i32 15>
  store volatile <8 x float> %21, ptr %20, align 4
  %22 = getelementptr i8, ptr %18, i64 64
  %23 = shufflevector <32 x float> %17, <32 x float> poison, <8 x i32> <i32 16, i32 17, i32 18, i32 19, i32 20, i32 21, i32 22, i32 23>
  store volatile <8 x float> %23, ptr %22, align 4
  %24 = getelementptr i8, ptr %18, i64 96
  %25 = shufflevector <32 x float> %17, <32 x float> poison, <8 x i32> <i32 24, i32 25, i32 26, i32 27, i32 28, i32 29, i32 30, i32 31>
  store volatile <8 x float> %25, ptr %24, align 4
  %26 = add nuw nsw i64 %iio, 1
  %.not = icmp eq i64 %26, %iio_steady
  br i1 %.not, label %end_iio, label %for_iio, !llvm.loop !7

end_iio:                                          ; preds = %for_iio, %for_io
  %27 = icmp slt i64 %10, %9
  br i1 %27, label %28, label %86

28:                                               ; preds = %end_iio
  %29 = shl i64 %io, 10
  %30 = shl i64 %iio_steady, 2
  %31 = add i64 %29, %30
  %32 = sub i64 %5, %31
  %33 = call i64 @llvm.smin.i64(i64 %32, i64 4)
  %34 = sub i64 %6, %31
  %iii_part_steady = call i64 @llvm.smin.i64(i64 %33, i64 %34)
  %35 = icmp sgt i64 %iii_part_steady, 0
  br i1 %35, label %for_iii_part.preheader, label %end_iii_part

for_iii_part.preheader:                           ; preds = %28
  %36 = shl i64 %io, 13
  %37 = shl i64 %iio_steady, 5
  %38 = add i64 %36, %37
  br label %for_iii_part

for_iii_part:                                     ; preds = %for_iii_part.preheader, %for_iii_part
  %iii_part = phi i64 [ %45, %for_iii_part ], [ 0, %for_iii_part.preheader ]
  %39 = shl i64 %iii_part, 3
  %40 = add i64 %38, %39
  %41 = getelementptr float, ptr %X, i64 %40
  %42 = load <8 x float>, ptr %41, align 4
  %43 = fmul <8 x float> %.splat2, %42
  %44 = getelementptr float, ptr %Y, i64 %40
  store <8 x float> %43, ptr %44, align 4
  %45 = add nuw nsw i64 %iii_part, 1
  %.not7 = icmp eq i64 %45, %iii_part_steady
  br i1 %.not7, label %end_iii_part, label %for_iii_part, !llvm.loop !8

end_iii_part:                                     ; preds = %for_iii_part, %28
  %46 = icmp slt i64 %34, %33
  br i1 %46, label %47, label %86

47:                                               ; preds = %end_iii_part
  %48 = shl i64 %io, 13
  %49 = shl i64 %iio_steady, 5
  %50 = add i64 %48, %49
  %51 = shl i64 %iii_part_steady, 3
  %52 = add i64 %50, %51
  %53 = add i64 %52, -8
  %54 = call i64 @llvm.smax.i64(i64 %n, i64 %53)
  %55 = add i64 %52, 8
  %56 = call i64 @llvm.smin.i64(i64 %54, i64 %55)
  %57 = sub i64 %56, %52
  %58 = trunc i64 %57 to i32
  %.splatinsert3 = insertelement <8 x i32> poison, i32 %58, i64 0
  %.splat4 = shufflevector <8 x i32> %.splatinsert3, <8 x i32> poison, <8 x i32> zeroinitializer
  %59 = icmp sgt <8 x i32> %.splat4, <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7>
  %60 = getelementptr float, ptr %X, i64 %52
  %61 = call <8 x float> @llvm.masked.load.v8f32.p0(ptr %60, i32 4, <8 x i1> %59, <8 x float> zeroinitializer)
  %62 = fmul <8 x float> %.splat2, %61
  %63 = getelementptr float, ptr %Y, i64 %52
  %sext = shl i64 %57, 32
  %64 = ashr exact i64 %sext, 32
  %65 = icmp sgt i64 %64, 7
  br i1 %65, label %66, label %67

66:                                               ; preds = %47
  store <8 x float> %62, ptr %63, align 4
  br label %86

67:                                               ; preds = %47
  %68 = call i64 @llvm.smax.i64(i64 %64, i64 0)
  %69 = shufflevector <8 x float> %62, <8 x float> poison, <4 x i32> <i32 0, i32 1, i32 2, i32 3>
  %70 = and i64 %68, 4
  %.not8 = icmp eq i64 %70, 0
  br i1 %.not8, label %73, label %71

71:                                               ; preds = %67
  store <4 x float> %69, ptr %63, align 4
  %72 = shufflevector <8 x float> %62, <8 x float> poison, <4 x i32> <i32 4, i32 5, i32 6, i32 7>
  br label %73

73:                                               ; preds = %67, %71
  %74 = phi <4 x float> [ %72, %71 ], [ %69, %67 ]
  %75 = getelementptr float, ptr %63, i64 %70
  %76 = shufflevector <4 x float> %74, <4 x float> poison, <2 x i32> <i32 0, i32 1>
  %77 = and i64 %68, 2
  %.not9 = icmp eq i64 %77, 0
  br i1 %.not9, label %80, label %78

78:                                               ; preds = %73
  store <2 x float> %76, ptr %75, align 4
  %79 = shufflevector <4 x float> %74, <4 x float> poison, <2 x i32> <i32 2, i32 3>
  br label %80

80:                                               ; preds = %73, %78
  %81 = phi <2 x float> [ %79, %78 ], [ %76, %73 ]
  %82 = and i64 %68, 1
  %.not10 = icmp eq i64 %82, 0
  br i1 %.not10, label %86, label %83

83:                                               ; preds = %80
  %84 = shufflevector <2 x float> %81, <2 x float> poison, <1 x i32> zeroinitializer
  %85 = getelementptr float, ptr %75, i64 %77
  store <1 x float> %84, ptr %85, align 4
  br label %86

86:                                               ; preds = %end_iio, %83, %80, %66, %end_iii_part
  %87 = add nsw i64 %io, 1
  %.not11 = icmp eq i64 %87, %end
  br i1 %.not11, label %end_io, label %for_io

end_io:                                           ; preds = %86, %entry
  ret void
}

; Function Attrs: uwtable
define internal void @scale_Y.x86-64-v3.task(ptr %0, i64 %1, i64 %2, i64 %3) #4 {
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
declare <8 x float> @llvm.masked.load.v8f32.p0(ptr nocapture, i32 immarg, <8 x i1>, <8 x float>) #5

; Function Attrs: nounwind
declare void @llvm.x86.sse.sfence() #6

; Function Attrs: uwtable
define internal i32 @scale.packed(ptr %0, ptr %1, i32 %2) #4 {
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
define dso_local ptr @scale_signature() #4 {
  ret ptr @scale.signature
}

; Function Attrs: nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare i32 @llvm.smax.i32(i32, i32) #0

attributes #0 = { nocallback nofree nosync nounwind speculatable willreturn memory(none) }
attributes #1 = { cold noinline nounwind }
attributes #2 = { optsize uwtable "target-cpu"="x86-64-v3" }
attributes #3 = { nounwind alignstack=32 uwtable "no-jump-tables"="true" "target-cpu"="x86-64-v3" }
attributes #4 = { uwtable "target-cpu"="x86-64-v3" }
attributes #5 = { nocallback nofree nosync nounwind willreturn memory(argmem: read) }
attributes #6 = { nounwind }

!llvm.module.flags = !{!0}

!0 = !{i32 8, !"PIC Level", i32 2}
!1 = !{!"branch_weights", i32 1048575, i32 1}
!2 = !{!"branch_weights", i32 1, i32 1048575}
!3 = !{i32 1}
!4 = distinct !{!4, !5}
!5 = !{!"llvm.loop.align", i32 32}
!6 = distinct !{!6, !5}
!7 = distinct !{!7, !5}
!8 = distinct !{!8, !5}
