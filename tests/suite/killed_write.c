/* Kills the process in the middle of its write number $KILL_AT_WRITE, of those that SQLite makes. */
#define _GNU_SOURCE
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static atomic_int writes;

ssize_t pwrite64(int file, const void *bytes, size_t count, off64_t offset) {
    int is_last = ++writes == atoi(getenv("KILL_AT_WRITE"));
    ssize_t written = syscall(SYS_pwrite64, file, bytes, is_last ? count / 2 : count, offset);
    if (is_last) raise(SIGKILL);
    return written;
}
