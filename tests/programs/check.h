// Each program checks itself, and prints a line that ends in "ok" for each thing that holds.
#pragma once

#include <stdio.h>
#include <stdlib.h>

#define CHECK(call)                                                         \
    do {                                                                    \
        int status_ = (int)(call);                                          \
        if (status_) {                                                      \
            printf("%s:%d: error %d\n", __FILE__, __LINE__, status_);       \
            exit(1);                                                        \
        }                                                                   \
    } while (0)

static inline void expect(const char *what, int holds) { printf("%s %s\n", what, holds ? "ok" : "FAILED"); }
