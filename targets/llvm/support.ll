; Small routines that kernels share. Those that a module does not use are dropped from it.
; module.cc puts the target's definition of the type %size_t before this text.

declare i32 @snprintf(ptr, %size_t, ptr, ...)
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
declare i64 @llvm.abs.i64(i64, i1)
declare i64 @llvm.smin.i64(i64, i64)
declare i64 @llvm.cttz.i64(i64, i1)
declare i64 @llvm.ctpop.i64(i64)

; Gives the context a message, if there is a context. Services of version 2 keep threads' messages
; apart. Without them it goes straight into the `error` field, which comes first.
define internal void @sg.set_error(ptr %ctx, ptr %message) cold noinline nounwind {
entry:
  %has_context = icmp ne ptr %ctx, null
  br i1 %has_context, label %find_services, label %done

find_services:
  %services_at = getelementptr i8, ptr %ctx, i64 1024
  %services = load ptr, ptr %services_at
  %has_services = icmp ne ptr %services, null
  br i1 %has_services, label %find_version, label %copy

find_version:
  %version = load i64, ptr %services
  %has_service = icmp uge i64 %version, 2
  br i1 %has_service, label %serve, label %copy

serve:
  ; After the version, set_error is the ninth function of sg_services.
  %service_at = getelementptr { i64, [9 x ptr] }, ptr %services, i64 0, i32 1, i64 8
  %service = load ptr, ptr %service_at
  call void %service(ptr %ctx, ptr %message)
  br label %done

copy:
  call i32 (ptr, %size_t, ptr, ...) @snprintf(ptr %ctx, %size_t 1024, ptr @sg.plain, ptr %message)
  br label %done

done:
  ret void
}

define internal void @sg.report(ptr %ctx, ptr %format, i64 %a, i64 %b, i64 %c, i64 %d) cold noinline nounwind {
  %message = alloca [1024 x i8]
  call i32 (ptr, %size_t, ptr, ...) @snprintf(ptr %message, %size_t 1024, ptr %format, i64 %a, i64 %b, i64 %c, i64 %d)
  call void @sg.set_error(ptr %ctx, ptr %message)
  ret void
}

@sg.type_prefixes = private unnamed_addr constant [7 x [8 x i8]] [
  [8 x i8] c"i\00\00\00\00\00\00\00", [8 x i8] c"u\00\00\00\00\00\00\00", [8 x i8] c"f\00\00\00\00\00\00\00",
  [8 x i8] c"handle\00\00", [8 x i8] c"bf\00\00\00\00\00\00", [8 x i8] c"complex\00", [8 x i8] c"bool\00\00\00\00"]
@sg.one_lane = private unnamed_addr constant [7 x i8] c"%s%lld\00"
@sg.many_lanes = private unnamed_addr constant [12 x i8] c"%s%lldx%lld\00"
@sg.plain = private unnamed_addr constant [3 x i8] c"%s\00"
@sg.unknown_type = private unnamed_addr constant [31 x i8] c"%.0s%lld bits x%lld, code %lld\00"

; Spells a DLDataType as the language does, into 64 bytes.
define internal ptr @sg.type_name(ptr %text, i64 %dtype) cold noinline nounwind {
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
  call i32 (ptr, %size_t, ptr, ...) @snprintf(ptr %text, %size_t 64, ptr %format, ptr %prefix, i64 %bits, i64 %lanes, i64 %code)
  ret ptr %text
}

