; ModuleID = 'stridegen'
source_filename = "stridegen"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

@sg.type_prefixes = private unnamed_addr constant [7 x [8 x i8]] [[8 x i8] c"i\00\00\00\00\00\00\00", [8 x i8] c"u\00\00\00\00\00\00\00", [8 x i8] c"f\00\00\00\00\00\00\00", [8 x i8] c"handle\00\00", [8 x i8] c"bf\00\00\00\00\00\00", [8 x i8] c"complex\00", [8 x i8] c"bool\00\00\00\00"]
@sg.one_lane = private unnamed_addr constant [7 x i8] c"%s%lld\00"
@sg.many_lanes = private unnamed_addr constant [12 x i8] c"%s%lldx%lld\00"
@sg.plain = private unnamed_addr constant [3 x i8] c"%s\00"
@sg.unknown_type = private unnamed_addr constant [31 x i8] c"%.0s%lld bits x%lld, code %lld\00"
@sg.detect_cpu_level.plus_one = internal global i32 0
@text = private unnamed_addr constant [203 x i8] c"scale: this processor lacks a feature of x86-64-v3, the lowest level that the kernel was compiled for. That needs sse3, ssse3, fma, sse4.1, sse4.2, movbe, popcnt, avx, f16c, bmi, avx2, bmi2, sahf, lzcnt\00", align 1
@text.1 = private unnamed_addr constant [88 x i8] c"scale: the context must be on cpu (DLPack device type 1), but it is on device type %lld\00", align 1
@text.2 = private unnamed_addr constant [17 x i8] c"scale: X is NULL\00", align 1
@text.3 = private unnamed_addr constant [48 x i8] c"scale: X must have rank 1, but it has rank %lld\00", align 1
@text.4 = private unnamed_addr constant [40 x i8] c"scale: X must hold f32, but it holds %s\00", align 1
@text.5 = private unnamed_addr constant [78 x i8] c"scale: X must be on cpu (DLPack device type 1), but it is on device type %lld\00", align 1
@text.6 = private unnamed_addr constant [30 x i8] c"scale: the shape of X is NULL\00", align 1
@text.7 = private unnamed_addr constant [17 x i8] c"scale: Y is NULL\00", align 1
@text.8 = private unnamed_addr constant [48 x i8] c"scale: Y must have rank 1, but it has rank %lld\00", align 1
@text.9 = private unnamed_addr constant [40 x i8] c"scale: Y must hold f32, but it holds %s\00", align 1
@text.10 = private unnamed_addr constant [78 x i8] c"scale: Y must be on cpu (DLPack device type 1), but it is on device type %lld\00", align 1
@text.11 = private unnamed_addr constant [30 x i8] c"scale: the shape of Y is NULL\00", align 1
@text.12 = private unnamed_addr constant [47 x i8] c"scale: X has a negative extent on axis 0: %lld\00", align 1
@text.14 = private unnamed_addr constant [62 x i8] c"scale: Y must have extent n = %lld on axis 0, but it has %lld\00", align 1
@text.15 = private unnamed_addr constant [51 x i8] c"scale: the size of X overflows 64 bits (n is %lld)\00", align 1
@text.16 = private unnamed_addr constant [73 x i8] c"scale: X must have stride %lld on axis 0, to be compact, but it has %lld\00", align 1
@text.17 = private unnamed_addr constant [29 x i8] c"scale: the data of X is NULL\00", align 1
@text.18 = private unnamed_addr constant [78 x i8] c"scale: the byte_offset of X must be whole elements of 4 bytes, but it is %lld\00", align 1
@text.19 = private unnamed_addr constant [84 x i8] c"scale: X must be aligned to 64 bytes, but its address is %lld past a multiple of 64\00", align 1
@text.20 = private unnamed_addr constant [73 x i8] c"scale: Y must have stride %lld on axis 0, to be compact, but it has %lld\00", align 1
@text.21 = private unnamed_addr constant [29 x i8] c"scale: the data of Y is NULL\00", align 1
@text.22 = private unnamed_addr constant [78 x i8] c"scale: the byte_offset of Y must be whole elements of 4 bytes, but it is %lld\00", align 1
@text.23 = private unnamed_addr constant [82 x i8] c"scale: Y must be aligned to 4 bytes, but its address is %lld past a multiple of 4\00", align 1
@text.24 = private unnamed_addr constant [90 x i8] c"scale: X may overlap Y, and Y is written; to run in place they must be the very same view\00", align 1
@text.25 = private unnamed_addr constant [57 x i8] c"scale: the number of arguments must be 3, but it is %lld\00", align 1
@text.26 = private unnamed_addr constant [48 x i8] c"scale: a must be a number, but its kind is %lld\00", align 1
@text.27 = private unnamed_addr constant [48 x i8] c"scale: X must be a tensor, but its kind is %lld\00", align 1
@text.28 = private unnamed_addr constant [48 x i8] c"scale: Y must be a tensor, but its kind is %lld\00", align 1
@text.29 = private unnamed_addr constant [2 x i8] c"a\00", align 1
@text.30 = private unnamed_addr constant [7 x i8] c"a: f32\00", align 1
@text.31 = private unnamed_addr constant [2 x i8] c"X\00", align 1
@text.32 = private unnamed_addr constant [20 x i8] c"X: f32[n] align(64)\00", align 1
@text.33 = private unnamed_addr constant [2 x i8] c"Y\00", align 1
@text.34 = private unnamed_addr constant [14 x i8] c"out Y: f32[n]\00", align 1
@text.35 = private unnamed_addr constant [6 x i8] c"scale\00", align 1
@scale.params = private unnamed_addr constant { { ptr, i32, i32, i32, i32, i32, i32, ptr, ptr, i64, i64, i64, ptr, [32 x i8] }, { ptr, i32, i32, i32, i32, i32, i32, ptr, ptr, i64, i64, i64, ptr, [32 x i8] }, { ptr, i32, i32, i32, i32, i32, i32, ptr, ptr, i64, i64, i64, ptr, [32 x i8] } } { { ptr, i32, i32, i32, i32, i32, i32, ptr, ptr, i64, i64, i64, ptr, [32 x i8] } { ptr @text.29, i32 0, i32 73730, i32 0, i32 0, i32 1, i32 0, ptr null, ptr null, i64 -9223372036854775808, i64 1, i64 1, ptr @text.30, [32 x i8] zeroinitializer }, { ptr, i32, i32, i32, i32, i32, i32, ptr, ptr, i64, i64, i64, ptr, [32 x i8] } { ptr @text.31, i32 1, i32 73730, i32 1, i32 0, i32 1, i32 0, ptr null, ptr null, i64 -9223372036854775808, i64 1, i64 64, ptr @text.32, [32 x i8] zeroinitializer }, { ptr, i32, i32, i32, i32, i32, i32, ptr, ptr, i64, i64, i64, ptr, [32 x i8] } { ptr @text.33, i32 2, i32 73730, i32 1, i32 0, i32 1, i32 0, ptr null, ptr null, i64 -9223372036854775808, i64 1, i64 4, ptr @text.34, [32 x i8] zeroinitializer } }
@scale.signature = private unnamed_addr constant { i32, i32, ptr, i32, i32, ptr, ptr, [32 x i8] } { i32 1, i32 1, ptr @text.35, i32 0, i32 3, ptr @scale.params, ptr @scale.packed, [32 x i8] zeroinitializer }

