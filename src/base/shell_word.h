/* Writing commands that users can paste. */
#pragma once

#include <stdio.h>

/* Prints the text in ASCII, on one line, so that bash reads it back as that one word. */
void shell_word_print(const char *text, FILE *stream);
