#include "vgpu/cuda/modelled.h"

#include <math.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/log.h"
#include "base/options.h"
#include "base/random.h"
#include "vgpu/cuda/module.h"

enum {
    FAULT_LIMIT = 1 << 16 /* in one product */
};

enum fate {
    FATE_ERROR,
    FATE_SEGFAULT,
    FATE_HANG,
    FATE_LOST,
    FATE_GOES_ON,
};

static bool is_on;
static struct card_spec spec;

bool modelled_set_up(struct error *error)
{
    is_on = option_get(OPTION_VIRTUAL_CARD);
    return !is_on || card_spec_from_option(&spec, error);
}

static bool say_lost(const struct device *device, struct error *error)
{
    return error_set(error, "%s has fallen off the bus; to switch it off and on, delete %s",
                     device->file.uuid.text, device->file.path);
}

static bool join(struct device *device, struct error *error)
{
    struct card_state state;
    if (!card_file_read(&device->file, &state, error))
        return false;
    if (state.lost)
        return say_lost(device, error);
    const int hold = card_file_hold(&device->file, error);
    if (hold < 0)
        return false;
    if (device->contexts++)
        close(device->hold); /* which may be on a file from before a power cycle */
    device->hold = hold;
    return true;
}

CUresult modelled_add_context(struct device *device)
{
    struct error error;
    if (!is_on || join(device, &error))
        return CUDA_SUCCESS;
    log_message("%s", error.message);
    return CUDA_ERROR_DEVICE_UNAVAILABLE;
}

void modelled_remove_context(struct device *device)
{
    if (is_on && --device->contexts == 0)
        close(device->hold);
}

void modelled_disown(struct device *device)
{
    if (device->contexts)
        close(device->hold);
    device->contexts = 0;
}

/* False, with the context's fault set, if the card cannot be used. */
static bool begin(const struct task *task, struct card_state *state)
{
    struct device *device = task->context->device;
    struct error error;
    if (card_file_begin(&device->file, state, &error)) {
        if (!state->lost)
            return true;
        card_file_end(&device->file, state);
        say_lost(device, &error);
    }
    context_set_fault(task->context, CUDA_ERROR_UNKNOWN, error.message);
    return false;
}

static double seconds_to_fault(double rate, uint64_t *random)
{
    return rate > 0 ? -log(card_uniform(random)) / rate : INFINITY;
}

/* Lets the work's time pass, up to a fatal fault if there is one, and counts its silent faults.
 * `kernel` is NULL for a product. */
static enum fate execute(struct task *task, struct card_state *state, const char *kernel,
                         double seconds)
{
    uint64_t *random = &task->modelled.random;
    const struct card_point point = card_point_of(&spec, state->settings);
    const double mv = fmin(point.effective_mv, task->modelled.start_mv);
    const double celsius =
        spec.ambient_celsius + card_warmth_after(state->warmth, point.watts, seconds / 2);
    const struct card_rates rates = card_rates_of(&spec, kernel, celsius, mv);
    if (kernel && card_is_below(mv, card_limits_of(&spec, kernel, celsius).vmin_mv))
        state->kernels_below_vmin++;

    const double lifetime = seconds_to_fault(rates.fatal, random);
    card_advance(state, point.watts, fmin(seconds, lifetime));
    if (lifetime < seconds) {
        state->fatal_faults++;
        state->lost = spec.falls_off_bus;
        return state->lost ? FATE_LOST : (enum fate)(random_next(random) % FATE_LOST);
    }
    struct host_faults *faults = &task->job.faults;
    faults->seed = random_next(random);
    while (faults->count < (kernel ? 1 : FAULT_LIMIT) &&
           (seconds -= seconds_to_fault(rates.silent, random)) > 0)
        faults->count++;
    return FATE_GOES_ON;
}

/* The program's handler is passed over, since it would run under the driver's lock. */
static void segfault(void)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, SIGSEGV);
    prctl(PR_SET_DUMPABLE, 0); /* a profile would leave many core files */
    signal(SIGSEGV, SIG_DFL);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
    raise(SIGSEGV);
}

/* Stores the card's state, and then lets the fate come. False for a hang. */
static bool end(const struct task *task, const struct card_state *state, enum fate fate)
{
    struct device *device = task->context->device;
    struct error error;
    card_file_end(&device->file, state);
    if (fate == FATE_SEGFAULT)
        segfault();
    if (fate == FATE_LOST) {
        say_lost(device, &error);
        context_set_fault(task->context, CUDA_ERROR_UNKNOWN, error.message);
    }
    if (fate == FATE_ERROR) {
        error_set(&error, "the modelled voltage is too low for kernel %s",
                  function_name(task->work->function));
        context_set_fault(task->context, CUDA_ERROR_LAUNCH_FAILED, error.message);
    }
    return fate != FATE_HANG;
}

/* A product's time is known beforehand, and its tiles need their faults, so it happens at once.
 * Any other kernel is accounted for when it ends. */
static enum fate start_kernel(struct task *task, struct card_state *state,
                              struct vgpu_launch *launch)
{
    const struct card_point point = card_point_of(&spec, state->settings);
    uint64_t *random = &task->modelled.random;
    *random = random_mix(random_mix(random_mix(spec.seed) + task->context->device->card) +
                         state->draws++);
    task->modelled.start_mv = point.effective_mv;
    if (launch->kernel) {
        task->modelled.awaits_grid = true;
        launch->write_choice = random_next(random) | 1;
        return FATE_GOES_ON;
    }
    const struct host_kernel *host = task->work->function->module->library->host;
    const double multiply_adds = host->multiply_adds(task->work->storage);
    const enum fate fate =
        execute(task, state, NULL, card_product_seconds(&spec, point.mhz, multiply_adds));
    state->product_faults += task->job.faults.count;
    return fate;
}

bool modelled_start(struct task *task, struct vgpu_launch *launch)
{
    struct card_state state;
    if (!is_on || task->context->full->fault || !begin(task, &state))
        return true;
    if (task->work->kind == &kernel_work)
        return end(task, &state, start_kernel(task, &state, launch));
    if (task->job.bytes)
        card_advance(&state, spec.fixed_watts,
                     card_transfer_seconds(task->job.bytes, task->job.on_sms));
    return end(task, &state, FATE_GOES_ON);
}

/* False if the kernel wrote nothing that is still there. */
static bool corrupt(struct vgpu_write write, uint64_t seed)
{
    struct vgpu_range range;
    if (!write.bytes || !vgpu_find_range(write.address, &range))
        return false;
    write.address[seed / CHAR_BIT % write.bytes] ^= 1U << seed % CHAR_BIT;
    return true;
}

bool modelled_grid_done(struct task *task, const struct vgpu_result *result)
{
    struct card_state state;
    if (!task->modelled.awaits_grid || task->context->full->fault || !begin(task, &state))
        return true;
    const double mhz = card_point_of(&spec, state.settings).mhz;
    const enum fate fate = execute(task, &state, function_name(task->work->function),
                                   card_kernel_seconds(&spec, mhz, result->thread_instructions));
    if (task->job.faults.count)
        state.kernel_faults += corrupt(result->chosen_write, task->job.faults.seed);
    return end(task, &state, fate);
}

uint64_t modelled_event_ns(const struct task *task)
{
    struct card_state state;
    const bool does_work = task->work && task->work->kind->plan; /* no event refers to those */
    if (!is_on || does_work || !begin(task, &state))
        return task->finished_ns;
    end(task, &state, FATE_GOES_ON);
    return state.clock_ns;
}
