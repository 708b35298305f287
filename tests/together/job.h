/* How much work the job does. Each step has one product and one launch of each kernel. */
#pragma once

enum {
    JOB_THREADS = 2,
    JOB_DIRECT_STEPS = 1,
    JOB_STEPS = 3,
};
