#include "inject/injector.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "base/options.h"
#include "report/ledger.h"

static struct injector injector;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct injection_site sites[LEDGER_MIRRORS];

static void read_faults(void)
{
    const char *text = option_get(OPTION_INJECT);
    struct error error;
    injector.real_card = !driver_is_virtual();
    if (!text)
        return;
    if (!faults_parse(&injector.faults, text, &error) ||
        (injector.real_card && !faults_suit_real_card(&injector.faults, &error))) {
        injector.faults.count = 0;
        injector_refuse(&error);
    }
    for (unsigned i = 0; i < injector.faults.count; i++)
        *(injector.faults.faults[i].unit == UNIT_GEMM ? &injector.in_products
                                                      : &injector.in_kernels) = true;
}

const struct injector *injector_get(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_faults);
    return injector.faults.count > 0 ? &injector : NULL;
}

void injector_lock(void)
{
    pthread_mutex_lock(&lock);
}

void injector_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

CUresult injector_refuse(const struct error *reason)
{
    struct error refusal = *reason;
    error_wrap(&refusal, "cannot inject");
    ledger_refuse(&refusal);
    return CUDA_ERROR_NOT_PERMITTED;
}

static bool is_chosen_gpu(void)
{
    const char *chosen = option_get(OPTION_GPU); /* the tool has made it a whole UUID */
    CUdevice device;
    CUuuid uuid;
    return !chosen || (cuda.cuCtxGetDevice(&device) == CUDA_SUCCESS &&
                       cuda.cuDeviceGetUuid_v2(&uuid, device) == CUDA_SUCCESS &&
                       strstr(chosen, driver_uuid_text(&uuid).text));
}

/* Ranks start in any order, so each counts its own contexts. The first of a run gets 0. */
static uint64_t next_salt(struct injection_run *run, int own_rank)
{
    const uint64_t rank = own_rank < 0 ? 0 : (uint64_t)own_rank;
    const uint64_t earlier =
        __atomic_fetch_add(&run->contexts[rank % COUNT_OF(run->contexts)], 1, __ATOMIC_RELAXED);
    return (rank << 32 | earlier) * 0xD1B54A32D192ED03;
}

/* Kernels count straight into the ledger, so the count outlives a crash. */
static bool open_site(struct injection_site *site, struct error *error)
{
    static struct injection_run *runs[LEDGER_MIRRORS];
    struct injection_run **run = &runs[site - sites];
    struct ledger_entry *entry = ledger_own_entry();
    struct injection_mirror *mirror = &entry->mirrors[site - sites].counts;
    if (*run) { /* in case the end of the last context here left them registered */
        cuda.cuMemHostUnregister(mirror);
        cuda.cuMemHostUnregister(*run);
    }
    entry->injected_earlier += injection_count(mirror);
    memset((void *)mirror, 0, sizeof *mirror);

    *run = *run ? *run : ledger_map_injection();
    struct injection_state *state = *run ? calloc(1, sizeof *state) : NULL;
    if (!state)
        return error_set(error, "out of memory");
    state->salt = next_salt(*run, entry->rank);
    const bool opened = driver_share(mirror, sizeof *mirror, &state->mirror, error) &&
                        driver_share(*run, sizeof **run, &state->run_claims, error) &&
                        DRIVER_CALL(error, cuMemAlloc_v2, &site->state, sizeof *state) &&
                        driver_write(site->state, state, sizeof *state, error);
    free(state);
    return opened;
}

/* Not once its context has been reset or destroyed. */
static bool is_open(const struct injection_site *site)
{
    return site->state_id && site->state_id == driver_buffer_id(site->state);
}

/* The context's own, or else one that is free. */
static struct injection_site *find_site(CUcontext context)
{
    for (struct injection_site *site = sites; site < sites + LEDGER_MIRRORS; site++)
        if (site->context == context)
            return site;
    for (struct injection_site *site = sites; site < sites + LEDGER_MIRRORS; site++)
        if (!is_open(site))
            return site;
    return NULL;
}

struct injection_site *injector_site(struct error *error)
{
    static struct injection_site left_out;
    CUcontext context = NULL;
    if (!DRIVER_CALL(error, cuCtxGetCurrent, &context))
        return NULL;
    struct injection_site *site = find_site(context);
    if (site && site->context == context && is_open(site))
        return site;
    if (!is_chosen_gpu())
        return &left_out;
    if (!site) {
        error_set(error, "the process has more than %d contexts at once", LEDGER_MIRRORS);
        return NULL;
    }
    *site = (struct injection_site){.context = context};
    if (!open_site(site, error))
        return NULL;
    site->state_id = driver_buffer_id(site->state);
    return site;
}
