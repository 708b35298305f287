#include "support/gpu.h"

#include <stdlib.h>
#include <string.h>

bool on_real_gpu;
const char *gpu_options = "--virtual=32";

void choose_gpu(int argc, char **argv)
{
    on_real_gpu = argc > 1 && strcmp(argv[1], "--real") == 0;
    if (on_real_gpu) {
        gpu_options = "";
        setenv("CUDA_VISIBLE_DEVICES", "0", 0);
    }
    if (argc > 1 + on_real_gpu)
        cmocka_set_test_filter(argv[1 + on_real_gpu]);
}

unsigned gpu_sm_count(void)
{
    static unsigned count;
    if (!count) {
        run_expecting(0, "cushion map %s --json > card.json", gpu_options);
        count = (unsigned)strtoul(json_at("card.json", "/gpus/0/sm_count"), NULL, 10);
    }
    return count;
}

void needs_real_gpu(void)
{
    if (!on_real_gpu)
        skip();
}

void needs_virtual_gpu(void)
{
    if (on_real_gpu)
        skip();
}
