#include "check/job.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

bool channel_send(int channel, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        const ssize_t sent =
            TEMP_FAILURE_RETRY(send(channel, (const char *)data + done, size - done, MSG_NOSIGNAL));
        if (sent < 0)
            return false;
        done += (size_t)sent;
    }
    return true;
}

bool channel_receive(int channel, void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        const ssize_t got = TEMP_FAILURE_RETRY(recv(channel, (char *)data + done, size - done, 0));
        if (got == 0)
            errno = EPIPE;
        if (got <= 0)
            return false;
        done += (size_t)got;
    }
    return true;
}

struct gate gate_of(const struct smset *sms)
{
    struct gate gate = {.first = NO_SM, .last = 0};
    for (unsigned sm = 0; sm < SM_LIMIT; sm++)
        if (smset_has(sms, sm)) {
            gate.first = sm < gate.first ? sm : gate.first;
            gate.last = sm;
        }
    unsigned skipped = 0;
    for (unsigned sm = gate.first; sm < gate.last && skipped < CHECK_SKIP_LIMIT; sm++)
        if (!smset_has(sms, sm))
            gate.skipped[skipped++] = sm;
    while (skipped < CHECK_SKIP_LIMIT)
        gate.skipped[skipped++] = NO_SM;
    return gate;
}

bool gate_admits(const struct gate *gate, unsigned sm)
{
    for (unsigned i = 0; i < CHECK_SKIP_LIMIT; i++)
        if (gate->skipped[i] == sm)
            return false;
    return sm >= gate->first && sm <= gate->last;
}
