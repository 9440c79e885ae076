// `plugin_host PLUGIN`: the guard watches the newest library, and must not keep a plugin loaded to do so.
#include <dlfcn.h>

#include "check.h"
#include "ring.h"

static void* load(const char* path) {
  void* plugin = dlopen(path, RTLD_NOW);
  CHECK(plugin != NULL);
  return plugin;
}

static void unload(void* plugin, const char* path) {
  CHECK(dlclose(plugin) == 0);
  CHECK(dlopen(path, RTLD_NOW | RTLD_NOLOAD) == NULL);
}

int main(int argc, char** argv) {
  CHECK(argc == 2);
  const char* path = argv[1];
  void* loaded_before_init = load(path);
  MPI_Init(&argc, &argv);
  const Ring ring = ring_of(MPI_COMM_WORLD);
  exchange_and_sum(ring);
  unload(loaded_before_init, path);

  void* loaded_after_init = load(path);
  exchange_and_sum(ring);
  unload(loaded_after_init, path);

  // The driver takes the plugin's place in the loader's list.
  use_memory("device");
  exchange_and_sum(ring);
  MPI_Finalize();
  return passed();
}
