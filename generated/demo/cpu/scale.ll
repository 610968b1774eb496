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
  %1 = call i32 (ptr, i64, ptr, ...) @snprintf(ptr %ctx, i64 %room, ptr %format, i64 %a, i64 %b, i64 %c, i64 %d) #7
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
  %1 = call i32 (ptr, i64, ptr, ...) @snprintf(ptr noundef nonnull dereferenceable(1) %text, i64 64, ptr nonnull %format, ptr %prefix, i64 %bits, i64 %lanes, i64 %code) #7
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
  %6 = getelementptr i8, ptr %ctx, i64 1032
  %7 = load i32, ptr %6, align 4
  %8 = call i32 @llvm.smax.i32(i32 %7, i32 1)
  %9 = zext nneg i32 %8 to i64
  br label %10

10:                                               ; preds = %5, %1, %entry
  %11 = phi i64 [ 1, %entry ], [ %9, %5 ], [ 1, %1 ]
  %.not = icmp eq i64 %11, 1
  br i1 %.not, label %12, label %refuse, !prof !1

refuse:                                           ; preds = %10
  call void @sg.report(ptr %ctx, ptr nonnull @text, i64 %11, i64 undef, i64 undef, i64 undef)
  br label %exit

12:                                               ; preds = %10
  %.not26 = icmp eq ptr %X_tensor, null
  br i1 %.not26, label %refuse1, label %13, !prof !2

refuse1:                                          ; preds = %12
  call void @sg.report(ptr %ctx, ptr nonnull @text.1, i64 undef, i64 undef, i64 undef, i64 undef)
  br label %exit

13:                                               ; preds = %12
  %14 = getelementptr i8, ptr %X_tensor, i64 16
  %15 = load i32, ptr %14, align 4
  %.not27 = icmp eq i32 %15, 1
  br i1 %.not27, label %17, label %refuse2, !prof !1

refuse2:                                          ; preds = %13
  %16 = sext i32 %15 to i64
  call void @sg.report(ptr %ctx, ptr nonnull @text.2, i64 %16, i64 undef, i64 undef, i64 undef)
  br label %exit

17:                                               ; preds = %13
  %18 = getelementptr i8, ptr %X_tensor, i64 20
  %19 = load i32, ptr %18, align 4
  %.not28 = icmp eq i32 %19, 73730
  br i1 %.not28, label %23, label %refuse3, !prof !1

refuse3:                                          ; preds = %17
  %20 = zext i32 %19 to i64
  %21 = call ptr @sg.type_name(ptr nonnull %type_name, i64 %20)
  %22 = ptrtoint ptr %21 to i64
  call void @sg.report(ptr %ctx, ptr nonnull @text.3, i64 %22, i64 undef, i64 undef, i64 undef)
  br label %exit

23:                                               ; preds = %17
  %24 = getelementptr i8, ptr %X_tensor, i64 8
  %25 = load i32, ptr %24, align 4
  %.not29 = icmp eq i32 %25, 1
  br i1 %.not29, label %27, label %refuse4, !prof !1

refuse4:                                          ; preds = %23
  %26 = sext i32 %25 to i64
  call void @sg.report(ptr %ctx, ptr nonnull @text.4, i64 %26, i64 undef, i64 undef, i64 undef)
  br label %exit

27:                                               ; preds = %23
  %28 = getelementptr i8, ptr %X_tensor, i64 24
  %29 = load ptr, ptr %28, align 8
  %.not30 = icmp eq ptr %29, null
  br i1 %.not30, label %refuse5, label %30, !prof !2

refuse5:                                          ; preds = %27
  call void @sg.report(ptr %ctx, ptr nonnull @text.5, i64 undef, i64 undef, i64 undef, i64 undef)
  br label %exit

30:                                               ; preds = %27
  %.not32 = icmp eq ptr %Y_tensor, null
  br i1 %.not32, label %refuse6, label %31, !prof !2

