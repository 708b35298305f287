#include "link/link.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/macros.h"
#include "base/options.h"

#define BLANKS " \t\r\n"
#define PAPER "Diamos and Padalikar"
#define PCIE(gigatransfers) ((gigatransfers)*1e9 * 16 / 8 * 128 / 130)
#define RDMA .frame_bytes = 4096, .frame_overhead = 26, .host = {200, 0}, .gpu = {200, 0}
#define TCP .frame_bytes = 1460, .frame_overhead = 78, .host = {2000, 0.1}, .gpu = {2000, 0.1}
#define PRESET(id, latency, bandwidth)                                                             \
    .name = id, .protocol = LINK_NONBLOCKING, .latency_ns = latency, .bytes_per_second = bandwidth

#define LATENCY_LIMIT_NS UINT64_C(10000000000)
#define LEAST_BYTES_PER_SECOND 125.0
#define MOST_BYTES_PER_SECOND 1e15

const char *const link_protocol_names[] = {"blocking", "nonblocking", "cached"};

const struct link link_presets[] = {
    {PRESET("integrated", 5, 42e9), .source = PAPER ": 12 cycles, ten times their PCIe 2.0"},
    {PRESET("pcie2", 1000, 4.2e9), .source = PAPER ": their measured DMA rate, and 1 us"},
    {PRESET("pcie3", 1000, PCIE(8)), .source = "16 lanes of 8 GT/s, 128b/130b; latency as pcie2"},
    {PRESET("pcie4", 1000, PCIE(16)), .source = "16 lanes of 16 GT/s, 128b/130b; latency as pcie2"},
    {PRESET("pcie5", 1000, PCIE(32)), .source = "16 lanes of 32 GT/s, 128b/130b; latency as pcie2"},
    {PRESET("bridged", 1000, 2.1e9), .source = PAPER ": half of pcie2, for two GPUs on a bridge"},
    {PRESET("nvlink-c2c", 1000, 450e9),
     .source = "NVIDIA's 900 GB/s for Grace Hopper, half each way; latency as pcie2"},
    {PRESET("infiniband", 2000, 12e9), RDMA,
     .source = PAPER ": their best cluster link, a hop of 1 us, and then PCIe"},
    {PRESET("ethernet", 100000, 1.25e9), TCP,
     .source = "TCP over 10 Gigabit Ethernet; the slowest hop in " PAPER},
    {PRESET("internet", 10000000, 1.25e6), TCP,
     .source = PAPER ": 10 Mb/s; the latency of 2,000 km of fibre"},
};
const size_t link_preset_count = COUNT_OF(link_presets);

bool link_parse_latency(const char *text, int64_t *nanoseconds, struct error *error)
{
    double number;
    uint64_t time;
    const char *unit = quantity_real(text, &number);
    if (unit && !*unit)
        return error_set(error, "\"%s\" has no unit; write for example 50us or 2ms", text);
    if (!quantity_duration(text, &time, error) || time > LATENCY_LIMIT_NS)
        return error_set(error, "\"%s\" is not a time from 0ns to 10s, such as 50us", text);
    *nanoseconds = (int64_t)time;
    return true;
}

static bool is_word(const char *text, size_t length, const char *word)
{
    return strlen(word) == length && strncasecmp(text, word, length) == 0;
}

/* The bytes in "b/s", "Bps", "bits/sec" and the like, or 0. */
static double bytes_in_unit(const char *unit)
{
    const size_t length = strcspn(unit, "/pP" BLANKS);
    const char *per = unit + length + strspn(unit + length, BLANKS);
    if (!*per || !strchr("/pP", *per))
        return 0;
    per += 1 + strspn(per + 1, BLANKS);
    const size_t second = strcspn(per, BLANKS);
    if (!(is_word(per, second, "s") || is_word(per, second, "sec")) ||
        per[second + strspn(per + second, BLANKS)])
        return 0;
    if (is_word(unit, length, "b"))
        return *unit == 'B' ? 1 : 0.125;
    if (is_word(unit, length, "bit") || is_word(unit, length, "bits"))
        return 0.125;
    return is_word(unit, length, "byte") || is_word(unit, length, "bytes");
}

