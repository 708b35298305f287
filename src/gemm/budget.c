#include "gemm/budget.h"

#include <math.h>
#include <stddef.h>

#define ALLOWANCE 2e-3 /* the credit at the start, and all that an idle spell adds */
#define PATIENCE 5.0   /* with a shape that has its turn, and does not come */

struct budget budget_start(double share, double now)
{
    return (struct budget){.share = share, .credit = ALLOWANCE, .credited_at = now};
}

bool budget_admit(struct budget *budget, struct turn *turn, double now)
{
    if (budget->share >= 1)
        return true;
    if (turn->seen_at > 0)
        turn->interval = fmax(now - turn->seen_at, turn->interval / 2);
    turn->seen_at = now;
    const struct turn *next = budget->next;
    const bool goes_first = !next || next == turn || turn->checked_at < next->checked_at ||
                            now - next->seen_at > PATIENCE + 2 * next->interval;
    const double needed = turn->cost + (goes_first ? 0 : next->cost);
    const double ceiling = fmax(budget->credit, needed + ALLOWANCE);
    budget->credit = fmin(budget->credit + (now - budget->credited_at) * budget->share, ceiling);
    budget->credited_at = now;
    if (budget->credit < needed) {
        budget->next = goes_first ? turn : budget->next;
        return false;
    }
    budget->credit -= turn->cost;
    turn->checked_at = now;
    if (next == turn)
        budget->next = NULL;
    return true;
}

void budget_correct(struct budget *budget, double charged, double cost)
{
    budget->credit += charged - cost;
}