refuse6:                                          ; preds = %30
  call void @sg.report(ptr %ctx, ptr nonnull @text.6, i64 undef, i64 undef, i64 undef, i64 undef)
  br label %exit

31:                                               ; preds = %30
  %32 = getelementptr i8, ptr %Y_tensor, i64 16
  %33 = load i32, ptr %32, align 4
  %.not33 = icmp eq i32 %33, 1
  br i1 %.not33, label %35, label %refuse7, !prof !1

refuse7:                                          ; preds = %31
  %34 = sext i32 %33 to i64
  call void @sg.report(ptr %ctx, ptr nonnull @text.7, i64 %34, i64 undef, i64 undef, i64 undef)
  br label %exit

35:                                               ; preds = %31
  %36 = getelementptr i8, ptr %Y_tensor, i64 20
  %37 = load i32, ptr %36, align 4
  %.not34 = icmp eq i32 %37, 73730
  br i1 %.not34, label %41, label %refuse8, !prof !1

refuse8:                                          ; preds = %35
  %38 = zext i32 %37 to i64
  %39 = call ptr @sg.type_name(ptr nonnull %type_name9, i64 %38)
  %40 = ptrtoint ptr %39 to i64
  call void @sg.report(ptr %ctx, ptr nonnull @text.8, i64 %40, i64 undef, i64 undef, i64 undef)
  br label %exit

41:                                               ; preds = %35
  %42 = getelementptr i8, ptr %Y_tensor, i64 8
  %43 = load i32, ptr %42, align 4
  %.not35 = icmp eq i32 %43, 1
  br i1 %.not35, label %45, label %refuse10, !prof !1

refuse10:                                         ; preds = %41
  %44 = sext i32 %43 to i64
  call void @sg.report(ptr %ctx, ptr nonnull @text.9, i64 %44, i64 undef, i64 undef, i64 undef)
  br label %exit

45:                                               ; preds = %41
  %46 = getelementptr i8, ptr %Y_tensor, i64 24
  %47 = load ptr, ptr %46, align 8
  %.not36 = icmp eq ptr %47, null
  br i1 %.not36, label %refuse11, label %48, !prof !2

refuse11:                                         ; preds = %45
  call void @sg.report(ptr %ctx, ptr nonnull @text.10, i64 undef, i64 undef, i64 undef, i64 undef)
  br label %exit

48:                                               ; preds = %45
  %X_extent0 = load i64, ptr %29, align 8
  %49 = icmp slt i64 %X_extent0, 0
  br i1 %49, label %refuse12, label %50, !prof !2

refuse12:                                         ; preds = %48
  call void @sg.report(ptr %ctx, ptr nonnull @text.11, i64 %X_extent0, i64 undef, i64 undef, i64 undef)
  br label %exit

50:                                               ; preds = %48
  %Y_extent0 = load i64, ptr %47, align 8
  %.not38 = icmp eq i64 %Y_extent0, %X_extent0
  br i1 %.not38, label %51, label %refuse14, !prof !1

refuse14:                                         ; preds = %50
  call void @sg.report(ptr %ctx, ptr nonnull @text.13, i64 %X_extent0, i64 %Y_extent0, i64 undef, i64 undef)
  br label %exit

51:                                               ; preds = %50
  %52 = icmp ugt i64 %X_extent0, 2305843009213693951
  br i1 %52, label %refuse15, label %53, !prof !2

refuse15:                                         ; preds = %51
  call void @sg.report(ptr %ctx, ptr nonnull @text.14, i64 %X_extent0, i64 undef, i64 undef, i64 undef)
  br label %exit

