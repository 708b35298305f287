/* Faults to inject, and their written form: "sm=7,unit=fp32,bit=22;unit=load,rate=1e-6". */
#pragma once

#include "base/smset.h"
#include "passes/kernel_name.h"

enum fault_unit {
    UNIT_INT,
    UNIT_FP16,
    UNIT_FP32,
    UNIT_FP64,
    UNIT_SFU,
    UNIT_TENSOR,
    UNIT_LOAD,
    UNIT_REGISTER,
    UNIT_SHARED,
    UNIT_GLOBAL,
    UNIT_ADDRESS,
    UNIT_BRANCH,
    UNIT_GEMM, /* inside cuBLAS; the PTX pass ignores it */
    UNIT_COUNT
};
extern const char *const fault_unit_names[UNIT_COUNT];

enum fault_damage {
    DAMAGE_FLIP,
    DAMAGE_STUCK_AT_0,
    DAMAGE_STUCK_AT_1
};

enum {
    FAULT_LIMIT = 16
};

/* Every trigger that is given must hold; with none, the fault fires every time. */
struct fault {
    enum fault_unit unit;
    enum fault_damage damage;
    uint64_t mask;    /* the damaged bits; 0 for a seeded one, so read it through fault_mask */
    struct smset sms; /* all SM_LIMIT of them for sm=any */
    uint32_t lanes;   /* a bit for each lane of a warp */
    uint64_t seed;
    double rate;                    /* for each operation, below 1; 0 when not given */
    uint64_t count;                 /* at most this many in all; 0 when not given */
    uint64_t after_ns;              /* 0 when not given */
    uint64_t pattern, pattern_mask; /* (operand & pattern_mask) == pattern; 0, 0 when not given */
    char kernel[KERNEL_NAME_SIZE];  /* "" for all */
};

struct fault_list {
    unsigned count;
    struct fault faults[FAULT_LIMIT];
};

/* Replaces the list with the specs in `text`, which ';' or a line break separates. */
bool faults_parse(struct fault_list *list, const char *text, struct error *error);

/* Fails, naming the unit, if a fault could hang a real GPU. */
bool faults_suit_real_card(const struct fault_list *list, struct error *error);

/* The bits that the fault damages in a value of `width` bits; 0 if it has none of them. */
uint64_t fault_mask(const struct fault *fault, unsigned width);

/* `kernel` is the name in the PTX, mangled or not. */
bool fault_selects_kernel(const struct fault *fault, const char *kernel);

bool fault_is_on_every_sm(const struct fault *fault);

/* A random number that depends only on the fault's seed and on `place`. */
uint64_t fault_random(const struct fault *fault, uint64_t place);
