/* A virtual card's state in a file that all processes map: STATE_DIR/virtual/UUID.card. A process
 * may be killed at any moment. Deleting the file is a power cycle. */
#pragma once

#include <sys/types.h>

#include "vgpu/card/identity.h"
#include "vgpu/card/state.h"

/* All zeros but for `uuid` at first. For one thread at a time. */
struct card_file {
    struct card_uuid uuid;
    char *path;
    struct card_image *image;
    ino_t inode;
};

/* Gives a copy of the state, and keeps others out until card_file_end, which stores it whole. */
bool card_file_begin(struct card_file *file, struct card_state *state, struct error *error);
void card_file_end(struct card_file *file, const struct card_state *state);

bool card_file_read(struct card_file *file, struct card_state *state, struct error *error);
void card_file_close(struct card_file *file);

/* Reads the file at a path once, and creates nothing. With no file, the state is all zeros. */
bool card_state_read(const char *path, struct card_state *state, struct error *error);

/* These two come after a read. The process counts as a user of the card until the descriptor is
 * closed, in forked children too. -1 on failure. */
int card_file_hold(const struct card_file *file, struct error *error);

/* Gives the lowest id of a user above *pid, or 0 if there is none. */
bool card_file_next_user(const struct card_file *file, pid_t *pid, struct error *error);
