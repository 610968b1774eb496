/* The first process of the emulated machine. For each session that with_bochs.py opens, it starts
 * tests/support/emulated.c on a library, and carries that program's input and output. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <unistd.h>

/* One message at a time, in one direction. An empty message ends its session. */
typedef struct {
  volatile uint8_t is_full;
  volatile uint8_t session;
  volatile uint16_t bytes;
  char data[MESSAGE_BYTES];
} Mailbox;

/* Physical memory that Linux was told to leave alone, and that the host finds by its marker. */
typedef struct {
  char marker[8];
  Mailbox from_host;
  Mailbox to_host;
} Shared;

#define SESSIONS 256

static pid_t programs[SESSIONS];
static int inputs[SESSIONS];
static struct pollfd outputs[SESSIONS];

/* A session's input starts with the size of its library in decimal, and then the library. */
static void run_program(int session) {
  char path[16];
  snprintf(path, sizeof path, "/%d.so", session);
  const int library = creat(path, 0700);
  char size[16];
  if (read(STDIN_FILENO, size, sizeof size) != sizeof size) _exit(1);
  for (ssize_t left = strtol(size, NULL, 10), count = 0; left > 0; left -= count) {
    count = splice(STDIN_FILENO, NULL, library, NULL, left, 0);
    if (count <= 0) _exit(1);
  }
  execl("/emulated", "/emulated", path, NULL);
  _exit(1);
}

static void open_session(int session) {
  int input[2];
  int output[2];
  if (pipe(input) != 0 || pipe(output) != 0) abort();
  programs[session] = fork();
  if (programs[session] == 0) {
    dup2(input[0], STDIN_FILENO);
    dup2(output[1], STDOUT_FILENO);
    closefrom(STDERR_FILENO + 1);
    run_program(session);
  }
  close(input[0]);
  close(output[1]);
  inputs[session] = input[1];
  outputs[session] = (struct pollfd){output[0], POLLIN, 0};
}

static void deliver(Mailbox* mailbox) {
  const int session = mailbox->session;
  if (programs[session] == 0) open_session(session);
  if (mailbox->bytes == 0) {
    kill(programs[session], SIGKILL);
    close(inputs[session]);
    programs[session] = 0;
  } else if (write(inputs[session], mailbox->data, mailbox->bytes) < 0) {
    perror("a session's program has ended");
  }
  mailbox->is_full = 0;
}

static void collect(Mailbox* mailbox, int session) {
  const ssize_t count = read(outputs[session].fd, mailbox->data, sizeof mailbox->data);
  if (count <= 0) {
    close(outputs[session].fd);
    outputs[session].fd = -1;
  }
  mailbox->session = session;
  mailbox->bytes = count > 0 ? count : 0;
  mailbox->is_full = 1;
}

int main(void) {
  signal(SIGPIPE, SIG_IGN);
  signal(SIGCHLD, SIG_IGN);
  mount("devices", "/dev", "devtmpfs", 0, NULL);
  Shared* shared = mmap(NULL, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED,
                        open("/dev/mem", O_RDWR), SHARED_ADDRESS);
  if (shared == MAP_FAILED) abort();
  for (int session = 0; session < SESSIONS; ++session) outputs[session].fd = -1;
  memset(shared, 0, sizeof *shared);
  memcpy(shared->marker, MARKER, sizeof shared->marker);
  puts(MARKER);

  for (;;) {
    if (shared->from_host.is_full) deliver(&shared->from_host);
    const int milliseconds = 1;
    poll(outputs, SESSIONS, milliseconds);
    for (int session = 0; session < SESSIONS && !shared->to_host.is_full; ++session) {
      if (outputs[session].revents != 0) collect(&shared->to_host, session);
    }
  }
}
