// One explicit step of the 2D heat equation, as PTX, which every CUDA driver compiles for its own GPU.
#pragma once

// A tile has `columns` by `rows` cells inside a ring of halo cells. One thread updates one cell:
//   next = now + rate * (west + east + north + south - 4 * now)
// Every rounding is spelled out, so that the host can compute the same bits.
constexpr const char* kHeatPtx = R"ptx(
.version 6.3
.target sm_50
.address_size 64

.visible .entry heat_step(
    .param .u64 now, .param .u64 next, .param .u32 columns, .param .u32 rows, .param .f64 rate)
{
  .reg .pred %outside;
  .reg .u32 %block, %size, %thread, %x, %y, %columns, %rows, %pitch, %cell;
  .reg .u64 %base, %offset, %row_bytes, %here, %there;
  .reg .f64 %centre, %sum, %neighbour, %rate;

  mov.u32 %block, %ctaid.x;
  mov.u32 %size, %ntid.x;
  mov.u32 %thread, %tid.x;
  mad.lo.u32 %x, %block, %size, %thread;
  ld.param.u32 %columns, [columns];
  setp.ge.u32 %outside, %x, %columns;
  @%outside bra done;

  mov.u32 %block, %ctaid.y;
  mov.u32 %size, %ntid.y;
  mov.u32 %thread, %tid.y;
  mad.lo.u32 %y, %block, %size, %thread;
  ld.param.u32 %rows, [rows];
  setp.ge.u32 %outside, %y, %rows;
  @%outside bra done;

  // Step over the halo.
  add.u32 %x, %x, 1;
  add.u32 %y, %y, 1;
  add.u32 %pitch, %columns, 2;
  mad.lo.u32 %cell, %y, %pitch, %x;
  mul.wide.u32 %offset, %cell, 8;
  mul.wide.u32 %row_bytes, %pitch, 8;

  ld.param.u64 %base, [now];
  cvta.to.global.u64 %base, %base;
  add.u64 %here, %base, %offset;
  ld.global.f64 %centre, [%here];
  ld.global.f64 %sum, [%here+-8];
  ld.global.f64 %neighbour, [%here+8];
  add.rn.f64 %sum, %sum, %neighbour;
  sub.u64 %there, %here, %row_bytes;
  ld.global.f64 %neighbour, [%there];
  add.rn.f64 %sum, %sum, %neighbour;
  add.u64 %there, %here, %row_bytes;
  ld.global.f64 %neighbour, [%there];
  add.rn.f64 %sum, %sum, %neighbour;

  fma.rn.f64 %sum, %centre, 0dC010000000000000, %sum;  // -4.0
  ld.param.f64 %rate, [rate];
  fma.rn.f64 %centre, %rate, %sum, %centre;

  ld.param.u64 %base, [next];
  cvta.to.global.u64 %base, %base;
  add.u64 %here, %base, %offset;
  st.global.f64 [%here], %centre;
done:
  ret;
}
)ptx";
