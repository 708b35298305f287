/* The driver's lock and its table of live handles. */
#include "vgpu/cuda/object.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local unsigned depth;
static struct object *objects;

bool driver_lock(void)
{
    if (depth++ == 0)
        pthread_mutex_lock(&mutex);
    return true;
}

void driver_unlock(const bool *locked)
{
    if (*locked && --depth == 0)
        pthread_mutex_unlock(&mutex);
}

void driver_wait(pthread_cond_t *condition)
{
    pthread_cond_wait(condition, &mutex);
}

void driver_run_unlocked(void (*function)(void *), void *argument)
{
    unsigned held = depth;
    depth = 0;
    pthread_mutex_unlock(&mutex);
    function(argument);
    pthread_mutex_lock(&mutex);
    depth = held;
}

void *object_create(const struct object_type *type, struct object **owner)
{
    static uint64_t last_id;
    struct object *object = calloc(1, type->size);
    if (!object)
        return NULL;
    *object = (struct object){.handle = object, .type = type, .id = ++last_id, .owner = owner};
    HASH_ADD_PTR(objects, handle, object);
    if (!object->hh.tbl) {
        free(object);
        return NULL;
    }
    if (owner)
        DL_APPEND(*owner, object);
    return object;
}

void object_destroy(void *handle)
{
    struct object *object = handle;
    HASH_DEL(objects, object);
    if (object->owner)
        DL_DELETE(*object->owner, object);
    if (object->type->clean_up)
        object->type->clean_up(object);
    free(object);
}

void object_destroy_all(struct object **owner)
{
    while (*owner)
        object_destroy(*owner); // NOLINT(clang-analyzer-unix.Malloc): that unlinks it
}

bool object_is(const void *handle, const struct object_type *type)
{
    struct object *object;
    HASH_FIND_PTR(objects, &handle, object);
    return object && object->type == type;
}