declare i32 @snprintf(ptr, i64, ptr, ...)

; Function Attrs: nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare i64 @llvm.smin.i64(i64, i64) #0

; Function Attrs: cold noinline nounwind
define internal void @sg.set_error(ptr %ctx, ptr %message) #1 {
entry:
  %has_context.not = icmp eq ptr %ctx, null
  br i1 %has_context.not, label %done, label %find_services

find_services:                                    ; preds = %entry
  %services_at = getelementptr i8, ptr %ctx, i64 1024
  %services = load ptr, ptr %services_at, align 8
  %has_services.not = icmp eq ptr %services, null
  br i1 %has_services.not, label %copy, label %find_version

find_version:                                     ; preds = %find_services
  %version = load i64, ptr %services, align 4
  %has_service = icmp ugt i64 %version, 1
  br i1 %has_service, label %serve, label %copy

serve:                                            ; preds = %find_version
  %service_at = getelementptr i8, ptr %services, i64 72
  %service = load ptr, ptr %service_at, align 8
  call void %service(ptr nonnull %ctx, ptr %message) #7
  br label %done

copy:                                             ; preds = %find_version, %find_services
  %0 = call i32 (ptr, i64, ptr, ...) @snprintf(ptr noundef nonnull dereferenceable(1) %ctx, i64 1024, ptr nonnull @sg.plain, ptr %message) #7
  br label %done

done:                                             ; preds = %copy, %serve, %entry
  ret void
}

