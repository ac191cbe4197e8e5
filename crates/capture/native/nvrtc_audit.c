// The dynamic loader gives this every symbol of NVRTC that a program binds, by linking or by dlsym. It logs what the
// program compiles, and changes nothing. Each entry of the log is a kind, a program's handle and a text, each with a NUL.

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

static char folder[PATH_MAX];
static int (*create)(void **, const char *, const char *, int, const char *const *, const char *const *);
static int (*compile)(void *, int, const char *const *);
static int (*lower)(void *, const char *, const char **);

static void note(const char *kind, void *program, const char *text) {
    char path[PATH_MAX + 16], handle[32];
    snprintf(path, sizeof path, "%s/%d", folder, getpid());
    snprintf(handle, sizeof handle, "%p", program);
    text = text ?: "";
    struct iovec parts[] = {{(void *)kind, strlen(kind) + 1}, {handle, strlen(handle) + 1}, {(void *)text, strlen(text) + 1}};
    int log = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (log < 0) return;
    while (writev(log, parts, 3) < 0 && errno == EINTR) {}
    close(log);
}

static int on_create(void **program, const char *source, const char *name, int n_headers, const char *const *headers,
                     const char *const *header_names) {
    int status = create(program, source, name, n_headers, headers, header_names);
    if (status) return status;
    note("name", *program, name);
    note("source", *program, source);
    for (int at = 0; at < n_headers; ++at) {
        note("header-name", *program, header_names[at]);
        note("header", *program, headers[at]);
    }
    return 0;
}

static int on_compile(void *program, int n_options, const char *const *options) {
    int status = compile(program, n_options, options);
    if (status) return status;
    char here[PATH_MAX];
    note("folder", program, getcwd(here, sizeof here));
    for (int at = 0; at < n_options; ++at) note("option", program, options[at]);
    note("compiled", program, "");
    return 0;
}

static int on_lower(void *program, const char *expression, const char **symbol) {
    int status = lower(program, expression, symbol);
    if (status) return status;
    note("expression", program, expression);
    note("symbol", program, *symbol);
    return 0;
}

unsigned la_version(unsigned version) {
    snprintf(folder, sizeof folder, "%s", getenv("LANEWISE_COMPILES") ?: "/nonexistent");
    return version < LAV_CURRENT ? version : LAV_CURRENT;
}

unsigned la_objopen(struct link_map *map, Lmid_t space, uintptr_t *cookie) {
    return strstr(map->l_name, "libnvrtc") ? LA_FLG_BINDTO : LA_FLG_BINDFROM;
}

// Of two releases of NVRTC in one process, only the first is heard.
#define WRAP(name, plain, wrapper)                                     \
    if (!strcmp(wanted, name) && (!plain || (uintptr_t)plain == found)) { \
        plain = (__typeof__(plain))found;                              \
        return (uintptr_t)wrapper;                                     \
    }

uintptr_t la_symbind64(Elf64_Sym *symbol, unsigned index, uintptr_t *from, uintptr_t *to, unsigned *flags, const char *wanted) {
    uintptr_t found = symbol->st_value;
    WRAP("nvrtcCreateProgram", create, on_create)
    WRAP("nvrtcCompileProgram", compile, on_compile)
    WRAP("nvrtcGetLoweredName", lower, on_lower)
    return found;
}
