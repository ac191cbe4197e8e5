// The line to the `lanewise run` process, which makes every decision. It carries 64-bit words and counted bytes.
// A library opens a call by name, carries out lanewise's orders until `done`, then reads the results.
// Both ends travel in one binary, so the line has no version.

#pragma once

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

enum { LINK_ORDER_BYTES = 32 };

// The includer names itself, and carries out the orders.
static const char *link_role(void);
static void link_obey(const char *order);

static pthread_mutex_t link_lock = PTHREAD_MUTEX_INITIALIZER;
static int link_socket = -1;
static pid_t link_owner;
static char link_unsent[4096], link_unread[4096];
static size_t link_n_unsent, link_read_at, link_read_end;

// Once the line is lost nothing is sent, and all that is read is zero.
static inline int link_is_lost(void) { return link_socket < 0; }

static inline void link_lose(void) {
    // A bad pointer of the program's own ends it, as it would inside the vendor's library.
    if (errno == EFAULT) raise(SIGSEGV);
    close(link_socket);
    link_socket = -1;
}

static inline void link_send(const char *from, size_t bytes) {
    while (bytes && !link_is_lost()) {
        ssize_t sent = send(link_socket, from, bytes, MSG_NOSIGNAL);
        if (sent > 0) from += sent, bytes -= sent;
        else if (errno != EINTR) link_lose();
    }
}

static inline void link_flush(void) {
    link_send(link_unsent, link_n_unsent);
    link_n_unsent = 0;
}

static inline void put_raw(const void *from, size_t bytes) {
    if (bytes > sizeof link_unsent - link_n_unsent) {
        link_flush();
        link_send((const char *)from, bytes);
    } else if (bytes) {
        memcpy(link_unsent + link_n_unsent, from, bytes);
        link_n_unsent += bytes;
    }
}

static inline void put_word(uint64_t word) { put_raw(&word, sizeof word); }

static inline void put_bytes(const void *from, size_t bytes) {
    put_word(bytes);
    put_raw(from, bytes);
}

static inline void put_text(const char *text) { put_bytes(text, text ? strlen(text) : 0); }

static inline void get_raw(void *into, size_t bytes) {
    char *to = (char *)into;
    link_flush();
    while (bytes && !link_is_lost()) {
        size_t ready = link_read_end - link_read_at;
        if (ready) {
            if (ready > bytes) ready = bytes;
            memcpy(to, link_unread + link_read_at, ready);
            link_read_at += ready, to += ready, bytes -= ready;
            continue;
        }
        int is_large = bytes >= sizeof link_unread;
        errno = 0;
        ssize_t got = recv(link_socket, is_large ? to : link_unread, is_large ? bytes : sizeof link_unread, 0);
        if (got <= 0 && errno != EINTR) link_lose();
        else if (got > 0 && is_large) to += got, bytes -= got;
        else if (got > 0) link_read_at = 0, link_read_end = got;
    }
    if (bytes) memset(to, 0, bytes);
}

static inline uint64_t get_word(void) {
    uint64_t word;
    get_raw(&word, sizeof word);
    return word;
}

// The caller frees it.
static inline char *get_text(void) {
    size_t bytes = get_word();
    char *text = (char *)calloc(bytes + 1, 1);
    get_raw(text, bytes);
    return text;
}

// Calls that need no answer wait here for the next that takes the line. So they cost no system call, and never wait
// for a thread that has the line.
static pthread_mutex_t link_later_lock = PTHREAD_MUTEX_INITIALIZER;
static char *link_later;
static size_t link_n_later, link_later_room;

static inline void link_catch_up(void) {
    pthread_mutex_lock(&link_later_lock);
    char *calls = link_later;
    size_t bytes = link_n_later;
    link_later = NULL, link_n_later = link_later_room = 0;
    pthread_mutex_unlock(&link_later_lock);
    put_raw(calls, bytes);
    free(calls);
}

static inline void later_raw(const void *from, size_t bytes) {
    if (link_n_later + bytes > link_later_room) {
        link_later_room = 2 * (link_n_later + bytes);
        link_later = (char *)realloc(link_later, link_later_room);
    }
    memcpy(link_later + link_n_later, from, bytes);
    link_n_later += bytes;
}

static inline void later_text(const char *text) {
    uint64_t bytes = strlen(text);
    later_raw(&bytes, sizeof bytes);
    later_raw(text, bytes);
}

// A forked child gets a line of its own.
static inline void link_connect(void) {
    if (!link_is_lost()) close(link_socket);
    link_owner = getpid();
    link_n_unsent = link_read_at = link_read_end = 0;
    struct sockaddr_un address;
    memset(&address, 0, sizeof address);
    address.sun_family = AF_UNIX;
    const char *path = getenv("LANEWISE_SOCKET");
    strncpy(address.sun_path, path ? path : "", sizeof address.sun_path - 1);
    link_socket = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (connect(link_socket, (struct sockaddr *)&address, sizeof address)) link_lose();
    put_text(link_role());
}

// The calling thread has the line until `link_end`.
static inline void link_begin(const char *call) {
    pthread_mutex_lock(&link_lock);
    if (link_owner != getpid()) link_connect();
    link_catch_up();
    put_text(call);
}

static inline uint64_t nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000ull + now.tv_nsec;
}

// Stays awake for an answer that should come at once, since waking a processor can take longer.
static inline void link_expect(void) {
    enum { AWAKE_NANOSECONDS = 500000 };
    struct pollfd line = {link_socket, POLLIN, 0};
    link_flush();
    for (uint64_t start = nanoseconds(); !poll(&line, 1, 0) && nanoseconds() - start < AWAKE_NANOSECONDS;) sched_yield();
}

static inline void link_await(void) {
    for (;;) {
        char order[LINK_ORDER_BYTES] = {0};
        get_raw(order, get_word() % sizeof order);
        if (link_is_lost() || !strcmp(order, "done")) return;
        link_obey(order);
    }
}

static inline void link_end(void) {
    link_flush();
    pthread_mutex_unlock(&link_lock);
}

static inline void link_tell_later(const char *call, const char *news, const void *words, size_t bytes) {
    pthread_mutex_lock(&link_later_lock);
    later_text(call), later_text(news), later_raw(words, bytes);
    int is_full = link_n_later >= sizeof link_unsent;
    pthread_mutex_unlock(&link_later_lock);
    if (!is_full || pthread_mutex_trylock(&link_lock)) return;
    if (link_owner != getpid()) link_connect();
    link_catch_up();
    link_end();
}