; Function Attrs: cold noinline nounwind
define internal void @sg.report(ptr %ctx, ptr %format, i64 %a, i64 %b, i64 %c, i64 %d) #1 {
  %message = alloca [1024 x i8], align 1
  %1 = call i32 (ptr, i64, ptr, ...) @snprintf(ptr noundef nonnull dereferenceable(1) %message, i64 1024, ptr %format, i64 %a, i64 %b, i64 %c, i64 %d) #7
  call void @sg.set_error(ptr %ctx, ptr nonnull %message)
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
  %type_name10 = alloca [64 x i8], align 1
  %type_name = alloca [64 x i8], align 1
  %0 = load atomic i32, ptr @sg.detect_cpu_level.plus_one monotonic, align 4
  %1 = icmp eq i32 %0, 0
  br i1 %1, label %detect_cpu, label %4, !prof !1

detect_cpu:                                       ; preds = %entry
  %2 = call i32 @sg.detect_cpu_level()
  %3 = icmp slt i32 %2, 0
  br i1 %3, label %refuse, label %6, !prof !1

4:                                                ; preds = %6, %entry
  %5 = icmp eq ptr %ctx, null
  br i1 %5, label %17, label %8

refuse:                                           ; preds = %detect_cpu
  call void @sg.report(ptr %ctx, ptr nonnull @text, i64 undef, i64 undef, i64 undef, i64 undef)
  br label %exit

6:                                                ; preds = %detect_cpu
  %7 = add nuw i32 %2, 1
  store atomic i32 %7, ptr @sg.detect_cpu_level.plus_one monotonic, align 4
  br label %4

8:                                                ; preds = %4
  %9 = getelementptr i8, ptr %ctx, i64 1024
  %10 = load ptr, ptr %9, align 8
  %11 = icmp eq ptr %10, null
  br i1 %11, label %17, label %12

12:                                               ; preds = %8
  %13 = getelementptr i8, ptr %ctx, i64 1040
  %14 = load atomic i32, ptr %13 unordered, align 4
  %15 = call i32 @llvm.smax.i32(i32 %14, i32 1)
  %16 = zext nneg i32 %15 to i64
  br label %17

17:                                               ; preds = %12, %8, %4
  %18 = phi i64 [ 1, %4 ], [ %16, %12 ], [ 1, %8 ]
  br i1 %5, label %28, label %19

19:                                               ; preds = %17
  %20 = getelementptr i8, ptr %ctx, i64 1024
  %21 = load ptr, ptr %20, align 8
  %22 = icmp eq ptr %21, null
  br i1 %22, label %28, label %23

23:                                               ; preds = %19
  %24 = getelementptr i8, ptr %ctx, i64 1032
  %25 = load i32, ptr %24, align 4
  %26 = call i32 @llvm.smax.i32(i32 %25, i32 1)
  %27 = zext nneg i32 %26 to i64
  br label %28

28:                                               ; preds = %23, %19, %17
  %29 = phi i64 [ 1, %17 ], [ %27, %23 ], [ 1, %19 ]
  %.not = icmp eq i64 %29, 1
  br i1 %.not, label %30, label %refuse1, !prof !2

refuse1:                                          ; preds = %28
  call void @sg.report(ptr %ctx, ptr nonnull @text.1, i64 %29, i64 undef, i64 undef, i64 undef)
  br label %exit

30:                                               ; preds = %28
  %.not27 = icmp eq ptr %X_tensor, null
  br i1 %.not27, label %refuse2, label %31, !prof !1

refuse2:                                          ; preds = %30
  call void @sg.report(ptr %ctx, ptr nonnull @text.2, i64 undef, i64 undef, i64 undef, i64 undef)
  br label %exit

31:                                               ; preds = %30
  %32 = getelementptr i8, ptr %X_tensor, i64 16
  %33 = load i32, ptr %32, align 4
  %.not28 = icmp eq i32 %33, 1
  br i1 %.not28, label %35, label %refuse3, !prof !2

refuse3:                                          ; preds = %31
  %34 = sext i32 %33 to i64
  call void @sg.report(ptr %ctx, ptr nonnull @text.3, i64 %34, i64 undef, i64 undef, i64 undef)
  br label %exit

35:                                               ; preds = %31
  %36 = getelementptr i8, ptr %X_tensor, i64 20
  %37 = load i32, ptr %36, align 4
  %.not29 = icmp eq i32 %37, 73730
  br i1 %.not29, label %41, label %refuse4, !prof !2

refuse4:                                          ; preds = %35
  %38 = zext i32 %37 to i64
  %39 = call ptr @sg.type_name(ptr nonnull %type_name, i64 %38)
  %40 = ptrtoint ptr %39 to i64
  call void @sg.report(ptr %ctx, ptr nonnull @text.4, i64 %40, i64 undef, i64 undef, i64 undef)
  br label %exit

