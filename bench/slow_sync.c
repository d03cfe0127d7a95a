/* Preloaded into a process, this makes each of its syncs wait DELAY_US longer. */

#define _GNU_SOURCE
#include <sys/syscall.h>
#include <unistd.h>

int fsync(int descriptor) {
    usleep(DELAY_US);
    return syscall(SYS_fsync, descriptor);
}

int fdatasync(int descriptor) {
    usleep(DELAY_US);
    return syscall(SYS_fdatasync, descriptor);
}
