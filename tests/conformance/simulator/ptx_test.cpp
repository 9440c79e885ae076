// What the PTX interpreter refuses, and how it says so.
#include "../kernel.hpp"

namespace conformance {
namespace {

class Ptx : public WithContext {
 protected:
  static std::string rejection_of(const std::string& text) {
    CUmodule module = nullptr;
    testing::internal::CaptureStderr();
    const CUresult result = cuModuleLoadData(&module, text.c_str());
    const std::string message = testing::internal::GetCapturedStderr();
    return result == CUDA_ERROR_INVALID_PTX ? message : "";
  }

  CUresult outcome_of(const std::string& body) {
    restart_context();
    must(launch(load_kernel(body), allocate(Kind::device, 10)));
    return cuCtxSynchronize();
  }
};

TEST_F(Ptx, ARejectionNamesTheLineAndTheReason) {
  const std::pair<const char*, const char*> cases[] = {
      {"/* one\ntwo */ bar.sync 0;", "line 3: 'bar.sync' is not an instruction that is simulated"},
      {".shared .u32 tile[4];", "line 2: '.shared' is not"},
      {".reg .u16 %h;", "line 2: the type '.u16' is not simulated"},
      {".reg .u32 %r1;", "line 2: '%r1' is declared twice"},
      {"mov.u32 %r0, %laneid;", "line 2: '%laneid' is not a declared register"},
      {"mov.u32 %tid.x, 1;", "line 2: '%tid.x' is not a declared register"},
      {"add.u32 %r0, %rd1, 1;", "line 2: '%rd1' has the wrong type"},
      {"add.u32 %r0, %r1;", "line 2: expected ',', found ';'"},
      {"mov.f64 %fd0, 1.5;", "line 2: expected a constant as 0d"},
      {"bra nowhere;", "line 2: there is no label 'nowhere'"}};
  for (const auto& [body, message] : cases) {
    EXPECT_PRED_FORMAT2(testing::IsSubstring, message, rejection_of(module_around(body)));
  }
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "must be PTX text", rejection_of("\177ELF"));
}

TEST_F(Ptx, EveryTruncatedKernelIsRejected) {
  const std::string text = module_around("top: @!%p0 bra top; /* note */ ld.global.f32 %f0, [%buffer+-4];");
  for (size_t length = text.find(".visible") + 1; length < text.size(); ++length) {
    EXPECT_NE(rejection_of(text.substr(0, length)), "") << length;
  }
}

TEST_F(Ptx, AKernelIsHeldToItsAllocationAndToAnEnd) {
  EXPECT_EQ(outcome_of("st.global.u32 [%buffer+4], 1;"), CUDA_SUCCESS);
  EXPECT_EQ(outcome_of("st.global.u32 [%buffer+8], 1;"), CUDA_ERROR_ILLEGAL_ADDRESS);
  EXPECT_EQ(outcome_of("ld.global.u32 %r0, [%buffer+2];"), CUDA_ERROR_MISALIGNED_ADDRESS);
  EXPECT_EQ(outcome_of("again: bra again;"), CUDA_ERROR_LAUNCH_TIMEOUT);
}

TEST_F(Ptx, ALaunchNeedsAPossibleShapeAndALoadedKernel) {
  CUmodule module = nullptr;
  CUfunction kernel = nullptr;
  must(cuModuleLoadData(&module, module_around("").c_str()));
  EXPECT_EQ(cuModuleGetFunction(&kernel, module, "other"), CUDA_ERROR_NOT_FOUND);
  must(cuModuleGetFunction(&kernel, module, "test"));
  EXPECT_EQ(launch(kernel, 0, 0, 1), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(launch(kernel, 0, 1, 1025), CUDA_ERROR_INVALID_VALUE);
  must(cuModuleUnload(module));
  EXPECT_EQ(launch(kernel, 0), CUDA_ERROR_INVALID_HANDLE);
}

}  // namespace
}  // namespace conformance
