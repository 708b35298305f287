/* The check of one GPU. All its SMs take every test together (examination.c). Those that crash,
 * hang or lose threads are found and left out (isolate.c). Those that gave wrong answers are tested
 * again, to tell them from a fault of the memory or of the whole card (confirm.c). */
#pragma once

#include "check/finding.h"
#include "check/worker_link.h"

struct check_plan {
    uint64_t seed;
    unsigned rounds; /* at least */
    double seconds;  /* at least */
    double timeout;  /* for one launch */
};

/* Fills in `finding`, which comes with its GPU. `round` follows the progress. */
void examine(const struct check_plan *plan, struct finding *finding, atomic_uint *round);

/* The rest is for those three files. */
struct examination {
    const struct check_plan *plan;
    struct finding *finding;
    struct worker_link worker;
    struct smset active; /* the SMs that still take part */
    struct smset parts;  /* that launches are confined to; empty for all */
    struct evidence survey;
    struct evidence retest;
};

/* A job that gives these SMs more of the tests that went wrong, from the round that did. */
struct job examination_retest(const struct examination *examination, const struct smset *sms,
                              test_set tests, uint64_t seed);

/* Like worker_run, but a hang that proves no fault is NEWS_FAILED. That is noted as a gap. */
enum news examination_run(struct examination *examination, const struct job *job,
                          struct evidence *evidence);

void examination_convict(struct examination *examination, unsigned sm,
                         const struct diagnosis *diagnosis);

/* For an SM whose tests crash, or give nothing but garbage. The bare tests need no integer or
 * branch to find their addresses, so they can often name the unit still. */
void convict_with_bare_tests(struct examination *examination, unsigned sm,
                             struct diagnosis diagnosis);

/* After a survey that crashed or hung. True if it is worth another. */
bool isolate_crash(struct examination *examination);

/* After one that finished. True if it found SMs whose threads go astray, and left them out. */
bool isolate_strays(struct examination *examination);

void confirm_wrong_answers(struct examination *examination);

/* For SM sets. */
struct smset only_sm(unsigned sm);
unsigned nth_sm(const struct smset *sms, unsigned n);
struct smset lower_half(const struct smset *sms);
