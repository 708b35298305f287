#include "energy/programs/keeper.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "energy/governor.h"
#include "energy/profile_file.h"

#define STRANGER "another process has started to use the card"

enum {
    ROUND_MS = 100,
    STRANGER_ROUNDS = 5, /* a process of the job is still listed for a moment after it has left */
    CLIENT_LIMIT = 1024,
    LEASE_SPARE_SECONDS = 5,
    LEASE_TIMES_PLAN = 4,
};

enum source {
    SOURCE_TOOL,
    SOURCE_GUARD,
    SOURCE_SIGNALS,
    SOURCE_LISTENER,
    SOURCE_FIRST_CLIENT,
};

struct keeper {
    struct control control;
    struct pollfd sources[SOURCE_FIRST_CLIENT + CLIENT_LIMIT];
    pid_t pids[SOURCE_FIRST_CLIENT + CLIENT_LIMIT]; /* of the clients */
    unsigned source_count;
    struct request order; /* the tool's last */
    bool has_card, governs;
    struct governor governor;
    struct plan plan; /* the last that was given out */
    bool is_window_open;
    double lease_end; /* 0 for none */
    unsigned suspicion;
    struct error farewell; /* why it gives the card up, unless that is the tool's wish */
};

static unsigned client_count(const struct keeper *keeper)
{
    return keeper->source_count - SOURCE_FIRST_CLIENT;
}

/* The profile's load has two connections, one after the other. */
static unsigned process_count(const struct keeper *keeper)
{
    unsigned count = 0;
    for (unsigned i = SOURCE_FIRST_CLIENT; i < keeper->source_count; i++)
        count += keeper->pids[i] != keeper->pids[i - 1];
    return count;
}

static bool set(struct keeper *keeper, int setting, double lease_seconds)
{
    keeper->lease_end = lease_seconds > 0 ? clock_seconds() + lease_seconds : 0;
    return control_set(&keeper->control, setting, &keeper->farewell);
}

static bool set_level(struct keeper *keeper, unsigned level, double lease_seconds)
{
    return level == 0
               ? set(keeper, keeper->control.original.setting, 0)
               : set(keeper, profile_setting(&keeper->governor.profile, level), lease_seconds);
}

static bool set_base(struct keeper *keeper)
{
    return !keeper->governs ||
           (meter_celsius(&keeper->control.meter, &keeper->governor.celsius, &keeper->farewell) &&
            set_level(keeper, governor_base(&keeper->governor), 0));
}

static bool start_governing(struct keeper *keeper, const struct request *request)
{
    struct path path;
    struct profile *profile = &keeper->governor.profile;
    if (!path_of_profile(&path, keeper->control.uuid, keeper->control.original.route,
                         &keeper->farewell) ||
        !profile_load(path.text, profile, &keeper->farewell))
        return false;
    governor_start(&keeper->governor, request->scheme, request->program);
    keeper->governs = true;
    return set_base(keeper);
}

static bool obey_tool(struct keeper *keeper, const char *uuid, const struct request *request)
{
    keeper->order = *request;
    if (request->kind == REQUEST_TAKE)
        return keeper->has_card = control_open(&keeper->control, uuid, &keeper->farewell) &&
                                  control_take(&keeper->control, request->route, request->clock_mhz,
                                               request->profiled_mw, &keeper->farewell);
    if (request->kind == REQUEST_GOVERN)
        return start_governing(keeper, request);
    return request->kind == REQUEST_SET ? set(keeper, request->setting, request->lease_seconds)
                                        : set_level(keeper, 0, 0);
}

static bool serve_tool(struct keeper *keeper, const char *uuid)
{
    struct request request;
    if (recv(WATCHER_CONTROL_DESCRIPTOR, &request, sizeof request, 0) != sizeof request)
        return false;
    const struct reply reply = {.is_granted = obey_tool(keeper, uuid, &request)};
    const struct reply refusal = {.refusal = keeper->farewell};
    send(WATCHER_CONTROL_DESCRIPTOR, reply.is_granted ? &reply : &refusal, sizeof reply,
         MSG_NOSIGNAL);
    keeper->farewell.message[0] = '\0'; /* the tool says it */
    return reply.is_granted;
}

