// Enough of <windows.h> for a console program that times itself.
#pragma once

#include <chrono>
#include <cstdint>
#include <thread>

#include "amp/intrinsics.h"
#include "tchar.h"

typedef int BOOL, INT;
typedef int32_t LONG, HRESULT;
typedef unsigned UINT;
typedef unsigned char BYTE;
typedef unsigned short WORD;
typedef uint32_t DWORD, ULONG, UINT32;
typedef long long LONGLONG, INT64;
typedef unsigned long long ULONGLONG, UINT64, DWORD64;
typedef float FLOAT;
typedef wchar_t WCHAR;
typedef void *HANDLE;
typedef const char *LPCSTR;
typedef const wchar_t *LPCWSTR;

typedef union {
    struct {
        DWORD LowPart;
        LONG HighPart;
    };
    LONGLONG QuadPart;
} LARGE_INTEGER;

#define TRUE 1
#define FALSE 0
#define WINAPI
#define MAX_PATH 260
#define S_OK 0
#define E_FAIL HRESULT(0x80004005)
#define SUCCEEDED(result) (HRESULT(result) >= 0)
#define FAILED(result) (HRESULT(result) < 0)
#define ZeroMemory(memory, bytes) memset(memory, 0, bytes)
#define UNREFERENCED_PARAMETER(name) (void)(name)

inline BOOL QueryPerformanceFrequency(LARGE_INTEGER *ticks_a_second) { return ticks_a_second->QuadPart = 1'000'000'000, TRUE; }
inline BOOL QueryPerformanceCounter(LARGE_INTEGER *ticks) {
    ticks->QuadPart = std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
    return TRUE;
}
inline ULONGLONG GetTickCount64() { return std::chrono::steady_clock::now().time_since_epoch() / std::chrono::milliseconds(1); }
inline DWORD GetTickCount() { return GetTickCount64(); }
inline DWORD GetLastError() { return errno; }
inline void Sleep(DWORD milliseconds) { std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds)); }
