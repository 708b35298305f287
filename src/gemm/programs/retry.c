/* The process that `cushion check --evidence` becomes, with Cushion's library preloaded. */
#include <dlfcn.h>
#include <stdio.h>

#include "base/verdict.h"
#include "gemm/retrial.h"

int main(int argc, char **argv)
{
    __typeof__(cushion_retry_evidence) *retry = dlsym(RTLD_DEFAULT, "cushion_retry_evidence");
    if (argc == 2 && retry)
        return retry(argv[1]);
    fputs("this program is a part of `cushion check --evidence`\n", stderr);
    return VERDICT_INCOMPLETE;
}