41:                                               ; preds = %35
  %42 = getelementptr i8, ptr %X_tensor, i64 8
  %43 = load i32, ptr %42, align 4
  %44 = sub i32 %43, 1
  %45 = call i32 @llvm.fshl.i32(i32 %44, i32 %44, i32 31)
  switch i32 %45, label %refuse5 [
    i32 0, label %.critedge46
    i32 6, label %.critedge46
    i32 5, label %.critedge46
    i32 1, label %.critedge46
  ], !prof !3

refuse5:                                          ; preds = %41
  %46 = sext i32 %43 to i64
  call void @sg.report(ptr %ctx, ptr nonnull @text.5, i64 %46, i64 undef, i64 undef, i64 undef)
  br label %exit

.critedge46:                                      ; preds = %41, %41, %41, %41
  %47 = getelementptr i8, ptr %X_tensor, i64 24
  %48 = load ptr, ptr %47, align 8
  %.not31 = icmp eq ptr %48, null
  br i1 %.not31, label %refuse6, label %49, !prof !1

refuse6:                                          ; preds = %.critedge46
  call void @sg.report(ptr %ctx, ptr nonnull @text.6, i64 undef, i64 undef, i64 undef, i64 undef)
  br label %exit

49:                                               ; preds = %.critedge46
  %.not33 = icmp eq ptr %Y_tensor, null
  br i1 %.not33, label %refuse7, label %50, !prof !1

refuse7:                                          ; preds = %49
  call void @sg.report(ptr %ctx, ptr nonnull @text.7, i64 undef, i64 undef, i64 undef, i64 undef)
  br label %exit

50:                                               ; preds = %49
  %51 = getelementptr i8, ptr %Y_tensor, i64 16
  %52 = load i32, ptr %51, align 4
  %.not34 = icmp eq i32 %52, 1
  br i1 %.not34, label %54, label %refuse8, !prof !2

refuse8:                                          ; preds = %50
  %53 = sext i32 %52 to i64
  call void @sg.report(ptr %ctx, ptr nonnull @text.8, i64 %53, i64 undef, i64 undef, i64 undef)
  br label %exit

54:                                               ; preds = %50
  %55 = getelementptr i8, ptr %Y_tensor, i64 20
  %56 = load i32, ptr %55, align 4
  %.not35 = icmp eq i32 %56, 73730
  br i1 %.not35, label %60, label %refuse9, !prof !2

refuse9:                                          ; preds = %54
  %57 = zext i32 %56 to i64
  %58 = call ptr @sg.type_name(ptr nonnull %type_name10, i64 %57)
  %59 = ptrtoint ptr %58 to i64
  call void @sg.report(ptr %ctx, ptr nonnull @text.9, i64 %59, i64 undef, i64 undef, i64 undef)
  br label %exit

60:                                               ; preds = %54
  %61 = getelementptr i8, ptr %Y_tensor, i64 8
  %62 = load i32, ptr %61, align 4
  %63 = sub i32 %62, 1
  %64 = call i32 @llvm.fshl.i32(i32 %63, i32 %63, i32 31)
  switch i32 %64, label %refuse11 [
    i32 0, label %.critedge48
    i32 6, label %.critedge48
    i32 5, label %.critedge48
    i32 1, label %.critedge48
  ], !prof !3

refuse11:                                         ; preds = %60
  %65 = sext i32 %62 to i64
  call void @sg.report(ptr %ctx, ptr nonnull @text.10, i64 %65, i64 undef, i64 undef, i64 undef)
  br label %exit

.critedge48:                                      ; preds = %60, %60, %60, %60
  %66 = getelementptr i8, ptr %Y_tensor, i64 24
  %67 = load ptr, ptr %66, align 8
  %.not37 = icmp eq ptr %67, null
  br i1 %.not37, label %refuse12, label %68, !prof !1

refuse12:                                         ; preds = %.critedge48
  call void @sg.report(ptr %ctx, ptr nonnull @text.11, i64 undef, i64 undef, i64 undef, i64 undef)
  br label %exit

68:                                               ; preds = %.critedge48
  %X_extent0 = load i64, ptr %48, align 8
  %69 = icmp slt i64 %X_extent0, 0
  br i1 %69, label %refuse13, label %70, !prof !1

refuse13:                                         ; preds = %68
  call void @sg.report(ptr %ctx, ptr nonnull @text.12, i64 %X_extent0, i64 undef, i64 undef, i64 undef)
  br label %exit

