#include "vgpu/cuda/user_object.h"

#include <limits.h>

#include "vgpu/cuda/graph.h"

struct CUuserObject_st {
    struct object object;
    uint64_t references;
    void *resource;
    CUhostFn destroy;
};

struct holding {
    unsigned references;
    CUuserObject object;
    unsigned count;
    struct holding *next;
};

static const struct object_type user_object_type = {sizeof(struct CUuserObject_st), NULL};

#define ENTER_USER_OBJECT(object, count)                                                           \
    ENTER();                                                                                       \
    REQUIRE(object_is(object, &user_object_type) && (count) > 0 && (count) <= INT_MAX)

/* CUDA forbids a destructor to call it, so the lock stays held. */
static void release(CUuserObject object, unsigned count)
{
    if ((object->references -= count) > 0)
        return;
    object->destroy(object->resource);
    object_destroy(object);
}

void holdings_assign(struct holding **slot, struct holding *holdings)
{
    struct holding *old = *slot;
    *slot = holdings;
    if (holdings)
        holdings->references++;
    for (struct holding *next; old && --old->references == 0; old = next) {
        next = old->next;
        if (object_is(old->object, &user_object_type))
            release(old->object, old->count);
        free(old);
    }
}

CUresult cuUserObjectCreate(CUuserObject *result, void *resource, CUhostFn destroy, unsigned count,
                            unsigned flags)
{
    ENTER();
    REQUIRE(result && destroy && count > 0 && flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
    CUuserObject object = object_create(&user_object_type, NULL);
    REQUIRE_MEMORY(object);
    object->references = count;
    object->resource = resource;
    object->destroy = destroy;
    return ANSWER(result, object);
}

CUresult cuUserObjectRetain(CUuserObject object, unsigned count)
{
    ENTER_USER_OBJECT(object, count);
    object->references += count;
    return CUDA_SUCCESS;
}

CUresult cuUserObjectRelease(CUuserObject object, unsigned count)
{
    ENTER_USER_OBJECT(object, count);
    REQUIRE(count <= object->references);
    release(object, count);
    return CUDA_SUCCESS;
}

CUresult cuGraphRetainUserObject(CUgraph graph, CUuserObject object, unsigned count, unsigned flags)
{
    ENTER_USER_OBJECT(object, count);
    REQUIRE(object_is(graph, &graph_type) && (flags & ~CU_GRAPH_USER_OBJECT_MOVE) == 0);
    struct holding *holding = malloc(sizeof *holding);
    REQUIRE_MEMORY(holding);
    *holding = (struct holding){1, object, count, graph->holdings};
    graph->holdings = holding;
    object->references += flags ? 0 : count;
    return CUDA_SUCCESS;
}
