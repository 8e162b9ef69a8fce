// SQLite calls `fcntl` as a variadic function, which stable Rust cannot define. locks.rs says why it is replaced.
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdarg.h>

// macOS has had these since 10.13, but older SDKs do not name them.
#if defined(__APPLE__) && !defined(F_OFD_SETLK)
#define F_OFD_SETLK 90
#define F_OFD_SETLKW 91
#define F_OFD_GETLK 92
#endif

static int fcntl_by_open_file(int fd, int command, ...) {
  va_list rest;
  va_start(rest, command);
  int result;
  if (command == F_GETLK || command == F_SETLK || command == F_SETLKW) {
    struct flock *lock = va_arg(rest, struct flock *);
    lock->l_pid = 0;
    result = fcntl(fd, command == F_GETLK ? F_OFD_GETLK : command == F_SETLK ? F_OFD_SETLK : F_OFD_SETLKW, lock);
  } else {
    // SQLite's other commands all pass one int.
    result = fcntl(fd, command, va_arg(rest, int));
  }
  va_end(rest);
  return result;
}

// In the type that SQLite keeps its system calls in.
void (*const retread_fcntl)(void) = (void (*)(void))fcntl_by_open_file;
