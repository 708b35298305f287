/* Driving the virtual card from a test. Its NVML is loaded by path, so no real card is reached. */
#pragma once

#include <nvml.h>

#include "card/near.h"
#include "vgpu/card/file.h"

#define NVML(name) ((__typeof__(&(name)))nvml_symbol(#name))
void *nvml_symbol(const char *name);

#define assert_nvml(call) assert_int_equal(call, NVML_SUCCESS)

#define ON_CARD "cushion run --virtual --virtual-card \"$CUSHION_VIRTUAL_CARD\" "
#define WORK ON_CARD "-- card_work "

/* The first card, after use_card. */
extern nvmlDevice_t gpu;

/* Starts NVML afresh, with the spec that later commands also get. The card keeps its state. */
void use_card(const char *spec);

int leave_card(void **state);
#define CARD_TEST(test) cmocka_unit_test_setup_teardown(test, enter_scratch_folder, leave_card)

const char *card_path(void);
struct card_state card_now(void);
void power_cycle(void);

nvmlReturn_t set_offset(int mhz);
int offset_now(void);

/* Locks the clock, then sets the offset. */
void undervolt(int offset_mhz);

/* Starts card_work in the background, and gives its pid once it waits for the file "go". */
int start_waiting(const char *steps);

/* Lets it go on, and gives its output. */
const char *finish_waiting(void);