53:                                               ; preds = %51
  %54 = getelementptr i8, ptr %X_tensor, i64 32
  %55 = load ptr, ptr %54, align 8
  %.not31 = icmp eq ptr %55, null
  %56 = select i1 %.not31, ptr %29, ptr %55
  %57 = load i64, ptr %56, align 8
  %X_stride0 = select i1 %.not31, i64 1, i64 %57
  %58 = icmp ult i64 %X_extent0, 2
  %59 = icmp eq i64 %X_stride0, 1
  %60 = or i1 %58, %59
  br i1 %60, label %61, label %refuse16, !prof !1

refuse16:                                         ; preds = %53
  call void @sg.report(ptr %ctx, ptr nonnull @text.15, i64 1, i64 %X_stride0, i64 undef, i64 undef)
  br label %exit

61:                                               ; preds = %53
  %62 = icmp eq i64 %X_extent0, 0
  %63 = load ptr, ptr %X_tensor, align 8
  %64 = icmp ne ptr %63, null
  %65 = or i1 %62, %64
  br i1 %65, label %66, label %refuse17, !prof !1

refuse17:                                         ; preds = %61
  call void @sg.report(ptr %ctx, ptr nonnull @text.16, i64 undef, i64 undef, i64 undef, i64 undef)
  br label %exit

66:                                               ; preds = %61
  %67 = getelementptr i8, ptr %X_tensor, i64 40
  %68 = load i64, ptr %67, align 8
  %X_byte_offset = select i1 %62, i64 0, i64 %68
  %69 = and i64 %X_byte_offset, 3
  %.not39 = icmp eq i64 %69, 0
  br i1 %.not39, label %70, label %refuse18, !prof !1

refuse18:                                         ; preds = %66
  call void @sg.report(ptr %ctx, ptr nonnull @text.17, i64 %X_byte_offset, i64 undef, i64 undef, i64 undef)
  br label %exit

70:                                               ; preds = %66
  %X = getelementptr i8, ptr %63, i64 %X_byte_offset
  %71 = ptrtoint ptr %X to i64
  %X_address = select i1 %62, i64 0, i64 %71
  %72 = and i64 %X_address, 63
  %.not40 = icmp eq i64 %72, 0
  br i1 %.not40, label %73, label %refuse19, !prof !1

refuse19:                                         ; preds = %70
  call void @sg.report(ptr %ctx, ptr nonnull @text.18, i64 %72, i64 undef, i64 undef, i64 undef)
  br label %exit

73:                                               ; preds = %70
  %74 = getelementptr i8, ptr %Y_tensor, i64 32
  %75 = load ptr, ptr %74, align 8
  %.not37 = icmp eq ptr %75, null
  %76 = select i1 %.not37, ptr %47, ptr %75
  %77 = load i64, ptr %76, align 8
  %Y_stride0 = select i1 %.not37, i64 1, i64 %77
  %78 = icmp eq i64 %Y_stride0, 1
  %79 = or i1 %58, %78
  br i1 %79, label %80, label %refuse20, !prof !1

refuse20:                                         ; preds = %73
  call void @sg.report(ptr %ctx, ptr nonnull @text.19, i64 1, i64 %Y_stride0, i64 undef, i64 undef)
  br label %exit

80:                                               ; preds = %73
  %81 = load ptr, ptr %Y_tensor, align 8
  %82 = icmp ne ptr %81, null
  %83 = or i1 %62, %82
  br i1 %83, label %84, label %refuse21, !prof !1

refuse21:                                         ; preds = %80
  call void @sg.report(ptr %ctx, ptr nonnull @text.20, i64 undef, i64 undef, i64 undef, i64 undef)
  br label %exit

84:                                               ; preds = %80
  %85 = getelementptr i8, ptr %Y_tensor, i64 40
  %86 = load i64, ptr %85, align 8
  %Y_byte_offset = select i1 %62, i64 0, i64 %86
  %87 = and i64 %Y_byte_offset, 3
  %.not41 = icmp eq i64 %87, 0
  br i1 %.not41, label %88, label %refuse22, !prof !1

refuse22:                                         ; preds = %84
  call void @sg.report(ptr %ctx, ptr nonnull @text.21, i64 %Y_byte_offset, i64 undef, i64 undef, i64 undef)
  br label %exit

