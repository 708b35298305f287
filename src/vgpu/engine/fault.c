/* Ending a grid with an error that says where it happened. */
#include <stdarg.h>
#include <stdio.h>

#include "vgpu/engine/state.h"

void grid_fail(struct grid *grid, CUresult status, const char *format, ...)
{
    pthread_mutex_lock(&grid->lock);
    if (grid->status == CUDA_SUCCESS) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(grid->failure.message, sizeof grid->failure.message, format, arguments);
        va_end(arguments);
        grid->status = status;
    }
    pthread_mutex_unlock(&grid->lock);
}

void thread_describe(const struct warp *warp, const struct op *op, unsigned lane, const char *cause,
                     struct error *text)
{
    const struct block *block = warp->block;
    uint32_t(*thread)[LANES] = block->grid->thread_index[warp->index];
    /* The name comes last: a template's can outgrow the message. */
    error_set(text,
              "%s, at PTX line %u (%s), thread (%u,%u,%u), block (%u,%u,%u), SM %u, kernel %s",
              cause, op->line, op->form ? op->form->text : "between instructions", thread[0][lane],
              thread[1][lane], thread[2][lane], block->index.x, block->index.y, block->index.z,
              block->sm, vgpu_kernel_name(block->grid->launch.kernel));
}

void thread_fail(const struct warp *warp, const struct op *op, unsigned lane, CUresult status,
                 const char *cause)
{
    struct error text;
    thread_describe(warp, op, lane, cause, &text);
    grid_fail(warp->block->grid, status, "%s", text.message);
}

void fault(struct warp *warp, const struct op *op, unsigned lane, CUresult status,
           const char *format, ...)
{
    char cause[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    thread_fail(warp, op, lane, status, cause);
    longjmp(warp->block->worker->on_fault, 1);
}
