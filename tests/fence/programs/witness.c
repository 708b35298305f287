#include "witness.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/smset.h"

enum {
    CASE_LIMIT = 128,
    FENCE_FOLLOWS_WITHIN_US = 600 * 1000
};

struct witness *witness;
unsigned witness_blocks;

static struct {
    const char *name;
    void (*run)(void);
} cases[CASE_LIMIT];
static size_t case_count;

static const char *running = "start-up";
static unsigned expected;
static bool corrupted;

void witness_register(const char *name, void (*run)(void))
{
    cases[case_count].name = name;
    cases[case_count++].run = run;
}

void witness_reset(unsigned sm_count)
{
    struct smset faulty = {0};
    struct error error;
    const char *list = getenv("FAULTY_SMS");
    REQUIRE(list && smset_parse(&faulty, list, &error));
    memset(witness, 0, sizeof *witness);
    for (unsigned sm = 0; sm < WITNESS_SM_LIMIT; sm++)
        witness->faulty[sm] = smset_has(&faulty, sm);
    witness_blocks = sm_count * WITNESS_BLOCKS_PER_SM;
    expected = 0;
}

unsigned witness_expect(unsigned step)
{
    expected = expected * 31 + step;
    return step;
}

unsigned witness_reached(void)
{
    unsigned count = 0;
    for (unsigned sm = 0; sm < WITNESS_SM_LIMIT; sm++)
        count += witness->reached[sm];
    return count;
}

bool witness_reached_faulty(void)
{
    for (unsigned sm = 0; sm < WITNESS_SM_LIMIT; sm++)
        if (witness->reached[sm] && witness->faulty[sm])
            return true;
    return false;
}

void witness_give_up(const char *what)
{
    printf("%s: failed: %s\n", running, what);
    exit(3);
}

void witness_corrupt(void)
{
    corrupted = true;
}

void witness_fail(int code, const char *call)
{
    if (code == 0)
        return;
    printf("%s: CUDA error %d from %s\n", running, code, call);
    exit(2);
}

void witness_mark_faulty(void)
{
    // NOLINTNEXTLINE(cert-env33-c): the command is the thing under test
    REQUIRE(system("cushion map add --gpu 0 \"$FAULTY_SMS\" >&2") == 0);
    usleep(FENCE_FOLLOWS_WITHIN_US);
}

static bool run_case(const char *name)
{
    size_t index = 0;
    while (index < case_count && strcmp(cases[index].name, name) != 0)
        index++;
    running = name;
    REQUIRE(index < case_count);
    corrupted = false;
    case_begin();
    cases[index].run();
    case_end();
    for (unsigned block = 0; block < witness_blocks; block++)
        corrupted |= witness->values[block] != expected;
    if (corrupted)
        printf("%s: corrupted on %u SMs, %s faulty one; first value %u, expected %u\n", name,
               witness_reached(), witness_reached_faulty() ? "with a" : "with no",
               witness->values[0], expected);
    else
        printf("%s: right on %u SMs\n", name, witness_reached());
    fflush(stdout);
    return !corrupted;
}

int main(int argc, char **argv)
{
    bool right = true;
    for (int i = 1; i < argc; i++)
        right &= run_case(argv[i]);
    return right ? 0 : 1;
}
