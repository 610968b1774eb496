; Calls a kernel under tvm-ffi's packed convention. The library may be loaded anywhere, so it brings
; its own context, and looks for tvm-ffi only when it has a refusal to report.

declare ptr @aligned_alloc(i64, i64)
declare void @free(ptr)
declare ptr @dlsym(ptr, ptr)
declare i32 @sched_getaffinity(i32, i64, ptr)
declare i32 @__sched_cpucount(i64, ptr)
declare i32 @pthread_create(ptr, ptr, ptr, ptr)
declare i32 @pthread_join(i64, ptr)

; As in abi.h. tvm-ffi's Any has the layout of sg_value, and the same numbers for its kinds.
%sg.context = type { [1024 x i8], ptr, i32, i32, i32, i32, [5 x ptr] }
%sg.value = type { i32, i32, i64 }
%sg.job = type { i64, i64, i64, ptr, ptr } ; next turn, turns, threads, task, closure
%sg.worker = type { ptr, i64 }             ; job, number

@sg.own_services = private constant { i64, ptr, ptr, ptr, [5 x ptr] } {
  i64 1, ptr @sg.acquire_scratch, ptr @sg.release_scratch, ptr @sg.parallel_for, [5 x ptr] zeroinitializer }

define internal ptr @sg.acquire_scratch(ptr %ctx, i64 %bytes) nounwind {
  %scratch = call ptr @aligned_alloc(i64 64, i64 %bytes)
  ret ptr %scratch
}

define internal void @sg.release_scratch(ptr %ctx, ptr %scratch) nounwind {
  call void @free(ptr %scratch)
  ret void
}

; Threads last for one loop, so nothing outlives a call, a fork or an unloading.
define internal void @sg.parallel_for(ptr %ctx, i64 %turns, ptr %task, ptr %closure) nounwind {
  %job = alloca %sg.job, align 64
  %caller = alloca %sg.worker
  %threads_at = getelementptr %sg.context, ptr %ctx, i64 0, i32 4
  %narrow_threads = load i32, ptr %threads_at
  %threads = sext i32 %narrow_threads to i64
  %job1 = insertvalue %sg.job zeroinitializer, i64 %turns, 1
  %job2 = insertvalue %sg.job %job1, i64 %threads, 2
  %job3 = insertvalue %sg.job %job2, ptr %task, 3
  %job4 = insertvalue %sg.job %job3, ptr %closure, 4
  store %sg.job %job4, ptr %job
  %first = insertvalue %sg.worker zeroinitializer, ptr %job, 0
  store %sg.worker %first, ptr %caller
  call ptr @sg.work(ptr %caller)
  ret void
}

; Starts worker `number` if there is a core and a turn left for it. Returns its thread, or 0.
define internal i64 @sg.recruit(ptr %job, i64 %number, i64 %turns, i64 %threads, ptr %worker) nounwind {
entry:
  %thread_at = alloca i64
  %next = load atomic i64, ptr %job monotonic, align 8
  %left = sub i64 %turns, %next
  %useful = call i64 @llvm.smin.i64(i64 %left, i64 %threads)
  %is_wanted = icmp slt i64 %number, %useful
  br i1 %is_wanted, label %start, label %none

start:
  %with_job = insertvalue %sg.worker poison, ptr %job, 0
  %described = insertvalue %sg.worker %with_job, i64 %number, 1
  store %sg.worker %described, ptr %worker
  %error = call i32 @pthread_create(ptr %thread_at, ptr null, ptr @sg.work, ptr %worker)
  %is_started = icmp eq i32 %error, 0
  br i1 %is_started, label %started, label %none

started:
  %thread = load i64, ptr %thread_at
  ret i64 %thread

none:
  ret i64 0
}

define internal void @sg.await(i64 %thread) nounwind {
entry:
  %exists = icmp ne i64 %thread, 0
  br i1 %exists, label %join, label %done

join:
  call i32 @pthread_join(i64 %thread, ptr null)
  br label %done

done:
  ret void
}

