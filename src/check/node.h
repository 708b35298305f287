/* The check of a whole node: all its GPUs at once. */
#pragma once

#include "check/examination.h"

struct node_report {
    struct check_plan plan;
    bool allows_fenced; /* --allow-fenced */
    unsigned count;
    struct finding *findings;
    struct error gap; /* why no GPU could be checked, or "" */
    double seconds;
};

/* Checks the GPU that --gpu names, or else every one. The report comes with its plan. */
void node_check(struct node_report *report);
void node_report_free(struct node_report *report);

/* The worst of its GPUs'. With `allow_fenced`, a GPU whose faults are fenced counts as healthy. */
enum verdict node_verdict(const struct node_report *report, bool allow_fenced);