88:                                               ; preds = %84
  %Y = getelementptr i8, ptr %81, i64 %Y_byte_offset
  %89 = ptrtoint ptr %Y to i64
  %Y_address = select i1 %62, i64 0, i64 %89
  %90 = and i64 %Y_address, 3
  %.not42 = icmp eq i64 %90, 0
  br i1 %.not42, label %91, label %refuse23, !prof !1

refuse23:                                         ; preds = %88
  call void @sg.report(ptr %ctx, ptr nonnull @text.22, i64 %90, i64 undef, i64 undef, i64 undef)
  br label %exit

91:                                               ; preds = %88
  %92 = sub i64 %Y_address, %X_address
  %93 = shl nuw nsw i64 %X_extent0, 2
  %94 = icmp slt i64 %92, %93
  %95 = sub nsw i64 0, %93
  %96 = icmp sgt i64 %92, %95
  %97 = select i1 %94, i1 %96, i1 false
  %98 = icmp ne i64 %Y_address, %X_address
  %or.cond = and i1 %97, %98
  br i1 %or.cond, label %refuse24, label %99

refuse24:                                         ; preds = %91
  call void @sg.report(ptr %ctx, ptr nonnull @text.23, i64 undef, i64 undef, i64 undef, i64 undef)
  br label %exit

99:                                               ; preds = %91
  br i1 %62, label %exit, label %100

100:                                              ; preds = %99
  %101 = icmp sgt i64 %X_extent0, 3145727
  br i1 %101, label %102, label %122

102:                                              ; preds = %100
  %103 = add nuw nsw i64 %X_extent0, 8191
  %104 = lshr i64 %103, 13
  br i1 %0, label %.critedge45, label %105

105:                                              ; preds = %102
  %106 = getelementptr i8, ptr %ctx, i64 1024
  %107 = load ptr, ptr %106, align 8
  %108 = icmp eq ptr %107, null
  br i1 %108, label %.critedge45, label %109

109:                                              ; preds = %105
  %110 = getelementptr i8, ptr %ctx, i64 1040
  %111 = load i32, ptr %110, align 4
  %112 = icmp sgt i32 %111, 1
  br i1 %112, label %113, label %.critedge45

113:                                              ; preds = %109
  store ptr %ctx, ptr %lanes, align 8
  %114 = getelementptr inbounds i8, ptr %lanes, i64 8
  store float %a, ptr %114, align 4
  %115 = getelementptr inbounds i8, ptr %lanes, i64 16
  store i64 %X_extent0, ptr %115, align 8
  %116 = getelementptr inbounds i8, ptr %lanes, i64 24
  store ptr %X, ptr %116, align 8
  %117 = getelementptr inbounds i8, ptr %lanes, i64 32
  store ptr %Y, ptr %117, align 8
  %118 = getelementptr i8, ptr %ctx, i64 1024
  %119 = load ptr, ptr %118, align 8
  %120 = getelementptr i8, ptr %119, i64 24
  %121 = load ptr, ptr %120, align 8
  call void %121(ptr %ctx, i64 %104, ptr nonnull @scale_Y_streaming.x86-64-v3.task, ptr nonnull %lanes)
  br label %exit

.critedge45:                                      ; preds = %102, %105, %109
  call void @scale_Y_streaming.x86-64-v3(ptr %ctx, i64 0, i64 %104, i64 0, float %a, i64 %X_extent0, ptr %X, ptr %Y)
  br label %exit

122:                                              ; preds = %100
  %123 = add nuw nsw i64 %X_extent0, 8191
  %124 = lshr i64 %123, 13
  %125 = icmp sgt i64 %X_extent0, 87381
  %.not47 = xor i1 %125, true
  %brmerge = or i1 %.not47, %0
  br i1 %brmerge, label %.critedge, label %126

