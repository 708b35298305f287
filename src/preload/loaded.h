/* Reads the dynamic sections of objects that are loaded in this process. */
#pragma once

#include <link.h>
#include <stdbool.h>

bool loaded_links_driver(const struct dl_phdr_info *object);

typedef void import_visitor(const struct dl_phdr_info *object, const ElfW(Rela) * relocation,
                            const char *name);

void loaded_each_import(const struct dl_phdr_info *object, import_visitor *visit);
