/* The virtual GPU's execution engine: memory, modules, SMs and the grids that run on them.
 * It knows nothing of contexts or streams. Every call is safe from any thread. */
#pragma once

#include <cuda.h>
#include <stddef.h>

#include "base/smset.h"

/* The limits of compute capability 9.0. */
enum {
    VGPU_CAPABILITY_MAJOR = 9,
    VGPU_CAPABILITY_MINOR = 0,
    VGPU_WARP_SIZE = 32,
    VGPU_THREADS_PER_BLOCK = 1024,
    VGPU_BLOCK_DEPTH = 64,    /* blockDim.z */
    VGPU_GRID_HEIGHT = 65535, /* gridDim.y and gridDim.z */
    VGPU_THREADS_PER_SM = 2048,
    VGPU_BLOCKS_PER_SM = 32,
    VGPU_REGISTERS_PER_SM = 65536,
    VGPU_SHARED_PER_SM = 228 << 10,
    VGPU_SHARED_PER_BLOCK = 48 << 10, /* without opting in; the caller enforces this one */
    VGPU_SHARED_PER_BLOCK_OPT_IN = 227 << 10,
    VGPU_SHARED_RESERVED = 1 << 10, /* in every block */
    VGPU_LOCAL_PER_THREAD = 512 << 10,
    VGPU_CONSTANT_BYTES = 64 << 10, /* in a module */
    VGPU_PARAMETER_BYTES = 32764,
    VGPU_BLOCKS_PER_CLUSTER = 16,
    VGPU_CLOCK_KHZ = 1000000, /* %clock counts the host's nanoseconds */
};

/* Memory. All devices share one address space, the host's: a device address is a host pointer.
 * Kernels may touch only the ranges that were allocated or registered here. */

struct vgpu_range {
    char *base;
    size_t size;
    bool registered; /* the caller's own memory, not from vgpu_allocate */
    void *owner;     /* the caller's note; NULL for module variables and the device heap */
};

/* Zeroed, and aligned to 512 bytes (to a page if at least that large). NULL when out of memory. */
void *vgpu_allocate(size_t size, void *owner);

/* Lets kernels use host memory. False if it overlaps a known range. */
bool vgpu_register(void *base, size_t size, void *owner);

/* Frees or unregisters. False unless a range starts there. Grids that use it must have ended. */
bool vgpu_release(void *base);

/* The range that holds the address. */
bool vgpu_find_range(const void *address, struct vgpu_range *range);

/* Devices */

struct vgpu_device;

enum vgpu_policy {
    VGPU_POLICY_FERMI,    /* a fixed first wave, then whichever SM has room */
    VGPU_POLICY_RANDOM,   /* each block goes to a seeded random SM among those with room */
    VGPU_POLICY_SHUFFLED, /* the same, and blocks do not start in order */
};

/* The widest host instructions to use. The host's own limit always applies. */
enum vgpu_vectors {
    VGPU_VECTORS_AVX512,
    VGPU_VECTORS_AVX2,
    VGPU_VECTORS_SSE2,
};

struct vgpu_config {
    unsigned sm_count; /* 1 to SM_LIMIT */
    enum vgpu_policy policy;
    uint64_t seed;
    unsigned workers;     /* host threads; 0 for one on each core that the process may use */
    unsigned deadlock_ms; /* see vgpu_host_waits; 0 for the default */
    enum vgpu_vectors vectors;
};

/* Threads start with the first launch. */
struct vgpu_device *vgpu_device_create(const struct vgpu_config *config, struct error *error);

/* Cancels what is still running, and waits for the callbacks. */
void vgpu_device_destroy(struct vgpu_device *device);

/* How much kernels can count on from malloc; 8 MiB at first. */
void vgpu_set_heap_limit(struct vgpu_device *device, size_t bytes);

/* Call with true before a host thread blocks on the device's work, and with false after. Blocks
 * that only spin are a deadlock once the host, too, has waited for deadlock_ms. */
void vgpu_host_waits(struct vgpu_device *device, bool waits);

struct vgpu_counts {
    uint64_t kernel_blocks;
    uint64_t host_blocks;
    uint64_t thread_instructions; /* PTX instructions, times the threads that reached them */
};

/* What the SM has finished since the device was created. */
struct vgpu_counts vgpu_sm_counts(struct vgpu_device *device, unsigned sm);

/* Modules */

