#pragma once

namespace mpimedic::test::driver {

// `flags` is three words of pinned memory. The kernel sets the first, and runs until the host sets the
// second. If `nanoseconds` pass before that, it sets the third and ends.
inline constexpr const char* waiting_kernel = R"ptx(
.version 6.3
.target sm_50
.address_size 64

.visible .entry wait_for_host(.param .u64 flags, .param .u64 nanoseconds) {
  .reg .pred %released, %patient;
  .reg .b32 %word;
  .reg .b64 %flags, %deadline, %now;
  ld.param.u64 %flags, [flags];
  cvta.to.global.u64 %flags, %flags;
  ld.param.u64 %deadline, [nanoseconds];
  mov.u64 %now, %globaltimer;
  add.u64 %deadline, %deadline, %now;
  st.volatile.global.u32 [%flags], 1;
again:
  ld.volatile.global.u32 %word, [%flags+4];
  setp.ne.u32 %released, %word, 0;
  @%released ret;
  mov.u64 %now, %globaltimer;
  setp.lt.u64 %patient, %now, %deadline;
  @%patient bra again;
  st.volatile.global.u32 [%flags+8], 1;
  ret;
}
)ptx";

}  // namespace mpimedic::test::driver
