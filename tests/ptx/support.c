#include "ptx/support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/paths.h"

char *read_under(const char *variable, const char *path, size_t *size)
{
    struct error error;
    struct path whole;
    size_t ignored = 0;
    assert_true(path_format(&whole, &error, "%s/%s", variable ? getenv(variable) : ".", path));
    char *data = file_read(whole.text, PTX_MAX_TEXT, size ? size : &ignored, &error);
    if (!data)
        fail_msg("%s", error.message);
    return data;
}

void write_text(const char *path, const char *text)
{
    struct error error;
    assert_true(file_replace(path, text, strlen(text), FILE_DISPOSABLE, &error));
}

struct ptx_module *parse(const char *text)
{
    struct error error;
    struct ptx_module *module = ptx_parse(text, strlen(text), &error);
    if (!module)
        fail_msg("%s", error.message);
    return module;
}

struct ptx_module *parse_kernel(const char *top, const char *body)
{
    char *text = NULL;
    assert_true(asprintf(&text,
                         HEADER "%s\n.visible .entry k(.param .u64 in, .param .u64 out) {\n"
                                ".reg .pred %%p<10>; .reg .b16 %%h<10>; .reg .b32 %%r<10>;"
                                ".reg .f32 %%f<10>; .reg .b64 %%d<10>, %%in, %%out;"
                                "ld.param.u64 %%in, [in]; ld.param.u64 %%out, [out];\n%s\n}",
                         top, body) > 0);
    struct ptx_module *module = parse(text);
    free(text);
    return module;
}

char *print(const struct ptx_module *module)
{
    struct error error;
    char *text = ptx_print(module, NULL, &error);
    if (!text)
        fail_msg("%s", error.message);
    return text;
}

struct ptx_statement *find_instruction(const struct ptx_function *function, const char *mnemonic)
{
    struct ptx_statement *at = function->body.first;
    while (at && (at->kind != PTX_INSTRUCTION || strcmp(at->form->text, mnemonic) != 0))
        at = at->next;
    assert_non_null(at);
    return at;
}

struct outcome assemble(const char *text, const char *flags)
{
    write_text("module.ptx", text);
    return run_expecting(0,
                         PTXAS " %s -arch=$(grep -om1 'sm_[0-9af]*$\\|sm_[0-9af]*,' module.ptx |"
                               " tr -d ,) module.ptx -o module.cubin",
                         flags);
}
