// Enough of Windows' <tchar.h> for a console program's entry point.
#pragma once

typedef char _TCHAR;
typedef char TCHAR;
#define _tmain main
#define _tprintf printf
#define _T(text) text
