; Generated from tvm_ffi.c by tvm_ffi.sh. Do not edit.

%struct.sg_services = type { i64, ptr, ptr, ptr, ptr, ptr, ptr, ptr, ptr, ptr, ptr, ptr, ptr, ptr }
%struct.sg_value = type { i32, i32, %union.anon }
%union.anon = type { i64 }
%struct.sg_context = type { [1024 x i8], ptr, i32, i32, i32, i32, [5 x ptr] }
%struct.sg_loop = type { i64, i64, i64, ptr, ptr }
%struct.sg_worker = type { ptr, i64 }

@sg_own_services = internal constant %struct.sg_services { i64 1, ptr @sg_acquire_scratch, ptr @sg_release_scratch, ptr @sg_parallel_for, ptr null, ptr null, ptr null, ptr null, ptr null, ptr null, ptr null, ptr null, ptr null, ptr null }, align 8
@.str = private unnamed_addr constant [29 x i8] c"TVMFFIErrorSetRaisedFromCStr\00", align 1
@.str.1 = private unnamed_addr constant [10 x i8] c"TypeError\00", align 1
@.str.2 = private unnamed_addr constant [12 x i8] c"MemoryError\00", align 1
@.str.3 = private unnamed_addr constant [11 x i8] c"ValueError\00", align 1

define range(i32 -1, 1) i32 @sg_tvm_ffi_call(ptr nocapture noundef readonly %packed, ptr nocapture noundef readonly %args, i32 noundef %count, ptr nocapture noundef writeonly %result) local_unnamed_addr #0 {
entry:
  %mask.i = alloca [64 x i64], align 16
  %values = alloca [64 x %struct.sg_value], align 16
  %ctx = alloca %struct.sg_context, align 8
  call void @llvm.lifetime.start.p0(i64 1024, ptr nonnull %values) #6
  %0 = tail call i32 @llvm.smin.i32(i32 %count, i32 64)
  %cond.i = sext i32 %0 to i64
  %cmp19 = icmp sgt i32 %count, 0
  br i1 %cmp19, label %for.body, label %for.cond.cleanup

for.cond.cleanup:                                 ; preds = %for.body, %entry
  call void @llvm.lifetime.start.p0(i64 1088, ptr nonnull %ctx) #6
  store i8 0, ptr %ctx, align 8
  %services = getelementptr inbounds i8, ptr %ctx, i64 1024
  store ptr @sg_own_services, ptr %services, align 8
  %device_type = getelementptr inbounds i8, ptr %ctx, i64 1032
  store i32 1, ptr %device_type, align 8
  %device_id = getelementptr inbounds i8, ptr %ctx, i64 1036
  store i32 0, ptr %device_id, align 4
  call void @llvm.lifetime.start.p0(i64 512, ptr nonnull %mask.i) #6
  %call.i = call i32 @sched_getaffinity(i32 noundef 0, i64 noundef 512, ptr noundef nonnull %mask.i) #7
  %cmp.i = icmp eq i32 %call.i, 0
  br i1 %cmp.i, label %cond.true.i, label %sg_usable_cores.exit

cond.true.i:                                      ; preds = %for.cond.cleanup
  %call2.i = call i32 @__sched_cpucount(i64 noundef 512, ptr noundef nonnull %mask.i) #7
  br label %sg_usable_cores.exit

sg_usable_cores.exit:                             ; preds = %for.cond.cleanup, %cond.true.i
  %cond.i18 = phi i32 [ %call2.i, %cond.true.i ], [ 1, %for.cond.cleanup ]
  call void @llvm.lifetime.end.p0(i64 512, ptr nonnull %mask.i) #6
  %threads = getelementptr inbounds i8, ptr %ctx, i64 1040
  store i32 %cond.i18, ptr %threads, align 8
  %call6 = call i32 %packed(ptr noundef nonnull %ctx, ptr noundef nonnull %values, i32 noundef %count) #7
  %cmp7.not = icmp eq i32 %call6, 0
  br i1 %cmp7.not, label %if.end, label %if.then

