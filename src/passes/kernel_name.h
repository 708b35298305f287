/* Kernels' names as people write them. `symbol` is the name in the PTX, mangled or not. */
#pragma once

#include <stdbool.h>

enum {
    KERNEL_NAME_SIZE = 512
};

struct kernel_name {
    char text[KERNEL_NAME_SIZE];
};

/* With its namespaces, but without template arguments or parameters: "physics::step". */
struct kernel_name kernel_name_of(const char *symbol);

/* The pattern is the symbol, or the name with any of its innermost namespaces, and then optionally
 * its template arguments and its parameters. * stands for any text; case and blanks are ignored. */
bool kernel_name_matches(const char *pattern, const char *symbol);
