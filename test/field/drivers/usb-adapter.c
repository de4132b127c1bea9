// Preloaded, this gives a pty the control lines of a USB adapter under Linux. Each change is a line in $ADAPTER_LOG.
// $ADAPTER_REFUSES may hold "break", as for a CH343, "lines", and "request" for a device that stalls the USB request to set them.
#define _GNU_SOURCE
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static int record(const char *text) {
  FILE *log = fopen(getenv("ADAPTER_LOG"), "a");
  fprintf(log, "%s\n", text);
  return fclose(log);
}

static int refuses(const char *what) {
  errno = EOPNOTSUPP;
  return strstr(getenv("ADAPTER_REFUSES"), what) != NULL;
}

// serialport locks each port that it has opened, which raised both lines.
int flock(int fd, int operation) {
  if (isatty(fd)) record("open");
  return syscall(SYS_flock, fd, operation);
}

int ioctl(int fd, unsigned long request, ...) {
  va_list rest;
  va_start(rest, request);
  int *bits = va_arg(rest, int *);
  va_end(rest);
  if (request == TIOCCBRK) return -refuses("break");
  if (request == TIOCMGET) return *bits = 0;
  if (request != TIOCMSET) return syscall(SYS_ioctl, fd, request, bits);
  if (refuses("lines")) return -1;
  if (refuses("request")) return errno = EPIPE, -1;
  const char *names[] = {"none", "dtr", "rts", "dtr+rts"};
  return record(names[!!(*bits & TIOCM_DTR) + 2 * !!(*bits & TIOCM_RTS)]);
}