static bool is_alone(const struct keeper *keeper)
{
    unsigned users;
    return process_count(keeper) == 1 &&
           meter_users(&keeper->control.meter, &users, &(struct error){0}) && users <= 1;
}

static struct plan plan_for(struct keeper *keeper, const struct request *request)
{
    if (keeper->order.kind == REQUEST_REHEARSE)
        return (struct plan){.panels = 1};
    return keeper->governs && process_count(keeper) == 1
               ? governor_plan(&keeper->governor, request->precision, &request->shape)
               : (struct plan){0};
}

/* The voltage comes back first, since the governor's messages can block. */
static bool close_window(struct keeper *keeper, uint64_t faults, bool has_failed)
{
    if (!set_level(keeper, 0, 0))
        return false;
    if (keeper->governs && has_failed)
        governor_note_failure(&keeper->governor, &keeper->plan);
    else if (keeper->governs)
        governor_note(&keeper->governor, &keeper->plan, faults);
    keeper->is_window_open = false;
    keeper->plan = (struct plan){0};
    return set_base(keeper);
}

static bool burst(struct keeper *keeper, bool begins)
{
    const struct request *order = &keeper->order;
    if (order->kind != REQUEST_OFFER)
        return true;
    if (!begins)
        return set_level(keeper, 0, 0);
    return is_alone(keeper) ? set(keeper, order->setting, order->lease_seconds)
                            : error_set(&keeper->farewell, STRANGER);
}

static double lease_of(const struct plan *plan)
{
    return LEASE_SPARE_SECONDS + LEASE_TIMES_PLAN * plan->exposed_seconds / plan->panels;
}

/* Whether products are running below Vmin. Only they and a program's trials have a lease. */
static bool is_exposing(const struct keeper *keeper)
{
    return keeper->lease_end > 0 && keeper->order.kind != REQUEST_SET;
}

/* False if the card must be given up. */
static bool obey_client(struct keeper *keeper, const struct request *request, struct reply *reply)
{
    const struct plan *plan = &keeper->plan;
    const bool is_open = keeper->is_window_open;
    switch (request->kind) {
    case REQUEST_BURST:
    case REQUEST_REST:
        return reply->is_granted = burst(keeper, request->kind == REQUEST_BURST);
    case REQUEST_JOIN:
        reply->least_work = keeper->order.kind == REQUEST_REHEARSE ? 0
                            : keeper->governs ? governor_least_work(&keeper->governor)
                                              : INFINITY;
        return reply->is_granted = true;
    case REQUEST_PLAN:
        keeper->plan = plan_for(keeper, request);
        reply->is_granted = (reply->panels = plan->panels) > 0;
        return true;
    case REQUEST_OPEN:
        reply->is_granted = keeper->is_window_open = plan->panels > 0 && is_alone(keeper);
        return !reply->is_granted || set_level(keeper, 0, 0);
    case REQUEST_LOWER:
        reply->is_granted = is_open && is_alone(keeper);
        return !reply->is_granted || set_level(keeper, plan->level, lease_of(plan));
    case REQUEST_RAISE:
        reply->is_granted = true;
        return !is_open || set_level(keeper, 0, 0);
    default:
        reply->is_granted = true;
        return !is_open || close_window(keeper, request->faults, request->has_failed);
    }
}

static bool serve_client(struct keeper *keeper, struct pollfd *client)
{
    struct request request;
    struct reply reply = {0};
    if (recv(client->fd, &request, sizeof request, MSG_DONTWAIT) != sizeof request) {
        close(client->fd);
        *client = keeper->sources[--keeper->source_count];
        keeper->pids[client - keeper->sources] = keeper->pids[keeper->source_count];
        return keeper->is_window_open ? close_window(keeper, 0, is_exposing(keeper))
                                      : burst(keeper, false);
    }
    /* Without a reply, it waits for the card to be restored. */
    if (!obey_client(keeper, &request, &reply))
        return false;
    send(client->fd, &reply, sizeof reply, MSG_NOSIGNAL | MSG_DONTWAIT);
    return true;
}

