#include "inventory/inventory.h"

#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/options.h"
#include "base/paths.h"
#include "base/smset.h"
#include "inventory/cache.h"
#include "report/ledger_host.h"

struct answer {
    bool given;
    bool found;
    struct gpu_list list;
    struct error error;
};

/* Once it is loaded, the driver module's request for "libcuda.so.1" finds it by that name. */
static bool load_virtual_driver(struct error *error)
{
    long number;
    struct path library;
    return option_number(OPTION_VIRTUAL, 1, SM_LIMIT, &number, error) &&
           option_number(OPTION_VIRTUAL_GPUS, 1, GPU_LIMIT, &number, error) &&
           path_of_library(&library, "virtual/libcuda.so.1", error) &&
           (dlopen(library.text, RTLD_NOW) ||
            error_set(error, "cannot load the virtual GPU: %s", dlerror()));
}

bool inventory_query_here(struct gpu_list *list, struct error *error)
{
    return (!option_get(OPTION_VIRTUAL) || load_virtual_driver(error)) &&
           gpu_list_query(list, error);
}

static _Noreturn void answer_and_exit(struct answer *answer)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* Inside another run its library is in this process, and would judge our options as its own. */
    ledger_disown();
    setenv(option_table[OPTION_BAD_SM].variable, "", 1);
    setenv(option_table[OPTION_GPU].variable, "", 1);
    answer->found = inventory_query_here(&answer->list, &answer->error);
    answer->given = true;
    _exit(0);
}

static bool ask(struct answer *answer, struct error *error)
{
    const pid_t child = fork();
    if (child < 0)
        return error_set(error, "cannot list the GPUs: %s", strerror(errno));
    if (child == 0)
        answer_and_exit(answer);
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    if (!answer->given)
        return error_set(error, "the CUDA driver crashed while it listed the GPUs (%s)",
                         WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it called exit");
    *error = answer->error;
    return answer->found;
}

bool inventory_query(struct gpu_list *list, struct error *error)
{
    struct answer *answer =
        mmap(NULL, sizeof *answer, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (answer == MAP_FAILED)
        return error_set(error, "cannot list the GPUs: %s", strerror(errno));
    const bool found = ask(answer, error);
    *list = answer->list;
    munmap(answer, sizeof *answer);
    inventory_remember(found ? list : NULL);
    return found;
}
