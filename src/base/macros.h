#pragma once

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Everything is hidden unless it is marked. */
#define EXPORTED __attribute__((visibility("default")))
