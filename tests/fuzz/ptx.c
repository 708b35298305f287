/* PTX is refused with a message, or prints as text that prints the same again. Whatever parses can
 * be analysed and instrumented. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "passes/checkpoint.h"
#include "passes/inject.h"
#include "ptx/flow.h"

static void analyse(const struct ptx_function *function)
{
    struct error error;
    struct ptx_flow flow;
    assert(ptx_flow_build(&flow, function, &error));
    struct ptx_liveness *liveness = ptx_liveness_build(&flow, &error);
    bool *live = malloc(function->register_count + 1);
    if (function->body.first)
        ptx_live_after(liveness, function->body.first, live);
    free(live);
    ptx_liveness_free(liveness);
    ptx_flow_free(&flow);
}

static void instrument(struct ptx_module *module, size_t choice)
{
    static const char *const specs[] = {
        "unit=int,sm=3;unit=global,rate=0.1;unit=tensor;unit=shared,count=2",
        "unit=register,count=1;unit=load,pattern=1/1;unit=fp32,stuck=1,pattern=0/4,after=1",
        "unit=address,lane=1;unit=branch,stuck=0,count=3;unit=register;unit=global",
    };
    static struct fault_list faults;
    struct error error;
    assert(faults_parse(&faults, specs[choice % 3], &error));
    const struct injection injection = {.faults = &faults, .real_card = choice % 6 < 2};
    if (inject_faults(module, &injection, &error) == PASS_CHANGED)
        free(ptx_print(module, NULL, &error));
}

static void protect(struct ptx_module *module, size_t choice)
{
    struct error error;
    const struct checkpointing options = {.scope = CHECKPOINT_AUTO,
                                          .detector = (enum detector)(choice % 4)};
    if (add_checkpoints(module, &options, &error) == PASS_CHANGED)
        free(ptx_print(module, NULL, &error));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error error = {""};
    struct ptx_module *module = ptx_parse((const char *)data, size, &error);
    if (!module) {
        assert(error.message[0]);
        return 0;
    }
    size_t length = 0;
    char *text = ptx_print(module, &length, &error);
    struct ptx_module *again = ptx_parse(text, length, &error);
    assert(again);
    char *text_again = ptx_print(again, NULL, &error);
    assert(strcmp(text, text_again) == 0);
    for (const struct ptx_function *function = module->functions; function;
         function = function->next)
        analyse(function);
    instrument(module, size);
    protect(again, size);
    free(text_again);
    ptx_free(again);
    free(text);
    ptx_free(module);
    return 0;
}