126:                                              ; preds = %122
  %127 = getelementptr i8, ptr %ctx, i64 1024
  %128 = load ptr, ptr %127, align 8
  %129 = icmp eq ptr %128, null
  br i1 %129, label %.critedge, label %130

130:                                              ; preds = %126
  %131 = getelementptr i8, ptr %ctx, i64 1040
  %132 = load i32, ptr %131, align 4
  %133 = icmp sgt i32 %132, 1
  br i1 %133, label %134, label %.critedge

134:                                              ; preds = %130
  store ptr %ctx, ptr %lanes, align 8
  %135 = getelementptr inbounds i8, ptr %lanes, i64 8
  store float %a, ptr %135, align 4
  %136 = getelementptr inbounds i8, ptr %lanes, i64 16
  store i64 %X_extent0, ptr %136, align 8
  %137 = getelementptr inbounds i8, ptr %lanes, i64 24
  store ptr %X, ptr %137, align 8
  %138 = getelementptr inbounds i8, ptr %lanes, i64 32
  store ptr %Y, ptr %138, align 8
  %139 = getelementptr i8, ptr %ctx, i64 1024
  %140 = load ptr, ptr %139, align 8
  %141 = getelementptr i8, ptr %140, i64 24
  %142 = load ptr, ptr %141, align 8
  call void %142(ptr %ctx, i64 %124, ptr nonnull @scale_Y.x86-64-v3.task, ptr nonnull %lanes)
  br label %exit

.critedge:                                        ; preds = %122, %126, %130
  call void @scale_Y.x86-64-v3(ptr %ctx, i64 0, i64 %124, i64 0, float %a, i64 %X_extent0, ptr %X, ptr %Y)
  br label %exit

exit:                                             ; preds = %134, %.critedge, %113, %.critedge45, %99, %refuse24, %refuse23, %refuse22, %refuse21, %refuse20, %refuse19, %refuse18, %refuse17, %refuse16, %refuse15, %refuse14, %refuse12, %refuse11, %refuse10, %refuse8, %refuse7, %refuse6, %refuse5, %refuse4, %refuse3, %refuse2, %refuse1, %refuse
  %status = phi i32 [ 5, %refuse ], [ 2, %refuse1 ], [ 3, %refuse2 ], [ 4, %refuse3 ], [ 5, %refuse4 ], [ 2, %refuse5 ], [ 2, %refuse6 ], [ 3, %refuse7 ], [ 4, %refuse8 ], [ 5, %refuse10 ], [ 2, %refuse11 ], [ 6, %refuse12 ], [ 6, %refuse14 ], [ 13, %refuse15 ], [ 7, %refuse16 ], [ 2, %refuse17 ], [ 8, %refuse18 ], [ 9, %refuse19 ], [ 7, %refuse20 ], [ 2, %refuse21 ], [ 8, %refuse22 ], [ 9, %refuse23 ], [ 10, %refuse24 ], [ 0, %99 ], [ 0, %.critedge45 ], [ 0, %113 ], [ 0, %.critedge ], [ 0, %134 ]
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

; Function Attrs: nocallback nofree nosync nounwind willreturn memory(argmem: write)
declare void @llvm.masked.store.v8f32.p0(<8 x float>, ptr nocapture, i32 immarg, <8 x i1>) #6

; Function Attrs: nounwind
declare void @llvm.x86.sse.sfence() #7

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
attributes #6 = { nocallback nofree nosync nounwind willreturn memory(argmem: write) }
attributes #7 = { nounwind }

!llvm.module.flags = !{!0}

!0 = !{i32 8, !"PIC Level", i32 2}
!1 = !{!"branch_weights", i32 1048575, i32 1}
!2 = !{!"branch_weights", i32 1, i32 1048575}
!3 = !{i32 1}
!4 = distinct !{!4, !5}
!5 = !{!"llvm.loop.align", i32 32}
!6 = distinct !{!6, !5}
