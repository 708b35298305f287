#include "gemm/choice.h"

#include <math.h>

#include "base/clock.h"
#include "gemm/evidence.h"
#include "gemm/operands.h"
#include "gemm/tolerance.h"

/* A rough model of a large GPU, for a shape's first check. Later ones go by what was measured. */
#define BYTES_PER_SECOND 3e12

static double product_seconds(const struct product *product)
{
    const double operations_per_second = product->a.size > 2 ? 5e13 : 7e14;
    return fmax(product_operations(product) / operations_per_second,
                product_bytes(product) / BYTES_PER_SECOND);
}

static double check_seconds(const struct product *product, enum method method)
{
    const double reading =
        (product_bytes(product) + 2 * matrix_bytes(&product->c, product->batch)) / BYTES_PER_SECOND;
    const double replays = verify_options.mode == VERIFY_AUTO ? 1 : 2;
    /* A replay has half of the GPU. */
    return method == BY_REPLAY ? 50e-6 + 2 * reading + 2 * replays * product_seconds(product)
                               : 25e-6 + reading;
}

static size_t lay_out(struct visit *visit, enum method method, CUdeviceptr base)
{
    struct check_job *job = &visit->jobs[method];
    job->product = visit->product;
    return method == BY_REPLAY ? replays_lay_out(job, base, verify_options.mode != VERIFY_AUTO)
                               : checksums_lay_out(job, base);
}

/* Without room for the operands, a search makes do with a stand-in. */
static void prepare_keeping(struct visit *visit, struct check *check, struct check_job *job)
{
    struct specimen *specimen = &check->specimen;
    *specimen = (struct specimen){.call = *visit->call,
                                  .settings = visit->settings,
                                  .has_plan = visit->call->plan,
                                  .product = job->product};
    if (specimen->has_plan)
        specimen->plan = *visit->call->plan;
    specimen_move(specimen, 0);
    check->vault =
        station_take_block(visit->station, BLOCK_FOR_VAULT, (struct owner){0}, specimen->size);
    if (!check->vault)
        return;
    specimen_move(specimen, check->vault->address);
    job->vault = specimen->product;
    /* A copy that no search will use would cost more than the repair. */
    if (job == &visit->jobs[BY_REPLAY] || visit->owner.capture ||
        clock_seconds() >= visit->station->rests_until)
        job->vault_claim = &visit->station->office->vault_claim;
}

static bool add_check(struct visit *visit, enum method method, struct shape *shape, double charged)
{
    struct station *station = visit->station;
    struct check_job *job = &visit->jobs[method];
    const enum block_use use = method == BY_REPLAY ? BLOCK_FOR_REPLAYS : BLOCK_FOR_CHECKSUMS;
    struct check *check = station_open_check(station, use, visit->owner, lay_out(visit, method, 0));
    if (!check) {
        budget_correct(&station->budgets[method], charged, 0);
        visit->reason = UNCHECKED_MEMORY;
        return false;
    }
    lay_out(visit, method, check->block->address);
    prepare_keeping(visit, check, job);
    /* Under auto, a graph gets no branch that it did not have. */
    if (method == BY_CHECKSUMS && checksums_want_siding(&visit->product) &&
        !(verify_options.mode == VERIFY_AUTO && visit->owner.capture))
        visit->siding = block_siding(&station->pool, check->block);
    job->mailbox = check->mailbox;
    job->alarms = (unsigned long long *)station->alarms_on_device;
    check->method = method;
    check->shape = shape;
    check->is_in_graph = job->is_in_graph = visit->owner.capture;
    check->lifeline = check->is_in_graph ? lifeline_tie(visit->queue.stream) : NULL;
    check->is_comparable = true;
    check->has_vote = job->replays[0].data;
    check->charged = charged;
    check->issued_ms = wall_clock_ms();
    check->bad_sm_count = station->bad_sm_count;
    visit->checks[method] = check;
    return true;
}

/* A shape's first call is left alone, since cuBLAS loads its kernels then. */
static bool add_if_affordable(struct visit *visit, enum method method, struct shape *shape)
{
    struct budget *budget = &visit->station->budgets[method];
    struct turn *turn = &shape->turns[method];
    if (turn->cost == 0)
        turn->cost = check_seconds(&visit->product, method);
    if (method == BY_REPLAY && shape->urgent_replays && budget->share > 0) {
        shape->urgent_replays--;
        return add_check(visit, method, shape, 0);
    }
    return budget->share > 0 && (shape->calls > 1 || budget->share >= 1) &&
           budget_admit(budget, turn, clock_seconds()) &&
           add_check(visit, method, shape, turn->cost);
}

/* A check in a graph runs at every launch, so the graph's own products must pay for it. The choice
 * depends on them alone: a program that captures the same calls again gets the same nodes. */
static bool graph_can_afford(struct visit *visit)
{
    struct station *station = visit->station;
    if (station->capture != visit->owner.capture)
        station->credit_in_graph = 0;
    station->capture = visit->owner.capture;
    const double share = (double)verify_options.budget_percent / 100;
    const double cost = share < 1 ? check_seconds(&visit->product, BY_CHECKSUMS) : 0;
    station->credit_in_graph += share * product_seconds(&visit->product);
    if (station->credit_in_graph < cost)
        return false;
    station->credit_in_graph -= cost;
    return true;
}

void choose_checks(struct visit *visit)
{
    struct shape *shape = station_shape(visit->station, &visit->product, &visit->settings);
    struct tolerance *tolerance = &visit->jobs[BY_CHECKSUMS].tolerance;
    const bool is_linear = tolerance_of(&visit->product, &visit->settings, tolerance);
    const bool repeats = !shape->does_not_repeat && !visit->settings.allows_atomics;
    const bool is_captured = visit->owner.capture;
    tolerance->likely_of_results *=
        fmin(shape->slack, fmax(1, 0.25 / tolerance->likely_of_results));
    tolerance->likely_of_terms *= shape->slack;
    shape->calls++;
    visit->reason = !is_linear && !repeats ? UNCHECKED_NOT_REPEATABLE
                    : is_captured          ? UNCHECKED_CAPTURED
                                           : UNCHECKED_BUDGET;
    if (verify_options.mode != VERIFY_AUTO) {
        const bool has_checksums = is_linear && add_check(visit, BY_CHECKSUMS, shape, 0);
        if (repeats && !is_linear)
            add_check(visit, BY_REPLAY, shape, 0);
        else if (repeats && has_checksums && !is_captured &&
                 add_if_affordable(visit, BY_REPLAY, shape))
            visit->checks[BY_REPLAY]->is_extra = true;
    } else if (is_captured) {
        if (is_linear && graph_can_afford(visit))
            add_check(visit, BY_CHECKSUMS, shape, 0);
    } else if (!(repeats && add_if_affordable(visit, BY_REPLAY, shape)) && is_linear) {
        add_if_affordable(visit, BY_CHECKSUMS, shape);
    }
}