for.body:                                         ; preds = %entry, %for.body
  %i.020 = phi i64 [ %inc, %for.body ], [ 0, %entry ]
  %arrayidx = getelementptr inbounds [64 x %struct.sg_value], ptr %values, i64 0, i64 %i.020
  %arrayidx2 = getelementptr inbounds %struct.sg_value, ptr %args, i64 %i.020
  %1 = load i64, ptr %arrayidx2, align 8
  %2 = getelementptr inbounds i8, ptr %arrayidx2, i64 8
  %3 = load i64, ptr %2, align 8
  %4 = and i64 %1, 4294967295
  %cmp.not.i = icmp eq i64 %4, 70
  %5 = add nuw i64 %3, 24
  %retval.sroa.4.0.i = select i1 %cmp.not.i, i64 %5, i64 %3
  %retval.sroa.0.0.insert.insert.i = select i1 %cmp.not.i, i64 7, i64 %1
  store i64 %retval.sroa.0.0.insert.insert.i, ptr %arrayidx, align 16
  %tmp.sroa.4.0.arrayidx.sroa_idx = getelementptr inbounds i8, ptr %arrayidx, i64 8
  store i64 %retval.sroa.4.0.i, ptr %tmp.sroa.4.0.arrayidx.sroa_idx, align 8
  %inc = add nuw nsw i64 %i.020, 1
  %exitcond.not = icmp eq i64 %inc, %cond.i
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body, !llvm.loop !2

if.then:                                          ; preds = %sg_usable_cores.exit
  call fastcc void @sg_raise(i32 noundef %call6, ptr noundef nonnull %ctx) #8
  br label %cleanup

if.end:                                           ; preds = %sg_usable_cores.exit
  store i32 0, ptr %result, align 8
  %.compoundliteral.sroa.2.0..sroa_idx = getelementptr inbounds i8, ptr %result, i64 4
  store i32 0, ptr %.compoundliteral.sroa.2.0..sroa_idx, align 4
  %.compoundliteral.sroa.3.0..sroa_idx = getelementptr inbounds i8, ptr %result, i64 8
  store i64 0, ptr %.compoundliteral.sroa.3.0..sroa_idx, align 8
  br label %cleanup

cleanup:                                          ; preds = %if.end, %if.then
  %retval.0 = phi i32 [ -1, %if.then ], [ 0, %if.end ]
  call void @llvm.lifetime.end.p0(i64 1088, ptr nonnull %ctx) #6
  call void @llvm.lifetime.end.p0(i64 1024, ptr nonnull %values) #6
  ret i32 %retval.0
}

declare void @llvm.lifetime.start.p0(i64 immarg, ptr nocapture) #1

declare void @llvm.lifetime.end.p0(i64 immarg, ptr nocapture) #1

define internal fastcc void @sg_raise(i32 noundef %status, ptr noundef %message) unnamed_addr #2 {
entry:
  %call = tail call ptr @dlsym(ptr noundef null, ptr noundef nonnull @.str) #7
  %cmp.not = icmp eq ptr %call, null
  br i1 %cmp.not, label %if.end, label %if.then

if.then:                                          ; preds = %entry
  switch i32 %status, label %if.end.i [
    i32 4, label %sg_exception_name.exit
    i32 1, label %sg_exception_name.exit
  ]

if.end.i:                                         ; preds = %if.then
  %cmp2.i = icmp eq i32 %status, 14
  %cond.i = select i1 %cmp2.i, ptr @.str.2, ptr @.str.3
  br label %sg_exception_name.exit

sg_exception_name.exit:                           ; preds = %if.then, %if.then, %if.end.i
  %retval.0.i = phi ptr [ %cond.i, %if.end.i ], [ @.str.1, %if.then ], [ @.str.1, %if.then ]
  tail call void %call(ptr noundef nonnull %retval.0.i, ptr noundef %message) #7
  br label %if.end

if.end:                                           ; preds = %sg_exception_name.exit, %entry
  ret void
}

define internal ptr @sg_acquire_scratch(ptr nocapture readnone %ctx, i64 noundef %bytes) #3 {
entry:
  %call = tail call ptr @aligned_alloc(i64 noundef 64, i64 noundef %bytes) #7
  ret ptr %call
}

define internal void @sg_release_scratch(ptr nocapture readnone %ctx, ptr noundef %scratch) #3 {
entry:
  tail call void @free(ptr noundef %scratch) #7
  ret void
}

define internal void @sg_parallel_for(ptr nocapture noundef readonly %ctx, i64 noundef %iterations, ptr noundef %task, ptr noundef %closure) #3 {
entry:
  %loop = alloca %struct.sg_loop, align 64
  %caller = alloca %struct.sg_worker, align 8
  call void @llvm.lifetime.start.p0(i64 40, ptr nonnull %loop) #6
  store i64 0, ptr %loop, align 64
  %iterations1 = getelementptr inbounds i8, ptr %loop, i64 8
  store i64 %iterations, ptr %iterations1, align 8
  %max_workers = getelementptr inbounds i8, ptr %loop, i64 16
  %threads = getelementptr inbounds i8, ptr %ctx, i64 1040
  %0 = load i32, ptr %threads, align 8
  %conv = sext i32 %0 to i64
  store i64 %conv, ptr %max_workers, align 16
  %task2 = getelementptr inbounds i8, ptr %loop, i64 24
  store ptr %task, ptr %task2, align 8
  %closure3 = getelementptr inbounds i8, ptr %loop, i64 32
  store ptr %closure, ptr %closure3, align 32
  call void @llvm.lifetime.start.p0(i64 16, ptr nonnull %caller) #6
  store ptr %loop, ptr %caller, align 8
  %number = getelementptr inbounds i8, ptr %caller, i64 8
  store i64 0, ptr %number, align 8
  %call = call ptr @sg_run_worker(ptr noundef nonnull %caller) #9
  call void @llvm.lifetime.end.p0(i64 16, ptr nonnull %caller) #6
  call void @llvm.lifetime.end.p0(i64 40, ptr nonnull %loop) #6
  ret void
}