struct vgpu_module;
struct vgpu_kernel; /* lives as long as its module */

struct vgpu_dim {
    unsigned x, y, z;
};

struct vgpu_parameter {
    size_t offset, size;
};

struct vgpu_kernel_info {
    const char *name;
    const struct vgpu_parameter *parameters;
    unsigned parameter_count;
    size_t parameter_bytes;
    size_t shared_bytes; /* static */
    size_t local_bytes;
    size_t constant_bytes;
    unsigned registers;               /* an estimate, never too many for max_threads */
    unsigned max_threads;             /* in a block */
    unsigned ptx_target;              /* 90 for sm_90 */
    struct vgpu_dim required_block;   /* zeros if any will do */
    struct vgpu_dim required_cluster; /* zeros if any will do */
};

/* Parses the text, which need not outlive the call, and gives its variables their memory. An
 * instruction that the engine lacks is no error here: it stops the grid that reaches it. */
struct vgpu_module *vgpu_module_load(struct vgpu_device *device, const char *ptx, size_t size,
                                     struct error *error);

/* Its grids must have ended. */
void vgpu_module_unload(struct vgpu_module *module);

unsigned vgpu_module_kernel_count(const struct vgpu_module *module);
struct vgpu_kernel *vgpu_module_kernel_at(struct vgpu_module *module, unsigned index);

/* Both give NULL when there is none. Variables are those in global or constant memory. */
struct vgpu_kernel *vgpu_module_kernel(struct vgpu_module *module, const char *name);
void *vgpu_module_variable(struct vgpu_module *module, const char *name, size_t *size);

/* Cheap, unlike the first vgpu_kernel_info, which translates the kernel. */
const char *vgpu_kernel_name(const struct vgpu_kernel *kernel);
const struct vgpu_kernel_info *vgpu_kernel_info(struct vgpu_kernel *kernel);

/* How many such blocks an SM holds at once; 0 if not even one. */
unsigned vgpu_occupancy(struct vgpu_kernel *kernel, unsigned threads, size_t dynamic_shared);

/* Launches */

/* One store to global memory. */
struct vgpu_write {
    unsigned char *address;
    unsigned bytes; /* 0 for none */
};

/* How a grid ended. Valid during the callback. */
struct vgpu_result {
    CUresult status;
    const char *message;    /* unless it succeeded: the cause, kernel, block, thread and PTX line */
    const char *printed;    /* by printf, for stdout; never NULL */
    const char *assertions; /* CUDA's lines for failed assertions, for stderr; never NULL */
    uint64_t thread_instructions;
    struct vgpu_write chosen_write;
};

struct vgpu_launch {
    /* Either a kernel... */
    struct vgpu_kernel *kernel;
    const void *parameters; /* parameter_bytes of them, copied by vgpu_launch */
    struct vgpu_dim block;
    struct vgpu_dim cluster; /* zeros for the kernel's own, or none */
    size_t dynamic_shared;
    bool cooperative; /* all blocks start together */
    /* Unless 0, a seed that picks one of the blocks that write, to report its last store. */
    uint64_t write_choice;

    /* ...or a host function, called once for each block of the grid (numbered with x fastest) on
     * the thread that runs the SM. Each takes the room of 256 threads, and must not block. */
    void (*host_block)(void *context, uint64_t block, unsigned sm);

    struct vgpu_dim grid;
    struct smset sms; /* empty for all */
    int priority;     /* as for CUDA's streams: the lowest number goes first */

    /* Called once, on one of the device's threads, with no lock held. It may launch, but must not
     * wait for a grid. */
    void (*done)(void *context, const struct vgpu_result *result);
    void *context;
};

/* Says whether vgpu_launch would accept it: CUDA_ERROR_INVALID_VALUE for bad sizes,
 * INVALID_CLUSTER_SIZE or COOPERATIVE_LAUNCH_TOO_LARGE. */
CUresult vgpu_check_launch(struct vgpu_device *device, const struct vgpu_launch *launch,
                           struct error *error);

/* Queues the grid and returns. Grids run side by side as room allows. Unless this succeeds, `done`
 * is not called. */
CUresult vgpu_launch(struct vgpu_device *device, const struct vgpu_launch *launch,
                     struct error *error);

/* Makes every queued and running grid end soon with that status. A fault stops only its own grid,
 * so call this to stop those that may be waiting for it. */
void vgpu_cancel(struct vgpu_device *device, CUresult status);
