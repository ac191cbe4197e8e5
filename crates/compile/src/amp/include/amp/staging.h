// Arrays and views keep their elements in the host's memory. Each launch copies in those that its kernel captures,
// points the kernel's copy of each view at them, and copies them back.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <map>
#include <mutex>
#include <vector>

#include "accelerator.h"

extern "C" int cudaMallocManaged(void **pointer, size_t bytes, unsigned flags);
extern "C" int cudaFree(void *pointer);

namespace Concurrency::detail {

// Elements that lanewise allocated, shared by an array or a view and the views made from it.
struct owner {
    std::atomic<int> references{1};
    void *elements;

    explicit owner(size_t bytes) : elements(std::calloc(bytes ? bytes : 1, 1)) {
        if (!elements) throw out_of_memory("cannot allocate an array");
    }
    static void share(owner *shared) {
        if (shared) ++shared->references;
    }
    static void release(owner *shared) {
        if (shared && --shared->references == 0) {
            std::free(shared->elements);
            delete shared;
        }
    }
};

class staging {
    struct pointer {
        size_t object, offset;
        char *host;
        size_t bytes;
        bool is_writable;
    };
    struct span {
        char *host, *device;
        size_t bytes;
        bool is_writable;
    };

    // The closure, then a copy of each array that it captures by reference.
    std::vector<span> objects;
    std::vector<pointer> pointers;
    std::vector<span> spans;

    static char *allocate(size_t bytes) {
        void *device = nullptr;
        if (cudaMallocManaged(&device, bytes, 1) != 0) throw out_of_memory("cannot allocate a kernel's memory");
        return static_cast<char *>(device);
    }

public:
    // Set while a closure is copied, so that each view in it can say where it is.
    static inline thread_local staging *current = nullptr;

    struct array_layout {
        size_t object_bytes, element_bytes;
    };
    // Every live array. Its first member is the pointer to its elements.
    static inline std::map<void *, array_layout> arrays;
    static inline std::mutex arrays_lock;

    // `bytes` is where the kernel's copy of the closure at `closure` will be.
    staging(void *closure, char *bytes, size_t size) : objects{{static_cast<char *>(closure), bytes, size, false}} {}
    staging(const staging &) = delete;

    void add_view(const void *field, const void *elements, size_t bytes, bool is_writable) {
        const size_t offset = static_cast<const char *>(field) - objects[0].host;
        if (offset < objects[0].bytes && bytes > 0) pointers.push_back({0, offset, (char *)elements, bytes, is_writable});
    }

    void copy_in() {
        const span closure = objects[0];
        memcpy(closure.device, closure.host, closure.bytes);
        std::lock_guard<std::mutex> guard(arrays_lock);
        for (size_t offset = 0; offset + sizeof(void *) <= closure.bytes; offset += sizeof(void *)) {
            void *&captured = *reinterpret_cast<void **>(closure.device + offset);
            const auto found = arrays.find(captured);
            if (found == arrays.end()) continue;
            const auto [object_bytes, element_bytes] = found->second;
            pointers.push_back({objects.size(), 0, *static_cast<char **>(captured), element_bytes, true});
            objects.push_back({static_cast<char *>(captured), allocate(object_bytes), object_bytes, false});
            captured = memcpy(objects.back().device, captured, object_bytes);
        }

        // Views that overlap share one allocation, so that each sees the other's writes.
        std::sort(pointers.begin(), pointers.end(), [](auto &first, auto &second) { return first.host < second.host; });
        for (const pointer &view : pointers) {
            if (spans.empty() || view.host >= spans.back().host + spans.back().bytes) spans.push_back({view.host});
            span &last = spans.back();
            last.bytes = std::max<size_t>(last.bytes, view.host + view.bytes - last.host);
            last.is_writable |= view.is_writable;
        }
        auto view = pointers.begin();
        for (span &own : spans) {
            own.device = static_cast<char *>(memcpy(allocate(own.bytes), own.host, own.bytes));
            for (; view != pointers.end() && view->host < own.host + own.bytes; ++view) {
                char *const moved = own.device + (view->host - own.host);
                memcpy(objects[view->object].device + view->offset, &moved, sizeof moved);
            }
        }
    }

    void copy_out() {
        for (const span &own : spans) {
            if (own.is_writable) memcpy(own.host, own.device, own.bytes);
        }
    }

    ~staging() {
        for (const span &own : spans) cudaFree(own.device);
        for (size_t object = 1; object < objects.size(); ++object) cudaFree(objects[object].device);
    }
};

} // namespace Concurrency::detail