/* Anyone can reach an abstract socket. */
static void admit_client(struct keeper *keeper)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    const int client = accept(keeper->sources[SOURCE_LISTENER].fd, NULL, NULL);
    if (client < 0)
        return;
    if (client_count(keeper) == CLIENT_LIMIT ||
        getsockopt(client, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 || peer.uid != geteuid()) {
        close(client);
        return;
    }
    keeper->pids[keeper->source_count] = peer.pid;
    keeper->sources[keeper->source_count++] = (struct pollfd){client, POLLIN, 0};
}

static bool make_round(struct keeper *keeper)
{
    unsigned users;
    send(keeper->sources[SOURCE_GUARD].fd, "", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (!keeper->has_card)
        return true;
    if (keeper->lease_end > 0 && clock_seconds() > keeper->lease_end)
        return error_set(&keeper->farewell, "the work at low voltage has hung, or was stopped");
    if (!meter_users(&keeper->control.meter, &users, &keeper->farewell))
        return false;
    if (users > process_count(keeper))
        keeper->suspicion += is_exposing(keeper) ? STRANGER_ROUNDS : 1;
    else if (keeper->suspicion > 0)
        keeper->suspicion--;
    if (keeper->suspicion >= STRANGER_ROUNDS)
        return error_set(&keeper->farewell, STRANGER);
    return keeper->is_window_open || set_base(keeper);
}

static bool open_sources(struct keeper *keeper, int pulse)
{
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGTERM);
    sigaddset(&stops, SIGINT);
    sigaddset(&stops, SIGHUP);
    const struct sockaddr_un address = protocol_address();
    const int signals = signalfd(-1, &stops, 0);
    const int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0);
    const int descriptors[] = {WATCHER_CONTROL_DESCRIPTOR, pulse, signals, listener};
    for (enum source source = 0; source < SOURCE_FIRST_CLIENT; source++)
        keeper->sources[keeper->source_count++] = (struct pollfd){descriptors[source], POLLIN, 0};
    return (signals >= 0 && bind(listener, &address, sizeof address) == 0 &&
            listen(listener, SOMAXCONN) == 0) ||
           error_set(&keeper->farewell, "cannot listen for the program: %s", strerror(errno));
}

static bool serve_sources(struct keeper *keeper, const char *uuid)
{
    struct pollfd *sources = keeper->sources;
    /* A process that wants to join waits until the window has closed. */
    sources[SOURCE_LISTENER].events = keeper->is_window_open ? 0 : POLLIN;
    if (poll(sources, keeper->source_count, ROUND_MS) < 0)
        return errno == EINTR;
    if (sources[SOURCE_GUARD].revents || sources[SOURCE_SIGNALS].revents)
        return error_set(&keeper->farewell, "the card's watcher got a signal");
    if (sources[SOURCE_TOOL].revents && !serve_tool(keeper, uuid))
        return false;
    for (unsigned i = keeper->source_count; i-- > SOURCE_FIRST_CLIENT;)
        if (sources[i].revents && !serve_client(keeper, &sources[i]))
            return false;
    if (sources[SOURCE_LISTENER].revents && !keeper->is_window_open)
        admit_client(keeper);
    return true;
}

const char *keeper_serve(const char *uuid, int pulse)
{
    static struct keeper keeper;
    bool goes_on = open_sources(&keeper, pulse);
    for (double next_round = 0; goes_on && serve_sources(&keeper, uuid);) {
        if (clock_seconds() < next_round)
            continue;
        goes_on = make_round(&keeper);
        next_round = clock_seconds() + ROUND_MS / 1e3;
    }
    /* Before the journal is read, since the disk may be slow. */
    struct error ignored;
    if (keeper.has_card)
        control_set(&keeper.control, keeper.control.original.setting, &ignored);
    return keeper.farewell.message;
}
