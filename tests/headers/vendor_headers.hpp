// Those of AMD's and Intel's headers that are on the include path. conda-forge has only HSA's.
#pragma once

#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <hsa/hsa_ven_amd_loader.h>

#if __has_include(<hip/hip_runtime_api.h>)
#define HAS_HIP
#define __HIP_PLATFORM_AMD__
// Its C++ part would overload the functions.
#define __HIP_DISABLE_CPP_FUNCTIONS__
#include <hip/hip_runtime_api.h>
#endif

#if __has_include(<level_zero/ze_api.h>)
#define HAS_LEVEL_ZERO
#include <level_zero/loader/ze_loader.h>
#include <level_zero/ze_ddi.h>
#endif