; Each worker recruits two more, so a short loop is over before many are started.
define internal ptr @sg.work(ptr %worker) nounwind {
entry:
  %left_worker = alloca %sg.worker
  %right_worker = alloca %sg.worker
  %self = load %sg.worker, ptr %worker
  %job = extractvalue %sg.worker %self, 0
  %number = extractvalue %sg.worker %self, 1
  %fixed_at = getelementptr %sg.job, ptr %job, i64 0, i32 1
  %fixed = load { i64, i64, ptr, ptr }, ptr %fixed_at
  %turns = extractvalue { i64, i64, ptr, ptr } %fixed, 0
  %threads = extractvalue { i64, i64, ptr, ptr } %fixed, 1
  %task = extractvalue { i64, i64, ptr, ptr } %fixed, 2
  %closure = extractvalue { i64, i64, ptr, ptr } %fixed, 3
  %twice = shl i64 %number, 1
  %left_number = add i64 %twice, 1
  %right_number = add i64 %twice, 2
  %left = call i64 @sg.recruit(ptr %job, i64 %left_number, i64 %turns, i64 %threads, ptr %left_worker)
  %right = call i64 @sg.recruit(ptr %job, i64 %right_number, i64 %turns, i64 %threads, ptr %right_worker)
  %chunks = mul i64 %threads, 8
  %share = udiv i64 %turns, %chunks
  %chunk = add i64 %share, 1
  br label %claim

claim:
  %begin = atomicrmw add ptr %job, i64 %chunk monotonic
  %has_work = icmp slt i64 %begin, %turns
  br i1 %has_work, label %run, label %finish

run:
  %past = add i64 %begin, %chunk
  %end = call i64 @llvm.smin.i64(i64 %past, i64 %turns)
  call void %task(ptr %closure, i64 %begin, i64 %end, i64 %number)
  br label %claim

finish:
  call void @sg.await(i64 %left)
  call void @sg.await(i64 %right)
  ret ptr null
}

define internal i32 @sg.usable_cores() nounwind {
  %mask = alloca [64 x i64]
  %error = call i32 @sched_getaffinity(i32 0, i64 512, ptr %mask)
  %is_known = icmp eq i32 %error, 0
  %known_bytes = select i1 %is_known, i64 512, i64 0
  %cores = call i32 @__sched_cpucount(i64 %known_bytes, ptr %mask)
  ret i32 %cores
}

@sg.raise_name = private unnamed_addr constant [29 x i8] c"TVMFFIErrorSetRaisedFromCStr\00"
@sg.type_error = private unnamed_addr constant [10 x i8] c"TypeError\00"
@sg.value_error = private unnamed_addr constant [11 x i8] c"ValueError\00"
@sg.memory_error = private unnamed_addr constant [12 x i8] c"MemoryError\00"

define internal void @sg.raise(i32 %status, ptr %message) cold nounwind {
entry:
  %raise = call ptr @dlsym(ptr null, ptr @sg.raise_name)
  %is_present = icmp ne ptr %raise, null
  br i1 %is_present, label %report, label %done

report:
  %is_args = icmp eq i32 %status, 1
  %is_dtype = icmp eq i32 %status, 4
  %is_memory = icmp eq i32 %status, 14
  %is_type = or i1 %is_args, %is_dtype
  %other = select i1 %is_memory, ptr @sg.memory_error, ptr @sg.value_error
  %kind = select i1 %is_type, ptr @sg.type_error, ptr %other
  call void %raise(ptr %kind, ptr %message)
  br label %done

done:
  ret void
}

; A Tensor object, of kind 70, holds its DLTensor 24 bytes in. A kernel has at most 64 parameters,
; and refuses more arguments without reading them.
define internal i32 @sg.tvm_ffi_call(ptr %packed, ptr %args, i32 %count, ptr %result) noinline {
entry:
  %ctx = alloca %sg.context
  %values = alloca [64 x %sg.value]
  %wide_count = sext i32 %count to i64
  %copied = call i64 @llvm.smin.i64(i64 %wide_count, i64 64)
  br label %test

test:
  %position = phi i64 [ 0, %entry ], [ %next, %convert ]
  %has_more = icmp slt i64 %position, %copied
  br i1 %has_more, label %convert, label %call

convert:
  %from = getelementptr %sg.value, ptr %args, i64 %position
  %given = load %sg.value, ptr %from
  %kind = extractvalue %sg.value %given, 0
  %object = extractvalue %sg.value %given, 2
  %tensor = add i64 %object, 24
  %unwrapped = insertvalue %sg.value { i32 7, i32 0, i64 0 }, i64 %tensor, 2
  %is_object = icmp eq i32 %kind, 70
  %value = select i1 %is_object, %sg.value %unwrapped, %sg.value %given
  %to = getelementptr %sg.value, ptr %values, i64 %position
  store %sg.value %value, ptr %to
  %next = add i64 %position, 1
  br label %test

call:
  %cores = call i32 @sg.usable_cores()
  %head_at = getelementptr %sg.context, ptr %ctx, i64 0, i32 1
  %head = insertvalue { ptr, i32, i32, i32 } { ptr @sg.own_services, i32 1, i32 0, i32 0 }, i32 %cores, 3
  store { ptr, i32, i32, i32 } %head, ptr %head_at
  store i8 0, ptr %ctx
  %status = call i32 %packed(ptr %ctx, ptr %values, i32 %count)
  %is_ok = icmp eq i32 %status, 0
  br i1 %is_ok, label %succeeded, label %refused

succeeded:
  store %sg.value zeroinitializer, ptr %result
  ret i32 0

refused:
  call void @sg.raise(i32 %status, ptr %ctx)
  ret i32 -1
}
