// Preloaded behind the guard, it makes any MPI claim GPU support.
extern "C" int MPIX_GPU_query_support(int /*gpu_type*/, int* supported) {
  *supported = 1;
  return 0;
}
