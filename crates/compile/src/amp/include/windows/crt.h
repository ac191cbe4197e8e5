// The names of Microsoft's C runtime that console programs use without a thought.
#pragma once

#include <algorithm>
#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cwchar>
#include <iterator>
#include <stdexcept>
#include <string>
#include <type_traits>

typedef int errno_t;
#define __min(first, second) ((first) < (second) ? (first) : (second))
#define __max(first, second) ((first) > (second) ? (first) : (second))
#define _countof(array) (sizeof(array) / sizeof((array)[0]))
#define _ASSERT assert
#define _ASSERTE assert
#define _MAX_PATH 260
#define _TRUNCATE (size_t(-1))
#define UNALIGNED
#define _In_
#define _In_opt_
#define _Inout_
#define _Out_
#define _Out_opt_

#define printf_s printf
#define fprintf_s fprintf
#define scanf_s scanf
#define sscanf_s sscanf
#define fscanf_s fscanf
#define _snprintf snprintf
#define _stricmp strcasecmp
#define _strnicmp strncasecmp
#define _strdup strdup
#define _wcsicmp wcscasecmp
#define _isnan __builtin_isnan
#define _finite __builtin_isfinite
#define _aligned_free free
#define strtok_s strtok_r

inline void *_aligned_malloc(size_t bytes, size_t alignment) { return aligned_alloc(alignment, bytes); }
inline int _wtoi(const wchar_t *text) { return wcstol(text, nullptr, 10); }

// Programs count on these numbers being small, as in `RAND_MAX + 1`.
inline thread_local unsigned __windows_seed = 1;
inline void __windows_srand(unsigned seed) { __windows_seed = seed; }
inline int __windows_rand() { return (__windows_seed = __windows_seed * 214013 + 2531011) >> 16 & 0x7fff; }

inline FILE *__windows_fopen(std::string name, const char *mode) {
    std::replace(name.begin(), name.end(), '\\', '/');
    return fopen(name.c_str(), mode);
}

namespace std {
using ::__windows_fopen, ::__windows_rand, ::__windows_srand;
}
#undef RAND_MAX
#define RAND_MAX 0x7fff
#define rand __windows_rand
#define srand __windows_srand
#define fopen __windows_fopen

inline errno_t fopen_s(FILE **file, const char *name, const char *mode) { return (*file = fopen(name, mode)) ? 0 : errno; }

inline errno_t memcpy_s(void *to, size_t room, const void *from, size_t bytes) {
    if (bytes > room) return ERANGE;
    memcpy(to, from, bytes);
    return 0;
}

template <class... Values> int sprintf_s(char *to, size_t room, const char *format, Values... values) {
    return snprintf(to, room, format, values...);
}
template <size_t Room, class... Values> int sprintf_s(char (&to)[Room], const char *format, Values... values) {
    return snprintf(to, Room, format, values...);
}
inline errno_t strcpy_s(char *to, size_t room, const char *from) { return size_t(snprintf(to, room, "%s", from)) < room ? 0 : ERANGE; }
template <size_t Room> errno_t strcpy_s(char (&to)[Room], const char *from) { return strcpy_s(to, Room, from); }
inline errno_t strcat_s(char *to, size_t room, const char *from) { return strcpy_s(to + strlen(to), room - strlen(to), from); }
template <size_t Room> errno_t strcat_s(char (&to)[Room], const char *from) { return strcat_s(to, Room, from); }

namespace stdext {
template <class Pointer> struct checked_array_iterator : __gnu_cxx::__normal_iterator<Pointer, void> {
    checked_array_iterator(Pointer first, size_t, size_t index = 0) : __gnu_cxx::__normal_iterator<Pointer, void>(first + index) {}
};
template <class Pointer> Pointer make_checked_array_iterator(Pointer first, size_t, size_t index = 0) { return first + index; }
template <class Pointer> Pointer make_unchecked_array_iterator(Pointer first) { return first; }
} // namespace stdext
