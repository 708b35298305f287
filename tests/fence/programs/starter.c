/* starter HOW PROGRAM CASE: starts a program with an environment that lacks Cushion's variables. */
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    char *faulty;
    char *libraries;
    const char *search = getenv("LD_LIBRARY_PATH");
    if (argc != 4 || asprintf(&faulty, "FAULTY_SMS=%s", getenv("FAULTY_SMS")) < 0 ||
        asprintf(&libraries, "LD_LIBRARY_PATH=%s", search ? search : "") < 0)
        return 2;
    char *bare[] = {faulty, libraries, "ASAN_OPTIONS=detect_leaks=0", NULL};
    const char *how = argv[1];
    char **command = argv + 2;
    pid_t child;
    int status;
    if (strcmp(how, "execve") == 0)
        execve(command[0], command, bare);
    if (strcmp(how, "execle") == 0)
        execle(command[0], command[0], command[1], NULL, bare);
    if (strcmp(how, "fexecve") == 0)
        fexecve(open(command[0], O_RDONLY | O_CLOEXEC), command, bare);
    if (strcmp(how, "posix_spawn") == 0 &&
        posix_spawn(&child, command[0], NULL, NULL, command, bare) == 0 &&
        waitpid(child, &status, 0) == child)
        exit(WEXITSTATUS(status));
    environ = bare;
    if (strcmp(how, "execvp") == 0)
        execvp(command[0], command);
    if (strcmp(how, "execlp") == 0)
        execlp(command[0], command[0], command[1], NULL);
    char line[4096];
    snprintf(line, sizeof line, "%s %s", command[0], command[1]);
    // NOLINTBEGIN(cert-env33-c): these calls are the thing under test
    if (strcmp(how, "system") == 0)
        exit(WEXITSTATUS(system(line)));
    FILE *input = strcmp(how, "popen") == 0 ? popen(line, "we") : NULL;
    // NOLINTEND(cert-env33-c)
    exit(input ? WEXITSTATUS(pclose(input)) : 2);
}
