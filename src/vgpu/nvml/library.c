/* Starting the virtual NVML, and finding its cards. */
#include "vgpu/nvml/library.h"

#include <pthread.h>
#include <string.h>

#include "base/log.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static unsigned users;
static struct card_spec spec;
static unsigned card_count;
static struct card_file cards[CARD_LIMIT]; /* a handle is the address of one */

static void lock(void)
{
    pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

static void unlock_at_end(const bool *unused)
{
    (void)unused;
    unlock();
}

/* Holds the lock until the end of the enclosing block. */
#define LOCK() __attribute__((cleanup(unlock_at_end))) const bool locked = (lock(), true)

#define ENTER()                                                                                    \
    LOCK();                                                                                        \
    TRY(users ? NVML_SUCCESS : NVML_ERROR_UNINITIALIZED)

nvmlReturn_t fail_with(const struct error *error)
{
    log_message("%s", error->message);
    return NVML_ERROR_UNKNOWN;
}

nvmlReturn_t answer_text(char *buffer, unsigned length, const char *text)
{
    REQUIRE(buffer);
    if (strlen(text) >= length)
        return NVML_ERROR_INSUFFICIENT_SIZE;
    memcpy(buffer, text, strlen(text) + 1);
    return NVML_SUCCESS;
}

static void allow_forks(void)
{
    pthread_atfork(lock, unlock, unlock);
}

static nvmlReturn_t start(void)
{
    struct error error;
    unsigned sm_count;
    if (!cards_count(&card_count, &sm_count, &error) || !card_spec_from_option(&spec, &error))
        return fail_with(&error);
    for (unsigned i = 0; i < card_count; i++)
        cards[i].uuid = card_uuid_of(i, sm_count);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlInit_v2(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, allow_forks);
    LOCK();
    if (!users)
        TRY(start());
    users++;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlShutdown(void)
{
    ENTER();
    users--;
    for (unsigned i = 0; !users && i < card_count; i++)
        card_file_close(&cards[i]);
    return NVML_SUCCESS;
}

const char *nvmlErrorString(nvmlReturn_t result)
{
    switch (result) {
    case NVML_SUCCESS:
        return "Success";
    case NVML_ERROR_UNINITIALIZED:
        return "Uninitialized";
    case NVML_ERROR_INVALID_ARGUMENT:
        return "Invalid Argument";
    case NVML_ERROR_NOT_SUPPORTED:
        return "Not Supported";
    case NVML_ERROR_NO_PERMISSION:
        return "Insufficient Permissions";
    case NVML_ERROR_NOT_FOUND:
        return "Not Found";
    case NVML_ERROR_INSUFFICIENT_SIZE:
        return "Insufficient Size";
    case NVML_ERROR_GPU_IS_LOST:
        return "GPU is lost";
    case NVML_ERROR_ARGUMENT_VERSION_MISMATCH:
        return "Argument version mismatch";
    default:
        return "Unknown Error";
    }
}

nvmlReturn_t nvmlSystemGetDriverVersion(char *version, unsigned int length)
{
    ENTER();
    return answer_text(version, length, spec.driver);
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned int *deviceCount)
{
    ENTER();
    REQUIRE(deviceCount);
    *deviceCount = card_count;
    return NVML_SUCCESS;
}

static nvmlReturn_t answer_handle(struct card_file *file, nvmlDevice_t *device)
{
    struct card_state state;
    struct error error;
    if (!card_file_read(file, &state, &error))
        return fail_with(&error);
    if (state.lost)
        return NVML_ERROR_GPU_IS_LOST;
    *device = (nvmlDevice_t)file;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned int index, nvmlDevice_t *device)
{
    ENTER();
    REQUIRE(device && index < card_count);
    return answer_handle(&cards[index], device);
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char *uuid, nvmlDevice_t *device)
{
    ENTER();
    REQUIRE(uuid && device);
    for (unsigned i = 0; i < card_count; i++)
        if (strcmp(uuid, cards[i].uuid.text) == 0)
            return answer_handle(&cards[i], device);
    return NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t visit_begin(struct visit *visit, nvmlDevice_t device)
{
    lock();
    if (!users)
        return NVML_ERROR_UNINITIALIZED;
    struct card_file *file = cards;
    while (file < cards + card_count && (nvmlDevice_t)file != device)
        file++;
    REQUIRE(file < cards + card_count);
    struct error error;
    if (!card_file_begin(file, &visit->state, &error))
        return fail_with(&error);
    visit->file = file;
    visit->spec = &spec;
    return visit->state.lost ? NVML_ERROR_GPU_IS_LOST : NVML_SUCCESS;
}

void visit_end(struct visit *visit)
{
    if (visit->file)
        card_file_end(visit->file, &visit->state);
    unlock();
}