70:                                               ; preds = %68
  %Y_extent0 = load i64, ptr %67, align 8
  %.not39 = icmp eq i64 %Y_extent0, %X_extent0
  br i1 %.not39, label %71, label %refuse15, !prof !2

refuse15:                                         ; preds = %70
  call void @sg.report(ptr %ctx, ptr nonnull @text.14, i64 %X_extent0, i64 %Y_extent0, i64 undef, i64 undef)
  br label %exit

71:                                               ; preds = %70
  %72 = icmp ugt i64 %X_extent0, 2305843009213693951
  br i1 %72, label %refuse16, label %73, !prof !1

refuse16:                                         ; preds = %71
  call void @sg.report(ptr %ctx, ptr nonnull @text.15, i64 %X_extent0, i64 undef, i64 undef, i64 undef)
  br label %exit

73:                                               ; preds = %71
  %74 = getelementptr i8, ptr %X_tensor, i64 32
  %75 = load ptr, ptr %74, align 8
  %.not32 = icmp eq ptr %75, null
  %76 = select i1 %.not32, ptr %48, ptr %75
  %77 = load i64, ptr %76, align 8
  %X_stride0 = select i1 %.not32, i64 1, i64 %77
  %78 = icmp ult i64 %X_extent0, 2
  %79 = icmp eq i64 %X_stride0, 1
  %80 = or i1 %78, %79
  br i1 %80, label %81, label %refuse17, !prof !2

refuse17:                                         ; preds = %73
  call void @sg.report(ptr %ctx, ptr nonnull @text.16, i64 1, i64 %X_stride0, i64 undef, i64 undef)
  br label %exit

81:                                               ; preds = %73
  %82 = icmp eq i64 %X_extent0, 0
  %83 = load ptr, ptr %X_tensor, align 8
  %84 = icmp ne ptr %83, null
  %85 = or i1 %82, %84
  br i1 %85, label %86, label %refuse18, !prof !2

refuse18:                                         ; preds = %81
  call void @sg.report(ptr %ctx, ptr nonnull @text.17, i64 undef, i64 undef, i64 undef, i64 undef)
  br label %exit

86:                                               ; preds = %81
  %87 = getelementptr i8, ptr %X_tensor, i64 40
  %88 = load i64, ptr %87, align 8
  %X_byte_offset = select i1 %82, i64 0, i64 %88
  %89 = and i64 %X_byte_offset, 3
  %.not40 = icmp eq i64 %89, 0
  br i1 %.not40, label %90, label %refuse19, !prof !2

refuse19:                                         ; preds = %86
  call void @sg.report(ptr %ctx, ptr nonnull @text.18, i64 %X_byte_offset, i64 undef, i64 undef, i64 undef)
  br label %exit

90:                                               ; preds = %86
  %X = getelementptr i8, ptr %83, i64 %X_byte_offset
  %91 = ptrtoint ptr %X to i64
  %X_address = select i1 %82, i64 0, i64 %91
  %92 = and i64 %X_address, 63
  %.not41 = icmp eq i64 %92, 0
  br i1 %.not41, label %93, label %refuse20, !prof !2

refuse20:                                         ; preds = %90
  call void @sg.report(ptr %ctx, ptr nonnull @text.19, i64 %92, i64 undef, i64 undef, i64 undef)
  br label %exit

93:                                               ; preds = %90
  %94 = getelementptr i8, ptr %Y_tensor, i64 32
  %95 = load ptr, ptr %94, align 8
  %.not38 = icmp eq ptr %95, null
  %96 = select i1 %.not38, ptr %67, ptr %95
  %97 = load i64, ptr %96, align 8
  %Y_stride0 = select i1 %.not38, i64 1, i64 %97
  %98 = icmp eq i64 %Y_stride0, 1
  %99 = or i1 %78, %98
  br i1 %99, label %100, label %refuse21, !prof !2

refuse21:                                         ; preds = %93
  call void @sg.report(ptr %ctx, ptr nonnull @text.20, i64 1, i64 %Y_stride0, i64 undef, i64 undef)
  br label %exit

100:                                              ; preds = %93
  %101 = load ptr, ptr %Y_tensor, align 8
  %102 = icmp ne ptr %101, null
  %103 = or i1 %82, %102
  br i1 %103, label %104, label %refuse22, !prof !2

refuse22:                                         ; preds = %100
  call void @sg.report(ptr %ctx, ptr nonnull @text.21, i64 undef, i64 undef, i64 undef, i64 undef)
  br label %exit

