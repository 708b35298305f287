/* Any file is refused, or gives predictions that do not fall as the link gets slower. */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "sim/critical.h"
#include "sim/timeline.h"

static void check_protocol(struct replay *replay, enum link_protocol protocol)
{
    struct link link = {.protocol = protocol, .bytes_per_second = 1e12};
    for (int64_t before = 0; link.bytes_per_second >= 1e3; before = replay->total) {
        struct critical_path path;
        const bool found = replay_run(replay, &link) >= before && critical_path_find(&path, replay);
        assert(found);
        free(path.calls);
        link.latency_ns = link.latency_ns * 1000 + 1;
        link.bytes_per_second /= 1000;
    }
    replay->link = NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const int file = memfd_create("trace", 0);
    const bool written = write(file, data, size) == (ssize_t)size;
    assert(written);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);

    struct graph graph;
    struct replay replay;
    struct error error;
    if (graph_load(&graph, path, &error) && replay_create(&replay, &graph, true)) {
        for (int protocol = 0; protocol < LINK_PROTOCOL_COUNT; protocol++)
            check_protocol(&replay, (enum link_protocol)protocol);
        replay_run(&replay, NULL);
        const bool saved = timeline_save(&replay, "/dev/null", &error);
        assert(saved);
        replay_free(&replay);
    }
    graph_unload(&graph);
    close(file);
    return 0;
}
