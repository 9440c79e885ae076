// Kernels in the simulator's subset of PTX compute what a GPU computes.
#include "kernel.hpp"

namespace conformance {
namespace {

class Kernels : public WithContext {
 protected:
  // Runs one thread, which leaves its result in `result`.
  template <class T>
  T evaluate(const std::string& body, const std::string& type, const std::string& result) {
    const CUdeviceptr buffer = allocate(Kind::device, sizeof(T));
    must(launch(load_kernel(body + "\nst.global." + type + " [%buffer], " + result + ";"), buffer));
    T value{};
    must(cuMemcpyDtoH_v2(&value, buffer, sizeof value));
    return value;
  }

  int s32(const std::string& body) { return evaluate<int>(body, "s32", "%r0"); }
  long long s64(const std::string& body) { return evaluate<long long>(body, "s64", "%rd0"); }
  float f32(const std::string& body) { return evaluate<float>(body, "f32", "%f0"); }
  double f64(const std::string& body) { return evaluate<double>(body, "f64", "%fd0"); }
  bool holds(const std::string& body) { return s32(body + "mov.s32 %r0, 1; @!%p0 mov.s32 %r0, 0;") == 1; }
};

TEST_F(Kernels, AByteLoadClearsTheRestOfItsRegisterAndAByteStoreWritesOneByte) {
  const CUdeviceptr buffer = allocate_with(Kind::device, {1, 0xfe, 3, 4, 5, 6, 7, 8});
  must(launch(load_kernel("mov.u32 %r0, -1; ld.global.u8 %r0, [%buffer+1]; st.global.u32 [%buffer+4], %r0;"
                          "mov.u32 %r0, 0x1234; st.global.u8 [%buffer+2], %r0;"),
              buffer));
  EXPECT_EQ(download(buffer, 8), (Bytes{1, 0xfe, 0x34, 4, 0xfe, 0, 0, 0}));
}

TEST_F(Kernels, UseRegisteredMemoryAtItsHostAddress) {
  alignas(4096) static unsigned cells[2048];
  const CUdeviceptr last = address_of(&cells[2047]);
  CUdeviceptr for_kernels = 0;
  EXPECT_NE(cuPointerGetAttribute(&for_kernels, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, last), CUDA_SUCCESS);
  must(cuMemHostRegister_v2(cells, sizeof cells, kRegisterPortable));
  must(cuPointerGetAttribute(&for_kernels, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, last));
  ASSERT_EQ(for_kernels, last);
  EXPECT_EQ(ask_about(last).start, address_of(cells));
  EXPECT_EQ(ask_about(last).size, sizeof cells);
  CUfunction increment =
      load_kernel("ld.global.u32 %r0, [%buffer]; add.u32 %r0, %r0, 1; st.global.u32 [%buffer], %r0;");
  for (const unsigned value : {10, 20}) {
    cells[2047] = value;
    must(launch(increment, last));
    must(cuStreamSynchronize(nullptr));
    EXPECT_EQ(cells[2047], value + 1);
  }
  must(cuMemHostUnregister(cells));
}

TEST_F(Kernels, EveryThreadRunsAndABlockingStreamWaitsForThem) {
  CUfunction kernel = load_kernel(R"(
    mov.u32 %r1, %ctaid.x; mov.u32 %r2, %ntid.x; mov.u32 %r3, %tid.x; mov.u32 %r4, %nctaid.x;
    mad.lo.u32 %r0, %r1, %r2, %r3;
    mul.wide.u32 %rd0, %r0, 4; add.u64 %rd0, %rd0, %buffer;
    add.u32 %r0, %r0, %r4; st.global.u32 [%rd0], %r0;)");
  std::vector<int> values(6);
  const CUdeviceptr buffer = allocate(Kind::device, 24);
  CUstream stream = create_stream();
  must(launch(kernel, buffer, 2, 3));
  must(cuMemcpyAsync(address_of(values.data()), buffer, 24, stream));
  must(cuStreamSynchronize(stream));
  EXPECT_EQ(values, (std::vector{2, 3, 4, 5, 6, 7}));
}

TEST_F(Kernels, IntegersWrapAndWiden) {
  EXPECT_EQ(s32("add.s32 %r0, 0x7fffffff, 2;"), -0x7fffffff);
  EXPECT_EQ(s32("sub.u32 %r0, 3, 010;"), -5);
  EXPECT_EQ(s32("mul.lo.s32 %r0, -3, 7;"), -21);
  EXPECT_EQ(s64("mul.wide.s32 %rd0, -3, 0x40000000;"), -3LL * 0x40000000);
  EXPECT_EQ(s64("mul.wide.u32 %rd0, 0xffffffff, 2;"), 0x1fffffffe);
  EXPECT_EQ(s64("mad.lo.s64 %rd0, 0x100000000, -2, 1;"), -0x1ffffffff);
  EXPECT_EQ(s64("mov.s32 %r1, -1; cvt.s64.s32 %rd0, %r1;"), -1);
  EXPECT_EQ(s64("mov.s32 %r1, -1; cvt.u64.u32 %rd0, %r1;"), 0xffffffff);
  EXPECT_EQ(s32("mov.u64 %rd1, 0x500000007; cvt.u32.u64 %r0, %rd1;"), 7);
}

TEST_F(Kernels, RealsRoundToNearestAndFmaRoundsOnce) {
  EXPECT_EQ(f32("div.rn.f32 %f0, 0f3F800000, 0f40400000;"), 1.0F / 3);
  EXPECT_EQ(f32("sub.f32 %f0, 0f3F800000, 0f40400000;"), -2.0F);
  EXPECT_EQ(f64("mov.s32 %r1, -3; cvt.rn.f64.s32 %fd1, %r1; mul.rn.f64 %fd0, %fd1, %fd1;"), 9.0);
  // (1 + e)(1 - e) - 1, which is 0 if the product is rounded.
  EXPECT_EQ(f64("fma.rn.f64 %fd0, 0d3FF0000000000001, 0d3FEFFFFFFFFFFFFE, 0dBFF0000000000000;"), -0x1p-104);
}

TEST_F(Kernels, ComparisonsRespectSignAndNan) {
  EXPECT_TRUE(holds("setp.lt.s32 %p0, -1, 0;"));
  EXPECT_FALSE(holds("setp.lt.u32 %p0, 0xffffffff, 0;"));
  EXPECT_FALSE(holds("setp.ne.f32 %p0, 0f7FC00000, 0f00000000;"));
  const std::string one_of_two = "setp.le.u64 %p1, 2, 2; setp.gt.u64 %p2, 2, 2;";
  EXPECT_TRUE(holds(one_of_two + "or.pred %p0, %p1, %p2;"));
  EXPECT_FALSE(holds(one_of_two + "and.pred %p0, %p1, %p2;"));
}

TEST_F(Kernels, BranchesMakeLoops) {
  EXPECT_EQ(s32(R"(
    mov.s32 %r0, 0; mov.s32 %r1, 10;
    again: add.s32 %r0, %r0, %r1; sub.s32 %r1, %r1, 1;
    setp.eq.s32 %p0, %r1, 0; @!%p0 bra again;)"),
            55);
}

// In a process of its own, since a real driver does not recover.
TEST_F(Kernels, AFaultShowsAtTheNextWaitAndRuinsTheContext) {
  in_fresh_process([] {
    CUdeviceptr address = 0;
    must(launch(load_kernel("st.global.u32 [%buffer], 1;"), 4096));
    EXPECT_EQ(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
    EXPECT_EQ(cuMemAlloc_v2(&address, 8), CUDA_ERROR_ILLEGAL_ADDRESS);
  });
}

}  // namespace
}  // namespace conformance