bool link_parse_bandwidth(const char *text, double *bytes_per_second, struct error *error)
{
    static const char prefixes[] = "kKmMgGtT";
    double rate;
    const char *unit = quantity_real(text, &rate);
    if (unit && !*unit)
        return error_set(error, "\"%s\" has no unit; write Gb/s for bits or GB/s for bytes", text);
    const char *prefix = unit ? strchr(prefixes, *unit) : NULL;
    if (prefix) {
        const bool binary = unit[1] == 'i' || unit[1] == 'I';
        const int power = (int)(prefix - prefixes) / 2 + 1;
        rate *= pow(binary ? 1024 : 1000, power);
        unit += 1 + binary;
    }
    const double bytes = unit ? bytes_in_unit(unit) : 0;
    if (bytes == 0)
        return error_set(error, "\"%s\" is not a bandwidth such as 10Gb/s (bits) or 4GB/s (bytes)",
                         text);
    if (!(rate * bytes >= LEAST_BYTES_PER_SECOND && rate * bytes <= MOST_BYTES_PER_SECOND))
        return error_set(error, "\"%s\" is not between 1kb/s and 1000TB/s", text);
    *bytes_per_second = rate * bytes;
    return true;
}

bool link_is_requested(void)
{
    return option_get(OPTION_LINK) || option_get(OPTION_LATENCY) || option_get(OPTION_BANDWIDTH) ||
           option_get(OPTION_PROTOCOL);
}

bool link_from_options(struct link *link, struct error *error)
{
    const char *names[COUNT_OF(link_presets)];
    for (size_t i = 0; i < link_preset_count; i++)
        names[i] = link_presets[i].name;
    int preset = -1, protocol = LINK_NONBLOCKING;
    if (!option_choice(OPTION_LINK, names, COUNT_OF(names), &preset, error) ||
        !option_choice(OPTION_PROTOCOL, link_protocol_names, LINK_PROTOCOL_COUNT, &protocol, error))
        return false;
    *link = preset < 0 ? (struct link){PRESET("recorded", LINK_NATIVE_LATENCY_NS, 0)}
                       : link_presets[preset];
    link->protocol = (enum link_protocol)protocol;

    const char *latency = option_get(OPTION_LATENCY), *bandwidth = option_get(OPTION_BANDWIDTH);
    if (latency && !link_parse_latency(latency, &link->latency_ns, error))
        return error_wrap(error, "--latency");
    if (bandwidth && !link_parse_bandwidth(bandwidth, &link->bytes_per_second, error))
        return error_wrap(error, "--bandwidth");
    if (preset < 0 && (latency || bandwidth))
        link->name = "custom";
    return true;
}

static struct quantity_text format_scaled(double value, const char *const *units, size_t count)
{
    size_t unit = 0;
    for (; fabs(value) >= 999.5 && unit + 1 < count; unit++)
        value /= 1000;
    struct quantity_text result;
    snprintf(result.text, sizeof result.text, fabs(value) < 999.5 ? "%.3g %s" : "%.0f %s", value,
             units[unit]);
    return result;
}

struct quantity_text link_format_time(double nanoseconds)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    return format_scaled(nanoseconds, units, COUNT_OF(units));
}

struct quantity_text link_format_bandwidth(double bytes_per_second)
{
    static const char *const units[] = {"b/s", "kb/s", "Mb/s", "Gb/s", "Tb/s"};
    return format_scaled(bytes_per_second * 8, units, COUNT_OF(units));
}

/* The nearest whole time. It stops at 36 years, so that a few can be added. */
static int64_t whole_ns(double nanoseconds)
{
    return nanoseconds < 0x1p60 ? (int64_t)(nanoseconds + 0.5) : INT64_C(1) << 60;
}

int64_t link_wire_ns(const struct link *link, uint64_t bytes)
{
    if (link->bytes_per_second == 0)
        return 0;
    if (link->frame_bytes)
        bytes += (bytes + link->frame_bytes - 1) / link->frame_bytes * link->frame_overhead;
    return whole_ns((double)bytes * 1e9 / link->bytes_per_second);
}

int64_t link_copy_ns(const struct link *link, uint64_t bytes)
{
    const int64_t wire = link_wire_ns(link, bytes);
    const int64_t stacks = whole_ns((double)bytes * fmax(link->host.byte_ns, link->gpu.byte_ns));
    return wire > stacks ? wire : stacks;
}
