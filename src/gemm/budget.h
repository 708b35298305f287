/* Spends a share of the run's time on checks, and lets the shape that has waited longest go first.
 * All times are in seconds. */
#pragma once

#include <stdbool.h>

/* One shape's place in one budget. */
struct turn {
    double cost;       /* of a check */
    double checked_at; /* 0 for never */
    double seen_at, interval;
};

struct budget {
    double share; /* from 1 on, there is no limit */
    double credit, credited_at;
    struct turn *next; /* for which the credit is saved up */
};

struct budget budget_start(double share, double now);

/* Whether this call gets a check. If so, its cost has been charged. */
bool budget_admit(struct budget *budget, struct turn *turn, double now);

/* What an admitted check really cost. */
void budget_correct(struct budget *budget, double charged, double cost);