declare ptr @aligned_alloc(i64 noundef, i64 noundef) local_unnamed_addr #4

declare void @free(ptr noundef) local_unnamed_addr #4

define internal noundef ptr @sg_run_worker(ptr nocapture noundef readonly %argument) #3 {
entry:
  %thread.i49 = alloca i64, align 8
  %thread.i = alloca i64, align 8
  %left = alloca %struct.sg_worker, align 8
  %right = alloca %struct.sg_worker, align 8
  %0 = load ptr, ptr %argument, align 8
  call void @llvm.lifetime.start.p0(i64 16, ptr nonnull %left) #6
  store ptr %0, ptr %left, align 8
  %number = getelementptr inbounds i8, ptr %left, i64 8
  %number3 = getelementptr inbounds i8, ptr %argument, i64 8
  %1 = load i64, ptr %number3, align 8
  %mul = shl nsw i64 %1, 1
  %add = or disjoint i64 %mul, 1
  store i64 %add, ptr %number, align 8
  call void @llvm.lifetime.start.p0(i64 16, ptr nonnull %right) #6
  store ptr %0, ptr %right, align 8
  %number5 = getelementptr inbounds i8, ptr %right, i64 8
  %add8 = add nsw i64 %mul, 2
  store i64 %add8, ptr %number5, align 8
  %iterations.i = getelementptr inbounds i8, ptr %0, i64 8
  %2 = load i64, ptr %iterations.i, align 8
  %3 = load atomic i64, ptr %0 monotonic, align 8
  %sub.i = sub nsw i64 %2, %3
  %max_workers.i = getelementptr inbounds i8, ptr %0, i64 16
  %4 = load i64, ptr %max_workers.i, align 8
  %cond.i.i = tail call noundef i64 @llvm.smin.i64(i64 %sub.i, i64 %4)
  %cmp.not.i = icmp slt i64 %add, %cond.i.i
  br i1 %cmp.not.i, label %if.end.i, label %sg_start_worker.exit

if.end.i:                                         ; preds = %entry
  call void @llvm.lifetime.start.p0(i64 8, ptr nonnull %thread.i) #6
  %call2.i = call i32 @pthread_create(ptr noundef nonnull %thread.i, ptr noundef null, ptr noundef nonnull @sg_run_worker, ptr noundef nonnull %left) #7
  %cmp3.i = icmp eq i32 %call2.i, 0
  %5 = load i64, ptr %thread.i, align 8
  %cond.i = select i1 %cmp3.i, i64 %5, i64 0
  call void @llvm.lifetime.end.p0(i64 8, ptr nonnull %thread.i) #6
  br label %sg_start_worker.exit

sg_start_worker.exit:                             ; preds = %entry, %if.end.i
  %retval.0.i = phi i64 [ %cond.i, %if.end.i ], [ 0, %entry ]
  %6 = load ptr, ptr %right, align 8
  %iterations.i50 = getelementptr inbounds i8, ptr %6, i64 8
  %7 = load i64, ptr %iterations.i50, align 8
  %8 = load atomic i64, ptr %6 monotonic, align 8
  %sub.i51 = sub nsw i64 %7, %8
  %9 = load i64, ptr %number5, align 8
  %max_workers.i53 = getelementptr inbounds i8, ptr %6, i64 16
  %10 = load i64, ptr %max_workers.i53, align 8
  %cond.i.i54 = call noundef i64 @llvm.smin.i64(i64 %sub.i51, i64 %10)
  %cmp.not.i55 = icmp slt i64 %9, %cond.i.i54
  br i1 %cmp.not.i55, label %if.end.i57, label %sg_start_worker.exit61