104:                                              ; preds = %100
  %105 = getelementptr i8, ptr %Y_tensor, i64 40
  %106 = load i64, ptr %105, align 8
  %Y_byte_offset = select i1 %82, i64 0, i64 %106
  %107 = and i64 %Y_byte_offset, 3
  %.not42 = icmp eq i64 %107, 0
  br i1 %.not42, label %108, label %refuse23, !prof !2

refuse23:                                         ; preds = %104
  call void @sg.report(ptr %ctx, ptr nonnull @text.22, i64 %Y_byte_offset, i64 undef, i64 undef, i64 undef)
  br label %exit

108:                                              ; preds = %104
  %Y = getelementptr i8, ptr %101, i64 %Y_byte_offset
  %109 = ptrtoint ptr %Y to i64
  %Y_address = select i1 %82, i64 0, i64 %109
  %110 = and i64 %Y_address, 3
  %.not43 = icmp eq i64 %110, 0
  br i1 %.not43, label %111, label %refuse24, !prof !2

refuse24:                                         ; preds = %108
  call void @sg.report(ptr %ctx, ptr nonnull @text.23, i64 %110, i64 undef, i64 undef, i64 undef)
  br label %exit

111:                                              ; preds = %108
  %112 = sub i64 %Y_address, %X_address
  %113 = shl nuw nsw i64 %X_extent0, 2
  %114 = icmp slt i64 %112, %113
  %115 = sub nsw i64 0, %113
  %116 = icmp sgt i64 %112, %115
  %117 = select i1 %114, i1 %116, i1 false
  %118 = icmp ne i64 %Y_address, %X_address
  %or.cond = and i1 %117, %118
  br i1 %or.cond, label %refuse25, label %119

refuse25:                                         ; preds = %111
  call void @sg.report(ptr %ctx, ptr nonnull @text.24, i64 undef, i64 undef, i64 undef, i64 undef)
  br label %exit

119:                                              ; preds = %111
  br i1 %82, label %exit, label %120

120:                                              ; preds = %119
  %121 = icmp sgt i64 %X_extent0, 3145727
  br i1 %121, label %122, label %136

122:                                              ; preds = %120
  %123 = add nuw nsw i64 %X_extent0, 8191
  %124 = lshr i64 %123, 13
  %125 = icmp ugt i64 %18, 1
  br i1 %125, label %126, label %135

126:                                              ; preds = %122
  store ptr %ctx, ptr %lanes, align 8
  %127 = getelementptr inbounds i8, ptr %lanes, i64 8
  store float %a, ptr %127, align 4
  %128 = getelementptr inbounds i8, ptr %lanes, i64 16
  store i64 %X_extent0, ptr %128, align 8
  %129 = getelementptr inbounds i8, ptr %lanes, i64 24
  store ptr %X, ptr %129, align 8
  %130 = getelementptr inbounds i8, ptr %lanes, i64 32
  store ptr %Y, ptr %130, align 8
  %131 = getelementptr i8, ptr %ctx, i64 1024
  %132 = load ptr, ptr %131, align 8
  %133 = getelementptr i8, ptr %132, i64 24
  %134 = load ptr, ptr %133, align 8
  call void %134(ptr %ctx, i64 %124, ptr nonnull @scale_Y_streaming.x86-64-v3.task, ptr nonnull %lanes)
  br label %exit

135:                                              ; preds = %122
  call void @scale_Y_streaming.x86-64-v3(ptr %ctx, i64 0, i64 %124, i64 0, float %a, i64 %X_extent0, ptr %X, ptr %Y)
  br label %exit

136:                                              ; preds = %120
  %137 = add nuw nsw i64 %X_extent0, 8191
  %138 = lshr i64 %137, 13
  %139 = icmp sgt i64 %X_extent0, 87381
  %140 = icmp ugt i64 %18, 1
  %or.cond49 = select i1 %139, i1 %140, i1 false
  br i1 %or.cond49, label %141, label %.critedge

141:                                              ; preds = %136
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

.critedge:                                        ; preds = %136
  call void @scale_Y.x86-64-v3(ptr %ctx, i64 0, i64 %138, i64 0, float %a, i64 %X_extent0, ptr %X, ptr %Y)
  br label %exit

