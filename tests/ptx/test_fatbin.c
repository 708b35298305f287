/* Finding PTX in the images that nvcc writes, and refusing damaged ones. */
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

#include "ptx/fatbin.h"
#include "ptx/support.h"

/* `expected` is a part of the PTX, or of the error. */
static void assert_extracts(const void *image, size_t size, unsigned architecture,
                            enum image_status status, const char *expected)
{
    struct image_ptx ptx;
    struct error error;
    assert_int_equal(image_extract_ptx(image, size, architecture, &ptx, &error), status);
    assert_contains(status == IMAGE_HAS_PTX ? ptx.text : error.message, expected);
    if (status == IMAGE_HAS_PTX) {
        assert_int_equal(strlen(ptx.text), ptx.size);
        ptx_free(parse(ptx.text));
    }
    free(ptx.text);
}

static void unpacks_each_compression_with_or_without_a_size(void **state)
{
    (void)state;
    const char *const files[] = {"ptx/zstd.fatbin", "ptx/lz4.fatbin", "ptx/uncompressed.fatbin"};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        size_t size = 0;
        char *image = read_under("BUILD", files[i], &size);
        const struct {
            uint32_t magic, version;
            const void *data, *unused;
        } wrapper = {0x466243B1, 1, image, NULL};
        assert_extracts(image, size, 90, IMAGE_HAS_PTX, "mul.f32");
        assert_extracts(image, IMAGE_SIZE_UNKNOWN, 90, IMAGE_HAS_PTX, "mul.f32");
        assert_extracts(&wrapper, IMAGE_SIZE_UNKNOWN, 90, IMAGE_HAS_PTX, "mul.f32");
        assert_extracts(&wrapper, sizeof wrapper, 90, IMAGE_INVALID, "not a fatbin");
        for (size_t cut = 4; cut < size; cut += 7)
            assert_extracts(image, cut, 90, IMAGE_INVALID, "cut short");
        free(image);
    }
}

static void picks_the_newest_ptx_that_the_gpu_can_run(void **state)
{
    (void)state;
    size_t size = 0;
    char *image = read_under("BUILD", "ptx/many.fatbin", &size);
    assert_extracts(image, size, 75, IMAGE_NO_PTX,
                    "only for other GPUs; build it with nvcc -arch=sm_75");
    assert_extracts(image, size, 89, IMAGE_HAS_PTX, ".target sm_80\n");
    assert_extracts(image, size, 90, IMAGE_HAS_PTX, ".target sm_90a\n");
    assert_extracts(image, size, 103, IMAGE_HAS_PTX, ".target sm_100f\n");
    assert_extracts(image, size, 120, IMAGE_HAS_PTX, ".target sm_90\n");
    free(image);
}

static void tells_text_from_machine_code(void **state)
{
    (void)state;
    size_t size = 0;
    char *image = read_under("BUILD", "ptx/machine_code.fatbin", &size);
    assert_extracts(image, size, 90, IMAGE_NO_PTX, "code=compute_90");
    assert_extracts("\177ELF\2\1", IMAGE_SIZE_UNKNOWN, 90, IMAGE_NO_PTX, "cubin");
    assert_extracts("\r\n // text\n" HEADER, IMAGE_SIZE_UNKNOWN, 90, IMAGE_HAS_PTX, "// text");
    assert_extracts("", IMAGE_SIZE_UNKNOWN, 90, IMAGE_INVALID, "not a fatbin");
    assert_extracts(NULL, IMAGE_SIZE_UNKNOWN, 90, IMAGE_INVALID, "null");
    free(image);
}

static void refuses_decompression_bombs(void **state)
{
    (void)state;
    enum {
        BLOWN_UP = 32 << 20,
        ROOM = 4096
    };
    struct {
        uint32_t magic;
        uint16_t version, header_size;
        uint64_t size;
        uint32_t kind, entry_size;
        uint64_t padded_size;
        uint32_t compressed_size, unused[2], architecture;
        uint64_t name, flags, reserved, plain_size;
        char payload[ROOM];
    } bomb = {0xBA55ED50, 1, 16, 64 + ROOM, 1, 64, ROOM, .architecture = 90, .flags = 0x8000};
    char *zeros = calloc(BLOWN_UP, 1);
    bomb.compressed_size = (uint32_t)ZSTD_compress(bomb.payload, ROOM, zeros, BLOWN_UP, 1);
    free(zeros);
    bomb.plain_size = 100; /* understated */
    assert_extracts(&bomb, sizeof bomb, 90, IMAGE_INVALID, "compressed PTX is damaged");
    bomb.plain_size = (uint64_t)1 << 40;
    assert_extracts(&bomb, sizeof bomb, 90, IMAGE_INVALID, "larger than the limit");
    bomb.entry_size = 0;
    assert_extracts(&bomb, sizeof bomb, 90, IMAGE_INVALID, "cut short or damaged");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(unpacks_each_compression_with_or_without_a_size),
        SCRATCH_TEST(picks_the_newest_ptx_that_the_gpu_can_run),
        SCRATCH_TEST(tells_text_from_machine_code),
        cmocka_unit_test(refuses_decompression_bombs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