if.end.i57:                                       ; preds = %sg_start_worker.exit
  call void @llvm.lifetime.start.p0(i64 8, ptr nonnull %thread.i49) #6
  %call2.i58 = call i32 @pthread_create(ptr noundef nonnull %thread.i49, ptr noundef null, ptr noundef nonnull @sg_run_worker, ptr noundef nonnull %right) #7
  %cmp3.i59 = icmp eq i32 %call2.i58, 0
  %11 = load i64, ptr %thread.i49, align 8
  %cond.i60 = select i1 %cmp3.i59, i64 %11, i64 0
  call void @llvm.lifetime.end.p0(i64 8, ptr nonnull %thread.i49) #6
  br label %sg_start_worker.exit61

sg_start_worker.exit61:                           ; preds = %sg_start_worker.exit, %if.end.i57
  %retval.0.i56 = phi i64 [ %cond.i60, %if.end.i57 ], [ 0, %sg_start_worker.exit ]
  %12 = load i64, ptr %iterations.i, align 8
  %13 = load i64, ptr %max_workers.i, align 8
  %mul11 = shl nsw i64 %13, 3
  %div = sdiv i64 %12, %mul11
  %add12 = add nsw i64 %div, 1
  %14 = atomicrmw add ptr %0, i64 %add12 monotonic, align 8
  %cmp.not63 = icmp slt i64 %14, %12
  br i1 %cmp.not63, label %if.end.lr.ph, label %for.end

if.end.lr.ph:                                     ; preds = %sg_start_worker.exit61
  %task = getelementptr inbounds i8, ptr %0, i64 24
  %closure = getelementptr inbounds i8, ptr %0, i64 32
  br label %if.end

if.end:                                           ; preds = %if.end.lr.ph, %if.end
  %15 = phi i64 [ %14, %if.end.lr.ph ], [ %19, %if.end ]
  %16 = load ptr, ptr %task, align 8
  %17 = load ptr, ptr %closure, align 8
  %add13 = add nsw i64 %15, %add12
  %cond.i62 = call noundef i64 @llvm.smin.i64(i64 %add13, i64 %12)
  %18 = load i64, ptr %number3, align 8
  call void %16(ptr noundef %17, i64 noundef %15, i64 noundef %cond.i62, i64 noundef %18) #7
  %19 = atomicrmw add ptr %0, i64 %add12 monotonic, align 8
  %cmp.not = icmp slt i64 %19, %12
  br i1 %cmp.not, label %if.end, label %for.end

for.end:                                          ; preds = %if.end, %sg_start_worker.exit61
  %cmp16.not = icmp eq i64 %retval.0.i, 0
  br i1 %cmp16.not, label %if.end19, label %if.then17

if.then17:                                        ; preds = %for.end
  %call18 = call i32 @pthread_join(i64 noundef %retval.0.i, ptr noundef null) #7
  br label %if.end19

if.end19:                                         ; preds = %if.then17, %for.end
  %cmp20.not = icmp eq i64 %retval.0.i56, 0
  br i1 %cmp20.not, label %if.end23, label %if.then21

if.then21:                                        ; preds = %if.end19
  %call22 = call i32 @pthread_join(i64 noundef %retval.0.i56, ptr noundef null) #7
  br label %if.end23

if.end23:                                         ; preds = %if.then21, %if.end19
  call void @llvm.lifetime.end.p0(i64 16, ptr nonnull %right) #6
  call void @llvm.lifetime.end.p0(i64 16, ptr nonnull %left) #6
  ret ptr null
}

declare i32 @pthread_join(i64 noundef, ptr noundef) local_unnamed_addr #4

declare i32 @pthread_create(ptr noundef, ptr noundef, ptr noundef, ptr noundef) local_unnamed_addr #4

declare i32 @sched_getaffinity(i32 noundef, i64 noundef, ptr noundef) local_unnamed_addr #4

declare i32 @__sched_cpucount(i64 noundef, ptr noundef) local_unnamed_addr #4

declare ptr @dlsym(ptr noundef, ptr noundef) local_unnamed_addr #4

declare i64 @llvm.smin.i64(i64, i64) #5

declare i32 @llvm.smin.i32(i32, i32) #5

attributes #0 = { noinline nounwind }
attributes #1 = { mustprogress nocallback nofree nosync nounwind willreturn memory(argmem: readwrite) }
attributes #2 = { cold nounwind optsize }
attributes #3 = { nounwind }
attributes #4 = { nounwind }
attributes #5 = { nocallback nofree nosync nounwind speculatable willreturn memory(none) }
attributes #6 = { nounwind }
attributes #7 = { nobuiltin nounwind }
attributes #8 = { cold nobuiltin }
attributes #9 = { nobuiltin }

!2 = distinct !{!2, !3, !4}
!3 = !{!"llvm.loop.mustprogress"}
!4 = !{!"llvm.loop.unroll.disable"}
