// Preloaded into every process of a build. One that is nvcc adds its folder and its arguments to a list.

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Each word ends with a zero byte, and a record begins with its number of arguments. One write keeps it whole.
__attribute__((constructor)) static void record(int n_arguments, char **arguments) {
    const char *list = getenv("LANEWISE_BUILD_LIST");
    char folder[PATH_MAX];
    if (!list || strcmp(program_invocation_short_name, "nvcc") || !getcwd(folder, sizeof folder)) return;
    char *text = NULL;
    size_t bytes = 0;
    FILE *words = open_memstream(&text, &bytes);
    fprintf(words, "%d%c%s%c", n_arguments, 0, folder, 0);
    for (int at = 0; at < n_arguments; ++at) fprintf(words, "%s%c", arguments[at], 0);
    fclose(words);
    int file = open(list, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (write(file, text, bytes) < 0) perror("lanewise: cannot record nvcc's command");
    close(file);
    free(text);
}
