/* A kernel's printf. The format and its strings are read like any other of the kernel's memory, and
 * the host's printf sees one checked conversion at a time. */
#include <stdarg.h>

#include "vgpu/engine/ops/ops.h"

enum {
    MAX_STRING = 16 << 10,
    MAX_CONVERSION = 64,
    MAX_WIDTH = 4096,
};

struct printer {
    struct warp *warp;
    const struct op *op;
    unsigned lane;
    struct printout *out;
    uint64_t next_argument;
    int count;
};

const char *device_string(struct warp *warp, const struct op *op, unsigned lane, uint64_t address,
                          char *buffer, size_t size)
{
    size_t length = 0;
    while (
        address && length + 1 < size &&
        (buffer[length] = *(char *)locate(warp, op, lane, PTX_SPACE_GENERIC, address + length, 1)))
        length++;
    buffer[length] = '\0';
    return buffer;
}

static void put(struct printout *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t room = out->capacity - out->size;
    int size = vsnprintf(out->data + out->size, room, format, arguments);
    va_end(arguments);
    if (size > 0)
        out->size += (size_t)size < room ? (size_t)size : room - 1;
}

static uint64_t take_argument(struct printer *printer, unsigned size)
{
    uint64_t address = align_up(printer->next_argument, size), value = 0;
    memcpy(&value,
           locate(printer->warp, printer->op, printer->lane, PTX_SPACE_GENERIC, address, size),
           size);
    printer->next_argument = address + size;
    printer->count++;
    return value;
}

/* A width or a precision: digits, or a star that takes an argument. */
static int take_size(struct printer *printer, const char **text)
{
    int64_t size = 0;
    if (**text == '*') {
        size = (int32_t)take_argument(printer, sizeof(int32_t));
        ++*text;
    }
    for (; **text >= '0' && **text <= '9'; ++*text)
        size = size > MAX_WIDTH || size < 0 ? size : size * 10 + (**text - '0');
    return size > MAX_WIDTH ? MAX_WIDTH : size < -MAX_WIDTH ? -MAX_WIDTH : (int)size;
}

/* Prints the conversion that starts at a '%', and returns what follows it. */
static const char *convert(struct printer *printer, const char *start)
{
    const char *flags = start + 1, *at = flags + strspn(flags, "#0- +");
    int flag_count = at - flags < 8 ? (int)(at - flags) : 8;
    int width = take_size(printer, &at), precision = -1;
    if (*at == '.') {
        at++;
        precision = take_size(printer, &at);
    }
    size_t shorts = strspn(at, "h"), longs = strspn(at + shorts, "lzjtL");
    at += shorts + longs;
    char type = *at, format[MAX_CONVERSION], text[MAX_STRING];
    bool is_integer = type && strchr("diouxX", type);
    snprintf(format, sizeof format, "%%%.*s*.*%s%c", flag_count, flags, is_integer ? "ll" : "",
             type);
    struct printout *out = printer->out;
    if (is_integer) {
        unsigned bits = longs ? 64 : shorts > 1 ? 8 : shorts ? 16 : 32;
        uint64_t value = take_argument(printer, longs ? 8 : 4);
        put(out, format, width, precision, (long long)extend(value, bits, strchr("di", type)));
    } else if (type && strchr("eEfFgGaA", type)) {
        put(out, format, width, precision, f64_of(take_argument(printer, 8)));
    } else if (type == 'c') {
        put(out, format, width, -1, (int)take_argument(printer, 4));
    } else if (type == 'p') {
        put(out, format, width, -1, (void *)take_argument(printer, 8));
    } else if (type == 's') {
        uint64_t address = take_argument(printer, 8);
        size_t size = precision >= 0 ? (size_t)precision + 1 : sizeof text;
        device_string(printer->warp, printer->op, printer->lane, address, text, size);
        put(out, format, width, precision, address ? text : "(null)");
    } else {
        put(out, "%.*s", type == '%' ? 1 : (int)(at - start) + 1, start);
    }
    return at + (type != '\0');
}

int device_printf(struct warp *warp, const struct op *op, unsigned lane, struct printout *out,
                  uint64_t format, uint64_t arguments)
{
    struct printer printer = {warp, op, lane, out, arguments, 0};
    char text[MAX_STRING];
    for (const char *at = device_string(warp, op, lane, format, text, sizeof text); *at;) {
        size_t plain = strcspn(at, "%");
        put(out, "%.*s", (int)plain, at);
        at = at[plain] ? convert(&printer, at + plain) : at + plain;
    }
    return printer.count;
}
