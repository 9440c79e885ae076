// After the program has loaded a library, each message must ask the loader whether the driver has come too. A
// bookmark ends that: one of glibc's tiny libraries, loaded behind the program's as the loader watch's
// anchor.
#pragma once

namespace mpimedic::guard {

// `device::driver_loaded` for a caller that asks at every message. In time it sets a bookmark.
bool driver_loaded_by_now();

}  // namespace mpimedic::guard
