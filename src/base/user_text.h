/* Other people's text (names, paths, reasons), made safe to put in a document or on a terminal. */
#pragma once

#include <json-c/json.h>
#include <stdio.h>

/* A JSON string, with '?' for each byte that is not UTF-8. */
json_object *user_text_json(const char *text);

/* Prints it with '?' for those bytes and for control characters. */
void user_text_print(const char *text, FILE *stream);
