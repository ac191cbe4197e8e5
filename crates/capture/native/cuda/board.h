// Memory that the device writes and lanewise reads, and that outlives both a fault and this process.
// `cuda/board.rs` describes it.

#pragma once

#include <fcntl.h>
#include <sys/mman.h>

#include "driver.h"

enum { LANES = 512, IS_RUNNING = 1, HAS_NO_COPY = 2, NEXT_LAUNCH = 4 };

static char *board;
static pthread_mutex_t lane_locks[LANES];

// A stream that one thread has to itself, from before a launch's copy until the mark after it.
typedef struct {
    CUstream stream;
    unsigned long long id;
    // Where the device writes its marks, or zero where it cannot.
    uint64_t word;
} Lane;

static void open_board(const char *path, size_t bytes) {
    int file = open(path, O_RDWR | O_CLOEXEC);
    void *mapped = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    board = mapped == MAP_FAILED ? NULL : mapped;
    close(file);
}

static Lane enter_lane(CUstream stream) {
    Lane lane = {stream, 0, 0};
    if (!board || DRIVER(cuStreamGetId)(stream, &lane.id)) return lane;
    uint64_t words = pin(board, 8 * LANES);
    if (!words) return lane;
    lane.word = words + 8 * (lane.id % LANES);
    pthread_mutex_lock(&lane_locks[lane.id % LANES]);
    return lane;
}

static void leave_lane(Lane *lane) {
    if (lane->word) pthread_mutex_unlock(&lane_locks[lane->id % LANES]);
    lane->word = 0;
}

static void put_mark(Lane lane, uint64_t mark) {
    if (lane.word) DRIVER(cuStreamWriteValue64)(lane.stream, lane.word, mark, 0);
}

// Reads an order for copies, one after another into a slot, and queues them. Says whether all were queued.
static int queue_copies(Lane lane) {
    char *to = board + get_word();
    int is_whole = pin(to, get_word()) != 0;
    for (uint64_t count = get_word(); count; --count) {
        uint64_t address = get_word(), bytes = get_word();
        is_whole = is_whole && !copy_on(lane.stream, to, address, bytes);
        to += bytes;
    }
    return is_whole;
}
