/* Prints a PTX file with its checkpoints, as a run on a real GPU would give it to the driver.
 *
 *   rollback_protect FILE [KERNEL REGISTERS]...      CUSHION_DETECT chooses the detector */
#include <stdio.h>
#include <stdlib.h>

#include "base/file.h"
#include "passes/checkpoint.h"
#include "passes/occupancy.h"

int main(int argc, char **argv)
{
    struct error error = {"usage: rollback_protect FILE [KERNEL REGISTERS]..."};
    struct checkpointing options;
    size_t size = 0;
    char *text = argc > 1 ? file_read(argv[1], PTX_MAX_TEXT, &size, &error) : NULL;
    struct ptx_module *module = text ? ptx_parse(text, size + 1, &error) : NULL;
    for (int i = 2; module && i + 1 < argc; i += 2)
        hold_occupancy(
            module, &(struct kernel_registers){argv[i], (unsigned)strtoul(argv[i + 1], NULL, 10)});
    char *result = module && checkpointing_read(&options, &error) &&
                           add_checkpoints(module, &options, &error) == PASS_CHANGED
                       ? ptx_print(module, &size, &error)
                       : NULL;
    const int status = result ? 0 : 1;
    fprintf(result ? stdout : stderr, "%s\n", result ? result : error.message);
    free(result);
    ptx_free(module);
    free(text);
    return status;
}
