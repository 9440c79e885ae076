// refuse cma|locks COMMAND...: runs the command on a kernel that refuses cross-memory attach, as a
// container's does, or file locks, as Lustre does without its flock option.
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define ALLOW BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define SKIP_UNLESS(value, count) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, count)
#define REFUSE_IF(value, error) SKIP_UNLESS(value, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (error))

int main(int argc, char** argv) {
  struct sock_filter cma[] = {LOAD(nr), REFUSE_IF(SYS_process_vm_readv, EPERM),
                              REFUSE_IF(SYS_process_vm_writev, EPERM), ALLOW};
  struct sock_filter locks[] = {LOAD(nr),      REFUSE_IF(SYS_flock, ENOSYS), SKIP_UNLESS(SYS_fcntl, 5),
                                LOAD(args[1]), REFUSE_IF(F_SETLK, ENOSYS),   REFUSE_IF(F_SETLKW, ENOSYS),
                                ALLOW};
  if (argc < 3) return 2;
  const struct sock_fprog filter = strcmp(argv[1], "cma") == 0
                                       ? (struct sock_fprog){sizeof cma / sizeof *cma, cma}
                                       : (struct sock_fprog){sizeof locks / sizeof *locks, locks};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0) {
    execvp(argv[2], argv + 2);
  }
  perror("refuse");
  return 125;
}
