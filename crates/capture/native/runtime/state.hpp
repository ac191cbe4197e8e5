// Calls to lanewise, and what the whole runtime shares: errors, unprinted output and the order of work.

static const char *link_role(void) { return "runtime"; }

static void link_obey(const char *name) {
    std::string order = name;
    void *address = (void *)get_word();
    size_t bytes = get_word();
    if (order == "read") put_bytes(address, bytes);
    if (order == "write") get_raw(address, bytes);
    if (order == "unmap") munmap(address, bytes);
    if (order == "map") {
        void *given = mmap(address, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (given != address && given != MAP_FAILED) munmap(given, bytes);
        put_word(given == address);
    }
}

namespace {

// One call, whose results can be read while it lives.
struct Call {
    template <class... Arguments> explicit Call(const char *name, const Arguments &...arguments) {
        link_begin(name);
        (put(arguments), ...);
        if (!strcmp(name, "launch")) link_expect();
        link_await();
        if (link_is_lost()) {
            fputs("lanewise: this program runs only while `lanewise run` does\n", stderr);
            _exit(2);
        }
    }
    ~Call() { link_end(); }

    uint64_t word() { return get_word(); }
    cudaError_t status() { return cudaError_t(word()); }
    std::string text() {
        std::string text(word(), 0);
        get_raw(text.data(), text.size());
        return text;
    }

    static void put(const std::string &text) { put_bytes(text.data(), text.size()); }
    template <class Item> static void put(const std::vector<Item> &items) {
        put_word(items.size());
        for (auto &item : items) put(item);
    }
    static void put(dim3 size) { put_word(size.x), put_word(size.y), put_word(size.z); }
    template <class Word> static void put(Word word) { put_word((uint64_t)word); }
};

// Tells lanewise what orders the work, and waits for no answer.
void note(const char *news, uint64_t stream = 0, const void *event = nullptr) {
    link_begin("note");
    put_text(news), put_word(stream), put_word(uint64_t(event));
    link_end();
}

// Programs call the runtime from their constructors and destructors, so its state is made on demand and never ends.
template <class State> State &the() {
    static State &state = *new State;
    return state;
}

struct Turn : std::lock_guard<std::recursive_mutex> {
    Turn() : lock_guard(the<std::recursive_mutex>()) {}
};

struct Context {
    // A kernel's fault, before and after the program has waited for it.
    cudaError_t unnoticed = cudaSuccess, sticky = cudaSuccess;
    std::string unprinted;
};

constexpr uint64_t LEGACY_STREAM = 0, NO_STREAM = ~uint64_t(0);

// The stream of the work that is sent next. The runtime's own copies are in none.
uint64_t work_stream = LEGACY_STREAM;

void work_in(uint64_t stream) {
    if (std::exchange(work_stream, stream) != stream) note(stream == NO_STREAM ? "aside" : "work", stream);
}

struct Settings {
    unsigned flags = 0;
    cudaFuncCache cache = cudaFuncCachePreferNone;
    std::map<cudaLimit, size_t> limits{
        {cudaLimitStackSize, 1024}, {cudaLimitPrintfFifoSize, 1 << 20}, {cudaLimitMallocHeapSize, 8 << 20}};
};

thread_local cudaError_t last_error = cudaSuccess;

cudaError_t noted(cudaError_t status) {
    if (status) last_error = status;
    return status;
}

// After a fault every call fails with it.
template <class Work> cudaError_t guarded(Work work) {
    Turn turn;
    return noted(the<Context>().sticky ? the<Context>().sticky : work());
}

cudaError_t nothing_to_do() {
    return guarded([] { return cudaSuccess; });
}

template <class To, class From> cudaError_t give(To *to, From value) {
    if (!to) return noted(cudaErrorInvalidValue);
    *to = To(value);
    return cudaSuccess;
}

cudaError_t synchronize() {
    Turn turn;
    Context &context = the<Context>();
    fwrite(context.unprinted.data(), 1, context.unprinted.size(), stdout);
    context.unprinted.clear();
    return noted(context.sticky = context.unnoticed);
}

cudaError_t synchronize_device() { return note("device done"), synchronize(); }

// For the calls that work in the legacy stream, and wait for it.
template <class Work> cudaError_t blocking(Work work) {
    Turn turn;
    synchronize();
    work_in(LEGACY_STREAM);
    cudaError_t status = guarded(work);
    return note("stream done", LEGACY_STREAM), status;
}

}  // namespace

extern "C" cudaError_t __lanewiseLacks(const char *what) {
    Call("lacks", std::string(what));
    return noted(cudaErrorNotSupported);
}

// In each of NVIDIA's libraries, 1 is some failure.
extern "C" int __lanewiseNeedsGpu(const char *what) {
    Call("needs-gpu", std::string(what));
    return 1;
}
