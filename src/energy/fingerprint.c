#include "energy/fingerprint.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/hash.h"
#include "base/macros.h"
#include "base/options.h"
#include "base/random.h"
#include "base/shell_word.h"
#include "base/verify_mode.h"
#include "faultmap/faultmap.h"

enum {
    OUTPUT_BITS = 64
};

static void write_name(struct subject *subject, char *const *command)
{
    memset(subject->name, 0, sizeof subject->name);
    FILE *name = fmemopen(subject->name, sizeof subject->name - 1, "w");
    if (!name)
        return;
    for (char *const *word = command; *word; word++) {
        if (word != command)
            fputc(' ', name);
        shell_word_print(*word, name);
    }
    fclose(name);
}

static uint64_t with_file(uint64_t sum, const char *path)
{
    struct stat file;
    if (stat(path, &file) != 0 || !S_ISREG(file.st_mode))
        return sum;
    const struct digest digest = digest_of_file(path);
    return random_mix(random_mix(sum ^ digest.size) ^ digest.checksum);
}

static uint64_t with_text(uint64_t sum, const char *text)
{
    return random_mix(sum ^ hash_bytes(text, strlen(text)));
}

bool fingerprint_protections(const struct gpu *gpu, uint64_t *protections, struct error *error)
{
    static const enum option_id options[] = {OPTION_FENCE, OPTION_CHECKPOINT, OPTION_DETECT,
                                             OPTION_LOG_SPILL, OPTION_INJECT};
    struct verify_options verify;
    struct fault_sources sources;
    struct smset bad;
    if (!verify_options_read(&verify, error) ||
        !fault_sources_init(&sources, &(struct gpu_list){.count = 1, .gpus = {*gpu}}, error) ||
        !fault_sources_read(&sources, gpu, &bad, error))
        return false;
    *protections = random_mix(hash_bytes(&bad, sizeof bad) ^ verify.mode);
    for (size_t i = 0; i < COUNT_OF(options); i++)
        *protections = with_text(*protections, option_get(options[i]) ?: "");
    return true;
}

static uint64_t fingerprint_of(const char *executable, char *const *command, uint64_t protections,
                               uint64_t outputs)
{
    uint64_t sum = with_file(protections, executable);
    for (size_t i = 1; command[i]; i++) {
        sum = with_text(sum, command[i]);
        if (i >= OUTPUT_BITS || !(outputs >> i & 1))
            sum = with_file(sum, command[i]);
    }
    return sum;
}

void fingerprint_program(struct subject *subject, const char *executable, char *const *command,
                         uint64_t protections, const struct compared *compared)
{
    write_name(subject, command);
    for (size_t i = 1; command[i] && i < OUTPUT_BITS; i++)
        for (unsigned file = 0; file < compared->count; file++)
            subject->outputs |= (uint64_t)(strcmp(command[i], compared->paths[file]) == 0) << i;
    subject->fingerprint = fingerprint_of(executable, command, protections, subject->outputs);
}

int fingerprint_find(const struct profile *profile, const char *executable, char *const *command,
                     uint64_t protections)
{
    struct subject wanted;
    write_name(&wanted, command);
    for (unsigned i = 0; i < profile->subject_count; i++) {
        const struct subject *subject = &profile->subjects[i];
        if (subject->kind == SUBJECT_PROGRAM && strcmp(subject->name, wanted.name) == 0 &&
            !subject_next_errand(subject, profile->level_limit).trials &&
            subject->fingerprint ==
                fingerprint_of(executable, command, protections, subject->outputs))
            return (int)i;
    }
    return -1;
}
