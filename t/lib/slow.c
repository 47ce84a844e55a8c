/*
 * Preloaded into nginx. While $SLOW/read or $SLOW/write exists, its thread pools wait to do that, and say so by
 * making $SLOW/stuck. While $SLOW/exit exists, a process that has called exit() stays.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <unistd.h>

static void wait_while(const char *flag)
{
    if (access(flag, F_OK) == 0) {
        close(creat(SLOW "/stuck", 0666));
    }
    while (access(flag, F_OK) == 0) {
        usleep(2000);
    }
}

static int is_nginx_thread(void)
{
    char name[16];
    prctl(PR_GET_NAME, name);
    return gettid() != getpid() && strncmp(name, "cold", 4) != 0;
}

ssize_t pread64(int fd, void *buffer, size_t size, off64_t offset)
{
    if (is_nginx_thread()) {
        wait_while(SLOW "/read");
    }
    return ((typeof(&pread64)) dlsym(RTLD_NEXT, "pread64"))(fd, buffer, size, offset);
}

ssize_t pwritev64(int fd, const struct iovec *parts, int count, off64_t offset)
{
    if (is_nginx_thread()) {
        wait_while(SLOW "/write");
    }
    return ((typeof(&pwritev64)) dlsym(RTLD_NEXT, "pwritev64"))(fd, parts, count, offset);
}

__attribute__((destructor)) static void linger(void)
{
    wait_while(SLOW "/exit");
}
