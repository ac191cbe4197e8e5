// Accelerators, futures and exceptions. There is one accelerator, lanewise's engine, and all work is done when the
// call that asks for it returns.
#pragma once

#include <chrono>
#include <exception>
#include <future>
#include <string>
#include <vector>

namespace Concurrency {

class runtime_exception : public std::exception {
    std::string message;
    long code;

public:
    explicit runtime_exception(const char *message = "", long code = 0x80004005) : message(message), code(code) {}
    const char *what() const noexcept override { return message.c_str(); }
    long get_error_code() const noexcept { return code; }
};

struct out_of_memory : runtime_exception { using runtime_exception::runtime_exception; };
struct invalid_compute_domain : runtime_exception { using runtime_exception::runtime_exception; };
struct unsupported_feature : runtime_exception { using runtime_exception::runtime_exception; };
struct accelerator_view_removed : runtime_exception {
    using runtime_exception::runtime_exception;
    long get_view_removed_reason() const noexcept { return get_error_code(); }
};

class completion_future {
public:
    void get() const {}
    void wait() const {}
    bool valid() const { return true; }
    template <class Time> std::future_status wait_for(const Time &) const { return std::future_status::ready; }
    template <class Time> std::future_status wait_until(const Time &) const { return std::future_status::ready; }
    template <class Next> void then(const Next &next) const { next(); }
    operator std::shared_future<void>() const {
        std::promise<void> done;
        return done.set_value(), done.get_future().share();
    }
};

enum queuing_mode { queuing_mode_immediate, queuing_mode_automatic };
enum access_type { access_type_none, access_type_read, access_type_write, access_type_read_write, access_type_auto };

#define __AMP_PROPERTY(Type, name, value)                                                                              \
    Type get_##name() const { return value; }                                                                          \
    __declspec(property(get = get_##name)) Type name;

class accelerator_view;

class accelerator {
    std::wstring path;

public:
    static constexpr wchar_t default_accelerator[] = L"default", cpu_accelerator[] = L"cpu",
                             direct3d_warp[] = L"direct3d\\warp", direct3d_ref[] = L"direct3d\\ref";

    accelerator() : path(L"lanewise") {}
    explicit accelerator(const std::wstring &path) : path(path == default_accelerator ? L"lanewise" : path) {}
    static std::vector<accelerator> get_all() { return {accelerator(), accelerator(cpu_accelerator)}; }
    static bool set_default(const std::wstring &) { return true; }
    static accelerator_view get_auto_selection_view();
    bool set_default_cpu_access_type(access_type) { return true; }
    bool operator==(const accelerator &other) const { return path == other.path; }
    bool operator!=(const accelerator &other) const { return path != other.path; }

    __AMP_PROPERTY(std::wstring, device_path, path)
    __AMP_PROPERTY(std::wstring, description, path == cpu_accelerator ? L"CPU accelerator" : L"lanewise")
    __AMP_PROPERTY(unsigned, version, 11 << 16)
    __AMP_PROPERTY(size_t, dedicated_memory, 4 << 20)
    __AMP_PROPERTY(bool, is_emulated, path != L"lanewise")
    __AMP_PROPERTY(bool, is_debug, false)
    __AMP_PROPERTY(bool, has_display, false)
    __AMP_PROPERTY(bool, supports_double_precision, true)
    __AMP_PROPERTY(bool, supports_limited_double_precision, true)
    __AMP_PROPERTY(bool, supports_cpu_shared_memory, true)
    access_type get_default_cpu_access_type() const { return access_type_read_write; }
    __declspec(property(get = get_default_cpu_access_type, put = set_default_cpu_access_type)) access_type default_cpu_access_type;

    accelerator_view create_view(queuing_mode mode = queuing_mode_automatic) const;
    accelerator_view get_default_view() const;
    __declspec(property(get = get_default_view)) accelerator_view default_view;
};

class accelerator_view {
    Concurrency::accelerator owner;
    Concurrency::queuing_mode mode;

public:
    accelerator_view(const Concurrency::accelerator &owner, Concurrency::queuing_mode mode) : owner(owner), mode(mode) {}
    void wait() const {}
    void flush() const {}
    completion_future create_marker() const { return {}; }
    bool operator==(const accelerator_view &other) const { return owner == other.owner; }
    bool operator!=(const accelerator_view &other) const { return owner != other.owner; }

    __AMP_PROPERTY(Concurrency::accelerator, accelerator, owner)
    __AMP_PROPERTY(Concurrency::queuing_mode, queuing_mode, mode)
    __AMP_PROPERTY(unsigned, version, owner.get_version())
    __AMP_PROPERTY(bool, is_auto_selection, false)
    __AMP_PROPERTY(bool, is_debug, false)
};

inline accelerator_view accelerator::create_view(queuing_mode mode) const { return {*this, mode}; }
inline accelerator_view accelerator::get_default_view() const { return create_view(); }
inline accelerator_view accelerator::get_auto_selection_view() { return accelerator().create_view(); }
inline void amp_uninitialize() {}

} // namespace Concurrency
