// The bytes of an allocation that has an IPC handle. They lie in a file without a name, which other processes
// open through /proc. So the kernel keeps them while any process maps them, and a killed one leaves nothing.
#pragma once

#include <sys/types.h>

#include "address.hpp"

namespace sim {

constexpr size_t kPoisonPieceBytes = 64 << 10;

// What another process needs to find them.
struct IpcName {
  std::uint64_t token;  // random, and part of the file's name
  size_t bytes;
  pid_t process;
  int descriptor;
  int device;
  int unused = 0;  // handles are compared as bytes
};

struct OpenFile {
  pid_t process;
  int descriptor;
};

class SharedContents {
 public:
  // A new file, with every piece untouched.
  SharedContents(size_t bytes, int device);
  // Another process's file. Refused once that process has ended. A real driver opens the handle of freed
  // memory, so that gives bytes which nobody else sees.
  explicit SharedContents(const IpcName& name);
  // Whichever such file that is, in this process or another.
  explicit SharedContents(const OpenFile& held);
  SharedContents(const SharedContents&) = delete;
  SharedContents& operator=(const SharedContents&) = delete;
  ~SharedContents();

  const IpcName& name() const { return name_; }
  std::byte* data() const;
  // Poisons the piece, unless some process has used it already.
  void touch(size_t piece) const;

 private:
  void map(int file);

  IpcName name_;
  int own_file_ = -1;
  // A lock, the name, a flag for each piece, and from the next page on the data.
  std::byte* mapping_ = nullptr;
};

}  // namespace sim
