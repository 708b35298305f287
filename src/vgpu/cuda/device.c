/* Starting the driver: which cards there are, and which of them the process sees. */
#include "vgpu/cuda/device.h"

#include <ctype.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/options.h"
#include "vgpu/cuda/modelled.h"

#define BLANKS " \t\r\n"

static struct device devices[DEVICE_LIMIT];
static int device_count;
static bool quirks[QUIRK_COUNT];
static _Atomic CUresult status = CUDA_ERROR_NOT_INITIALIZED;

/* The one card that an item of CUDA_VISIBLE_DEVICES names, by index or by any start of its UUID,
 * or -1. */
static long card_named(const char *item, unsigned cards, unsigned sm_count)
{
    if (isdigit((unsigned char)*item)) {
        unsigned long index = strtoul(item, NULL, 10);
        return index < cards ? (long)index : -1;
    }
    size_t length = strcspn(item, "," BLANKS);
    long found = -1;
    for (unsigned card = 0; card < cards && length > strlen("GPU-"); card++) {
        const struct card_uuid uuid = card_uuid_of(card, sm_count);
        if (strncasecmp(uuid.text, item, length) != 0)
            continue;
        if (found >= 0)
            return -1;
        found = card;
    }
    return found;
}

static CUresult show_card(unsigned card, const struct vgpu_config *config)
{
    for (int i = 0; i < device_count; i++)
        if (devices[i].card == card)
            return CUDA_ERROR_INVALID_DEVICE;
    devices[device_count] = (struct device){.ordinal = device_count,
                                            .card = card,
                                            .config = *config,
                                            .file.uuid = card_uuid_of(card, config->sm_count)};
    device_count++;
    return CUDA_SUCCESS;
}

/* As with NVIDIA's driver, the list ends at its first item that names no card. */
static CUresult show_visible_cards(unsigned cards, const struct vgpu_config *config)
{
    const char *list = getenv("CUDA_VISIBLE_DEVICES");
    for (unsigned card = 0; !list && card < cards; card++)
        TRY(show_card(card, config));
    for (const char *item = list; item; item = strchr(item, ',')) {
        item += *item == ',' && item != list;
        long card = card_named(item + strspn(item, BLANKS), cards, config->sm_count);
        if (card < 0)
            break;
        TRY(show_card((unsigned)card, config));
    }
    return device_count ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

/* The cards' threads stay in the parent, so a child cannot use CUDA. Nor can it on a real GPU. */
static void disown_in_child(void)
{
    status = CUDA_ERROR_NOT_INITIALIZED;
    for (int i = 0; i < device_count; i++)
        modelled_disown(&devices[i]);
}

static bool word_is(const char *word, size_t length, const char *name)
{
    return length == strlen(name) && strncasecmp(word, name, length) == 0;
}

static bool read_quirks(struct error *error)
{
    static const char *const names[QUIRK_COUNT] = {"mps", "mig", "no-green-contexts"};
    const char *word = getenv("CUSHION_VIRTUAL_QUIRKS");
    for (size_t length; word && *(word += strspn(word, "," BLANKS)); word += length) {
        length = strcspn(word, "," BLANKS);
        size_t quirk = 0;
        while (quirk < QUIRK_COUNT && !word_is(word, length, names[quirk]))
            quirk++;
        if (quirk == QUIRK_COUNT)
            return error_set(error,
                             "CUSHION_VIRTUAL_QUIRKS may list mps, mig and no-green-contexts, "
                             "not \"%.*s\"",
                             (int)length, word);
        quirks[quirk] = true;
    }
    return true;
}

bool has_quirk(enum quirk quirk)
{
    return quirks[quirk];
}

/* "fermi", "random[:SEED]" or "shuffled[:SEED]". */
static bool read_scheduler(struct vgpu_config *config, struct error *error)
{
    const char *text = option_get(OPTION_VIRTUAL_SCHEDULER);
    if (!text)
        return true;
    const char *word = text + strspn(text, BLANKS);
    size_t length = strcspn(word, ":" BLANKS);
    const char *rest = word + length + strspn(word + length, BLANKS);
    bool fermi = word_is(word, length, "fermi");
    bool shuffled = word_is(word, length, "shuffled");
    bool random = shuffled || word_is(word, length, "random");
    if (random && *rest == ':' && isdigit((unsigned char)rest[1 + strspn(rest + 1, BLANKS)])) {
        char *end;
        config->seed = strtoull(rest + 1, &end, 10);
        rest = end + strspn(end, BLANKS);
    }
    if ((!fermi && !random) || *rest)
        return error_set(
            error, "--virtual-scheduler is fermi, random[:SEED] or shuffled[:SEED], not \"%s\"",
            text);
    config->policy = shuffled ? VGPU_POLICY_SHUFFLED
                     : random ? VGPU_POLICY_RANDOM
                              : VGPU_POLICY_FERMI;
    return true;
}

static void start(void)
{
    unsigned cards;
    struct vgpu_config config = {0};
    struct error error;
    if (!cards_count(&cards, &config.sm_count, &error) || !modelled_set_up(&error) ||
        !read_scheduler(&config, &error) || !read_quirks(&error)) {
        log_message("%s", error.message);
        status = CUDA_ERROR_INVALID_VALUE;
        return;
    }
    pthread_atfork(NULL, NULL, disown_in_child);
    status = show_visible_cards(cards, &config);
}

CUresult cuInit(unsigned int Flags)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    REQUIRE(Flags == 0);
    pthread_once(&once, start);
    return status;
}

CUresult driver_ready(void)
{
    return status == CUDA_SUCCESS ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult device_get(CUdevice ordinal, struct device **device)
{
    TRY(driver_ready());
    if (ordinal < 0 || ordinal >= device_count)
        return CUDA_ERROR_INVALID_DEVICE;
    *device = &devices[ordinal];
    return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *driverVersion)
{
    REQUIRE(driverVersion);
    *driverVersion = CUDA_VERSION;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count)
{
    TRY(driver_ready());
    REQUIRE(count);
    *count = device_count;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    struct device *found;
    TRY(device_get(ordinal, &found));
    REQUIRE(device);
    *device = ordinal;
    return CUDA_SUCCESS;
}
