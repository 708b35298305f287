/* Which checks a call gets. */
#pragma once

#include "gemm/station.h"
#include "report/ledger_gemm.h"

/* One call on its way to the GPU. */
struct visit {
    const struct gemm_call *call;
    struct product product;
    struct gemm_settings settings;
    struct station *station;
    struct owner owner;
    struct queue queue;
    struct check *checks[METHOD_COUNT]; /* NULL for those that it does not get */
    struct check_job jobs[METHOD_COUNT];
    const struct siding *siding;
    enum unchecked reason; /* if it gets none */
};

/* Chooses the checks and finds room for them. Needs stations_lock. */
void choose_checks(struct visit *visit);
