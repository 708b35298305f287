/* Reading and changing a card's offset, clock lock and power limit. */
#include <sys/param.h>

#include "vgpu/nvml/library.h"

static nvmlReturn_t change(struct visit *card, struct card_settings settings)
{
    if (card->spec->denies_permission)
        return NVML_ERROR_NO_PERMISSION;
    card_change(&card->state, card->spec, settings);
    return NVML_SUCCESS;
}

static nvmlReturn_t check_offset_request(const nvmlClockOffset_t *info)
{
    REQUIRE(info);
    if (info->version != nvmlClockOffset_v1)
        return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    REQUIRE(info->type < NVML_CLOCK_COUNT && info->pstate <= NVML_PSTATE_15);
    const bool modelled = info->type == NVML_CLOCK_GRAPHICS && info->pstate == NVML_PSTATE_0;
    return modelled ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlDeviceGetClockOffsets(nvmlDevice_t device, nvmlClockOffset_t *info)
{
    VISIT(device);
    TRY(check_offset_request(info));
    info->clockOffsetMHz = card.state.settings.offset_mhz;
    info->minClockOffsetMHz = 0;
    info->maxClockOffsetMHz = card.spec->max_offset_mhz;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceSetClockOffsets(nvmlDevice_t device, nvmlClockOffset_t *info)
{
    VISIT(device);
    TRY(check_offset_request(info));
    REQUIRE(info->clockOffsetMHz >= 0 && info->clockOffsetMHz <= card.spec->max_offset_mhz);
    struct card_settings settings = card.state.settings;
    settings.offset_mhz = info->clockOffsetMHz;
    return change(&card, settings);
}

static bool is_symbolic(unsigned mhz)
{
    return mhz == NVML_CLOCK_LIMIT_ID_TDP || mhz == NVML_CLOCK_LIMIT_ID_UNLIMITED;
}

/* Under load the card runs at the top of the range, or as near to that as it can. */
nvmlReturn_t nvmlDeviceSetGpuLockedClocks(nvmlDevice_t device, unsigned int minGpuClockMHz,
                                          unsigned int maxGpuClockMHz)
{
    VISIT(device);
    REQUIRE(is_symbolic(minGpuClockMHz) == is_symbolic(maxGpuClockMHz));
    REQUIRE(is_symbolic(minGpuClockMHz) || minGpuClockMHz <= maxGpuClockMHz);
    struct card_settings settings = card.state.settings;
    settings.locked_mhz = maxGpuClockMHz == NVML_CLOCK_LIMIT_ID_UNLIMITED
                              ? 0
                              : MAX(CARD_LOWEST_MHZ, MIN(CARD_CLOCK_MHZ, maxGpuClockMHz));
    return change(&card, settings);
}

nvmlReturn_t nvmlDeviceResetGpuLockedClocks(nvmlDevice_t device)
{
    return nvmlDeviceSetGpuLockedClocks(device, NVML_CLOCK_LIMIT_ID_UNLIMITED,
                                        NVML_CLOCK_LIMIT_ID_UNLIMITED);
}

nvmlReturn_t nvmlDeviceGetPowerManagementLimit(nvmlDevice_t device, unsigned int *limit)
{
    VISIT(device);
    REQUIRE(limit);
    *limit = card_power_limit_mw(card.spec, card.state.settings);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPowerManagementLimitConstraints(nvmlDevice_t device,
                                                          unsigned int *minLimit,
                                                          unsigned int *maxLimit)
{
    VISIT(device);
    REQUIRE(minLimit && maxLimit);
    *minLimit = card_power_limits(card.spec).min_mw;
    *maxLimit = card_power_limits(card.spec).max_mw;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPowerManagementDefaultLimit(nvmlDevice_t device,
                                                      unsigned int *defaultLimit)
{
    VISIT(device);
    REQUIRE(defaultLimit);
    *defaultLimit = card_power_limits(card.spec).default_mw;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceSetPowerManagementLimit(nvmlDevice_t device, unsigned int limit)
{
    VISIT(device);
    const struct card_power_limits limits = card_power_limits(card.spec);
    REQUIRE(limit >= limits.min_mw && limit <= limits.max_mw);
    struct card_settings settings = card.state.settings;
    settings.power_limit_mw = limit == limits.default_mw ? 0 : limit;
    return change(&card, settings);
}
