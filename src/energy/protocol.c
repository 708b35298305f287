#include "energy/protocol.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/options.h"

int protocol_lift(int socket)
{
    const int lifted = fcntl(socket, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(socket);
    return lifted;
}

bool protocol_ask(int socket, const struct request *request, struct reply *reply)
{
    TEMP_FAILURE_RETRY(send(socket, request, sizeof *request, MSG_NOSIGNAL));
    if (TEMP_FAILURE_RETRY(recv(socket, reply, sizeof *reply, 0)) == sizeof *reply)
        return true;
    *reply = (struct reply){.refusal = {"the card's watcher has given it up"}};
    return false;
}

struct sockaddr_un protocol_address(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const char *name = options_variable(WATCHER_VARIABLE);
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "%s", name ? name : "");
    return address;
}

int protocol_connect(void)
{
    const struct sockaddr_un address = protocol_address();
    const int descriptor = protocol_lift(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
    if (descriptor < 0 || TEMP_FAILURE_RETRY(connect(descriptor, &address, sizeof address)) == 0)
        return descriptor;
    close(descriptor);
    return -1;
}
