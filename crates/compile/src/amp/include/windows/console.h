// On Linux a stream is narrow or wide for good, and drops whatever is written the other way. Windows' programs mix
// both, so here wide text is turned into UTF-8 and written narrow.
#pragma once

#include <codecvt>
#include <cstdarg>
#include <cstdio>
#include <iostream>
#include <locale>
#include <string>
#include <vector>

namespace __windows {

inline int write_wide(FILE *file, const wchar_t *text, size_t length) {
    const std::string narrow = std::wstring_convert<std::codecvt_utf8<wchar_t>>("?").to_bytes(text, text + length);
    return fwrite(narrow.data(), 1, narrow.size(), file) == narrow.size() ? int(length) : -1;
}

class narrowing : public std::wstreambuf {
    FILE *file;
    std::streamsize xsputn(const wchar_t *text, std::streamsize length) override { return write_wide(file, text, length); }
    int_type overflow(int_type letter) override {
        const wchar_t wide = letter;
        return letter == traits_type::eof() || write_wide(file, &wide, 1) == 1 ? traits_type::not_eof(letter) : traits_type::eof();
    }
    int sync() override { return fflush(file); }

public:
    explicit narrowing(FILE *file) : file(file) {}
};

// The buffers are never deleted, since destructors may still print.
inline const bool has_narrowed = [] {
    static std::ios_base::Init streams;
    std::wcout.rdbuf(new narrowing(stdout));
    std::wcerr.rdbuf(new narrowing(stderr));
    std::wclog.rdbuf(std::wcerr.rdbuf());
    return true;
}();

// In Microsoft's wide formats `%s` and `%c` are wide too, and `%S` is narrow.
inline std::wstring standard_format(const wchar_t *format) {
    std::wstring standard;
    bool is_in_conversion = false;
    for (const wchar_t *at = format; *at; ++at) {
        if (is_in_conversion && wcschr(L"sc", *at) && !wcschr(L"lh", at[-1])) standard += L'l';
        standard += is_in_conversion && *at == L'S' ? L's' : *at;
        is_in_conversion = *at == L'%' ? !is_in_conversion : is_in_conversion && wcschr(L"-+ #0123456789.*lhz", *at);
    }
    return standard;
}

template <class... Values> int print_wide(FILE *file, const wchar_t *format, Values... values) {
    const size_t most_letters = 1 << 24;
    for (std::vector<wchar_t> text(256); text.size() <= most_letters; text.resize(16 * text.size())) {
        const int length = swprintf(text.data(), text.size(), standard_format(format).c_str(), values...);
        if (length >= 0) return write_wide(file, text.data(), length);
    }
    return -1;
}

// Starts a `void main` or a `wmain`.
template <class Result, class... Parameters> int start(Result (*entry)(Parameters...), int count, char **narrow) {
    std::vector<std::wstring> texts;
    std::vector<wchar_t *> wide(count + 1);
    for (int at = 0; at < count; ++at) texts.push_back(std::wstring_convert<std::codecvt_utf8<wchar_t>>("", L"?").from_bytes(narrow[at]));
    for (int at = 0; at < count; ++at) wide[at] = texts[at].data();
    const auto call = [&](auto... arguments) {
        if constexpr (std::is_void<Result>::value) return entry(arguments...), 0;
        else return entry(arguments...);
    };
    if constexpr (sizeof...(Parameters) == 0) return call();
    else if constexpr (std::is_invocable<decltype(entry), int, wchar_t **>::value) return call(count, wide.data());
    else if constexpr (std::is_invocable<decltype(entry), int, char **>::value) return call(count, narrow);
    else return call(count, const_cast<const char **>(narrow));
}

} // namespace __windows

#define wprintf(...) __windows::print_wide(stdout, __VA_ARGS__)
#define wprintf_s wprintf
#define fwprintf __windows::print_wide