exit:                                             ; preds = %141, %.critedge, %126, %135, %119, %refuse25, %refuse24, %refuse23, %refuse22, %refuse21, %refuse20, %refuse19, %refuse18, %refuse17, %refuse16, %refuse15, %refuse13, %refuse12, %refuse11, %refuse9, %refuse8, %refuse7, %refuse6, %refuse5, %refuse4, %refuse3, %refuse2, %refuse1, %refuse
  %status = phi i32 [ 13, %refuse ], [ 5, %refuse1 ], [ 2, %refuse2 ], [ 3, %refuse3 ], [ 4, %refuse4 ], [ 5, %refuse5 ], [ 2, %refuse6 ], [ 2, %refuse7 ], [ 3, %refuse8 ], [ 4, %refuse9 ], [ 5, %refuse11 ], [ 2, %refuse12 ], [ 6, %refuse13 ], [ 6, %refuse15 ], [ 13, %refuse16 ], [ 7, %refuse17 ], [ 2, %refuse18 ], [ 8, %refuse19 ], [ 9, %refuse20 ], [ 7, %refuse21 ], [ 2, %refuse22 ], [ 8, %refuse23 ], [ 9, %refuse24 ], [ 10, %refuse25 ], [ 0, %119 ], [ 0, %135 ], [ 0, %126 ], [ 0, %.critedge ], [ 0, %141 ]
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
  store <32 x float> %17, ptr %18, align 32, !nontemporal !4
  br label %35

23:                                               ; preds = %for_iio
  %24 = and i64 %19, 12
  %25 = icmp eq i64 %24, 0
  br i1 %25, label %26, label %27

26:                                               ; preds = %23
  store <32 x float> %17, ptr %18, align 16, !nontemporal !4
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
  br i1 %.not, label %end_iio, label %for_iio, !llvm.loop !5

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
  store <8 x float> %53, ptr %54, align 32, !nontemporal !4
  br label %64

59:                                               ; preds = %for_iii_part
  %60 = and i64 %55, 12
  %61 = icmp eq i64 %60, 0
  br i1 %61, label %62, label %63

62:                                               ; preds = %59
  store <8 x float> %53, ptr %54, align 16, !nontemporal !4
  br label %64

63:                                               ; preds = %59
  store <8 x float> %53, ptr %54, align 4
  br label %64

64:                                               ; preds = %62, %63, %58
  %65 = add nuw nsw i64 %iii_part, 1
  %.not7 = icmp eq i64 %65, %iii_part_steady
  br i1 %.not7, label %end_iii_part, label %for_iii_part, !llvm.loop !7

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
  store <8 x float> %82, ptr %83, align 32, !nontemporal !4
  br label %121

91:                                               ; preds = %86
  %92 = and i64 %87, 12
  %93 = icmp eq i64 %92, 0
  br i1 %93, label %94, label %95

94:                                               ; preds = %91
  store <8 x float> %82, ptr %83, align 16, !nontemporal !4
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
  store <4 x float> %98, ptr %83, align 16, !nontemporal !4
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
  br i1 %.not, label %end_iio, label %for_iio, !llvm.loop !8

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
  br i1 %.not7, label %end_iii_part, label %for_iii_part, !llvm.loop !9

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

; Function Attrs: cold uwtable
define internal i32 @sg.detect_cpu_level() #5 {
  %1 = call { i32, i32, i32, i32 } asm sideeffect "cpuid", "={ax},={bx},={cx},={dx},{ax},{cx}"(i32 0, i32 0) #7
  %2 = call { i32, i32, i32, i32 } asm sideeffect "cpuid", "={ax},={bx},={cx},={dx},{ax},{cx}"(i32 1, i32 0) #7
  %3 = extractvalue { i32, i32, i32, i32 } %2, 2
  %4 = call { i32, i32, i32, i32 } asm sideeffect "cpuid", "={ax},={bx},={cx},={dx},{ax},{cx}"(i32 7, i32 0) #7
  %5 = call { i32, i32, i32, i32 } asm sideeffect "cpuid", "={ax},={bx},={cx},={dx},{ax},{cx}"(i32 7, i32 0) #7
  %6 = call { i32, i32, i32, i32 } asm sideeffect "cpuid", "={ax},={bx},={cx},={dx},{ax},{cx}"(i32 7, i32 0) #7
  %7 = call { i32, i32, i32, i32 } asm sideeffect "cpuid", "={ax},={bx},={cx},={dx},{ax},{cx}"(i32 7, i32 1) #7
  %8 = call { i32, i32, i32, i32 } asm sideeffect "cpuid", "={ax},={bx},={cx},={dx},{ax},{cx}"(i32 -2147483647, i32 0) #7
  %9 = call { i32, i32, i32, i32 } asm sideeffect "cpuid", "={ax},={bx},={cx},={dx},{ax},{cx}"(i32 7, i32 1) #7
  %10 = and i32 %3, 134217728
  %.not = icmp eq i32 %10, 0
  br i1 %.not, label %choose, label %ask_system

