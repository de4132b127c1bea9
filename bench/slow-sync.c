/* Preloaded into a gateway, this makes each of LMDB's two syncs a commit take 10 ms longer, as on an SD card. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#define DELAY_US 10000
#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

int fdatasync(int file) {
  usleep(DELAY_US);
  return REAL(fdatasync)(file);
}

ssize_t pwrite(int file, const void *bytes, size_t count, off_t at) {
  if (fcntl(file, F_GETFL) & O_DSYNC) usleep(DELAY_US);
  return REAL(pwrite)(file, bytes, count, at);
}

ssize_t pwrite64(int file, const void *bytes, size_t count, off64_t at) {
  if (fcntl(file, F_GETFL) & O_DSYNC) usleep(DELAY_US);
  return REAL(pwrite64)(file, bytes, count, at);
}
