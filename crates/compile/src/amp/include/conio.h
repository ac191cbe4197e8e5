// Console programs wait for a key before their window closes.
#pragma once

#include <cstdio>

inline int _getch() { return getchar(); }
inline int getch() { return getchar(); }
inline int _kbhit() { return 1; }