; Whether whole steps along the axes whose strides are under `below` can add up to between
; `target - slack` and `target`. `axes` holds `count` pairs of an extent and a stride. The axes with
; the largest stride are tried first. Once `budget` is spent, the answer is yes.
define internal i1 @sg.can_reach(ptr %axes, i64 %count, i64 %below, i64 %target, i64 %slack, ptr %budget) noinline nounwind {
entry:
  br label %survey

survey:
  %axis = phi i64 [ 0, %entry ], [ %next_axis, %visit ]
  %total = phi i64 [ 0, %entry ], [ %next_total, %visit ]
  %largest = phi i64 [ 0, %entry ], [ %next_largest, %visit ]
  %steps = phi i64 [ 0, %entry ], [ %next_steps, %visit ]
  %has_more = icmp slt i64 %axis, %count
  br i1 %has_more, label %visit, label %judge

visit:
  %extent_at = getelementptr [2 x i64], ptr %axes, i64 %axis, i64 0
  %stride_at = getelementptr [2 x i64], ptr %axes, i64 %axis, i64 1
  %extent = load i64, ptr %extent_at
  %signed_stride = load i64, ptr %stride_at
  %stride_size = call i64 @llvm.abs.i64(i64 %signed_stride, i1 false)
  %own_steps = sub i64 %extent, 1
  %can_step = icmp sgt i64 %own_steps, 0
  %is_left = icmp ult i64 %stride_size, %below
  %counts = and i1 %can_step, %is_left
  %stride = select i1 %counts, i64 %stride_size, i64 0
  %reach = mul i64 %stride, %own_steps
  %next_total = add i64 %total, %reach
  %is_larger = icmp sgt i64 %stride, %largest
  %is_equal = icmp eq i64 %stride, %largest
  %joined_steps = add i64 %steps, %own_steps
  %kept_steps = select i1 %is_equal, i64 %joined_steps, i64 %steps
  %next_steps = select i1 %is_larger, i64 %own_steps, i64 %kept_steps
  %next_largest = select i1 %is_larger, i64 %stride, i64 %largest
  %next_axis = add i64 %axis, 1
  br label %survey

judge:
  %least = sub i64 %target, %slack
  %is_negative = icmp slt i64 %target, 0
  %is_too_far = icmp sgt i64 %least, %total
  %is_out = or i1 %is_negative, %is_too_far
  br i1 %is_out, label %no, label %within

within:
  %has_no_axis = icmp eq i64 %largest, 0
  br i1 %has_no_axis, label %yes, label %prepare

prepare:
  %own_reach = mul i64 %largest, %steps
  %others_reach = sub i64 %total, %own_reach
  %fitting = udiv i64 %target, %largest
  %most = call i64 @llvm.smin.i64(i64 %fitting, i64 %steps)
  br label %choose

choose:
  %taken = phi i64 [ %most, %prepare ], [ %fewer, %recurse ]
  %covered = mul i64 %taken, %largest
  %least_left = sub i64 %least, %covered
  %is_a_count = icmp sge i64 %taken, 0
  %others_suffice = icmp sle i64 %least_left, %others_reach
  %is_worth_trying = and i1 %is_a_count, %others_suffice
  br i1 %is_worth_trying, label %spend, label %no

spend:
  %before = load i64, ptr %budget
  %after = sub i64 %before, 1
  store i64 %after, ptr %budget
  %is_spent = icmp slt i64 %after, 0
  br i1 %is_spent, label %yes, label %recurse

recurse:
  %left = sub i64 %target, %covered
  %found = call i1 @sg.can_reach(ptr %axes, i64 %count, i64 %largest, i64 %left, i64 %slack, ptr %budget)
  %fewer = sub i64 %taken, 1
  br i1 %found, label %yes, label %choose

yes:
  ret i1 true

no:
  ret i1 false
}

; Emulates a masked load or store: copies the lanes whose bits are set, each `size` bytes,
; between two addresses with strides in bytes. Adjacent lanes go 16 bytes at a time.
define internal void @sg.copy_lanes(ptr %to, i64 %to_step, ptr %from, i64 %from_step, i64 %lanes, i64 %size) alwaysinline nounwind {
entry:
  %to_is_dense = icmp eq i64 %to_step, %size
  %from_is_dense = icmp eq i64 %from_step, %size
  %is_dense = and i1 %to_is_dense, %from_is_dense
  %run_lanes = udiv i64 16, %size
  %run_end = shl i64 1, %run_lanes
  %run = sub i64 %run_end, 1
  br label %test

test:
  %left = phi i64 [ %lanes, %entry ], [ %rest, %copy_lane ], [ %after_run, %copy_run ]
  %is_done = icmp eq i64 %left, 0
  br i1 %is_done, label %done, label %copy

copy:
  %lane = call i64 @llvm.cttz.i64(i64 %left, i1 true)
  %to_offset = mul i64 %lane, %to_step
  %from_offset = mul i64 %lane, %from_step
  %to_lane = getelementptr i8, ptr %to, i64 %to_offset
  %from_lane = getelementptr i8, ptr %from, i64 %from_offset
  %ahead = lshr i64 %left, %lane
  %in_run = and i64 %ahead, %run
  %is_whole = icmp eq i64 %in_run, %run
  %is_run = and i1 %is_dense, %is_whole
  br i1 %is_run, label %copy_run, label %copy_lane

copy_run:
  call void @llvm.memcpy.p0.p0.i64(ptr %to_lane, ptr %from_lane, i64 16, i1 false)
  %copied = shl i64 %run, %lane
  %after_run = xor i64 %left, %copied
  br label %test

copy_lane:
  call void @llvm.memcpy.p0.p0.i64(ptr %to_lane, ptr %from_lane, i64 %size, i1 false)
  %below = sub i64 %left, 1
  %rest = and i64 %left, %below
  br label %test

done:
  ret void
}
