#include "base/verdict.h"

const char *verdict_name(enum verdict verdict)
{
    static const char *const names[] = {"healthy", "faulty", "incomplete"};
    return names[verdict];
}