ask_system:                                       ; preds = %0
  %11 = call { i32, i32 } asm sideeffect "xgetbv", "={ax},={dx},{cx}"(i32 0) #7
  %12 = extractvalue { i32, i32 } %11, 0
  %13 = and i32 %12, 6
  %14 = icmp eq i32 %13, 6
  br label %choose

choose:                                           ; preds = %ask_system, %0
  %15 = phi i1 [ false, %0 ], [ %14, %ask_system ]
  %16 = extractvalue { i32, i32, i32, i32 } %8, 2
  %17 = extractvalue { i32, i32, i32, i32 } %1, 0
  %18 = icmp ugt i32 %17, 6
  %19 = extractvalue { i32, i32, i32, i32 } %4, 1
  %20 = and i32 %19, 296
  %21 = and i32 %3, 819466753
  %22 = icmp eq i32 %21, 819466753
  %23 = and i1 %15, %22
  %24 = icmp eq i32 %20, 296
  %25 = select i1 %18, i1 %24, i1 false
  %26 = and i1 %23, %25
  %27 = and i32 %16, 33
  %28 = icmp eq i32 %27, 33
  %29 = and i1 %26, %28
  %not. = xor i1 %29, true
  %30 = sext i1 %not. to i32
  ret i32 %30
}

; Function Attrs: nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare i64 @llvm.smax.i64(i64, i64) #0

; Function Attrs: nocallback nofree nosync nounwind willreturn memory(argmem: read)
declare <8 x float> @llvm.masked.load.v8f32.p0(ptr nocapture, i32 immarg, <8 x i1>, <8 x float>) #6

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
  call void @sg.report(ptr %0, ptr nonnull @text.25, i64 %9, i64 poison, i64 poison, i64 poison)
  br label %common.ret

10:                                               ; preds = %7, %7
  %11 = getelementptr i8, ptr %1, i64 16
  %12 = load i32, ptr %11, align 4
  %13 = icmp eq i32 %12, 7
  br i1 %13, label %15, label %refuse2

refuse1:                                          ; preds = %7
  %14 = sext i32 %8 to i64
  call void @sg.report(ptr %0, ptr nonnull @text.26, i64 %14, i64 poison, i64 poison, i64 poison)
  br label %common.ret

15:                                               ; preds = %10
  %16 = getelementptr i8, ptr %1, i64 32
  %17 = load i32, ptr %16, align 4
  %18 = icmp eq i32 %17, 7
  br i1 %18, label %20, label %refuse3

refuse2:                                          ; preds = %10
  %19 = sext i32 %12 to i64
  call void @sg.report(ptr %0, ptr nonnull @text.27, i64 %19, i64 poison, i64 poison, i64 poison)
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
  call void @sg.report(ptr %0, ptr nonnull @text.28, i64 %33, i64 poison, i64 poison, i64 poison)
  br label %common.ret
}

; Function Attrs: uwtable
define dso_local ptr @scale_signature() #4 {
  ret ptr @scale.signature
}

; Function Attrs: nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare i32 @llvm.smax.i32(i32, i32) #0

; Function Attrs: nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare i32 @llvm.fshl.i32(i32, i32, i32) #0

attributes #0 = { nocallback nofree nosync nounwind speculatable willreturn memory(none) }
attributes #1 = { cold noinline nounwind }
attributes #2 = { optsize uwtable "target-cpu"="x86-64" }
attributes #3 = { nounwind alignstack=32 uwtable "no-jump-tables"="true" "target-cpu"="x86-64-v3" }
attributes #4 = { uwtable "target-cpu"="x86-64" }
attributes #5 = { cold uwtable "target-cpu"="x86-64" }
attributes #6 = { nocallback nofree nosync nounwind willreturn memory(argmem: read) }
attributes #7 = { nounwind }

!llvm.module.flags = !{!0}

!0 = !{i32 8, !"PIC Level", i32 2}
!1 = !{!"branch_weights", i32 1, i32 1048575}
!2 = !{!"branch_weights", i32 1048575, i32 1}
!3 = !{!"branch_weights", i32 1, i32 4194300, i32 1, i32 1, i32 1}
!4 = !{i32 1}
!5 = distinct !{!5, !6}
!6 = !{!"llvm.loop.align", i32 32}
!7 = distinct !{!7, !6}
!8 = distinct !{!8, !6}
!9 = distinct !{!9, !6}
