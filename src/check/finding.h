/* What a check found out about one GPU. */
#pragma once

#include "base/verdict.h"
#include "check/blame.h"
#include "check/job.h"
#include "driver/gpu.h"

enum symptom {
    SYMPTOM_NONE,
    SYMPTOM_WRONG_ANSWERS,
    SYMPTOM_LOST_THREADS,
    SYMPTOM_CRASH,
    SYMPTOM_HANG,
};

struct diagnosis {
    enum symptom symptom;
    enum test_id test; /* the first that showed it */
    uint64_t seed;     /* of that round */
    struct blame blame;
};

/* An error that a fence would not stop. */
enum card_fault {
    CARD_FAULT_NONE,
    CARD_FAULT_ADDRESS,
    CARD_FAULT_ALL_SMS,
};

struct finding {
    struct gpu gpu;
    unsigned index;
    struct card_facts facts;
    unsigned rounds;
    double seconds;

    struct smset faulty_sms;
    struct smset suspect_sms;       /* failed once, and not again */
    struct diagnosis sms[SM_LIMIT]; /* for both kinds */
    enum card_fault card_fault;
    struct diagnosis card;

    struct smset mapped_sms; /* in the fault maps, after the check */
    struct error unfenced;   /* why `cushion run` would not avoid the faulty SMs, or "" */
    struct error gap;        /* why the check is incomplete, or "" */
};

/* A fault outweighs a gap. */
enum verdict finding_verdict(const struct finding *finding);

/* Whether it is faulty, but every fault is on an SM that `cushion run` avoids, and the rest passed.
 */
bool finding_is_fenced(const struct finding *finding);

/* Keeps the first cause. Returns false. */
bool finding_note_gap(struct finding *finding, const struct error *cause);

/* Fills `mapped_sms`. */
void finding_read_map(struct finding *finding);

/* Puts the faulty SMs in the fault map, and fills `mapped_sms` and `unfenced`. */
void finding_record(struct finding *finding);

/* Returned by value, to serve as an argument. */
struct diagnosis_text {
    char text[1024];
};

/* "fp32" or "crash": a word or two. */
struct diagnosis_text diagnosis_summary(const struct diagnosis *diagnosis);

/* "wrong answers in fp32: bit 22, lanes 0-31, schedulers 0-3, rate 1". */
struct diagnosis_text diagnosis_format(const struct diagnosis *diagnosis);

const char *symptom_name(enum symptom symptom);

/* The numbers of the bits that are set. */
struct smset numbers_in(uint64_t mask);
