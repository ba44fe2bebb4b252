/* Moves the wall clock by as many seconds as the link $CLOCK_LINK points to. Other clocks stay as they are. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static int (*real_clock)(clockid_t, struct timespec *);

__attribute__((constructor)) static void find_real_clock(void) { real_clock = dlsym(RTLD_NEXT, "clock_gettime"); }

int clock_gettime(clockid_t clock, struct timespec *time) {
    if (!real_clock) find_real_clock();
    char seconds[32] = "";
    int status = real_clock(clock, time);
    if (clock == CLOCK_REALTIME && readlink(getenv("CLOCK_LINK"), seconds, sizeof seconds - 1) > 0)
        time->tv_sec += atoll(seconds);
    return status;
}
