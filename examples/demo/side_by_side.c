/* side_by_side OUT.png [PICTURE LABEL]...: puts pictures of one size in a row, each with its label
 * and with how it differs from the first. Prints each one's number of differing pixels. */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <stb/stb_easy_font.h>
#include <stb/stb_image.h>
#include <stb/stb_image_write.h>

enum {
    GAP = 12,
    FONT_SCALE = 2,
    LINE_HEIGHT = 13 * FONT_SCALE,
    QUAD_LIMIT = 2048,
};

struct pixel {
    unsigned char red, green, blue;
};
static const struct pixel paper = {22, 24, 34}, white = {240, 240, 245}, grey = {160, 165, 180};
static const struct pixel red = {255, 120, 105}, green = {110, 220, 150};

struct picture {
    int width, height;
    struct pixel *pixels;
};

static void fill(struct picture *sheet, int left, int top, int right, int bottom, struct pixel ink)
{
    for (int y = top; y < bottom && y < sheet->height; y++)
        for (int x = left; x < right && x < sheet->width; x++)
            sheet->pixels[y * sheet->width + x] = ink;
}

/* The font gives each stroke as a rectangle's four corners. */
static void write_line(struct picture *sheet, int left, int top, char *text, struct pixel ink)
{
    static struct {
        float x, y, z;
        unsigned char colour[4];
    } quads[QUAD_LIMIT][4];
    const int count = stb_easy_font_print(0, 0, text, NULL, quads, sizeof quads);
    for (int i = 0; i < count; i++)
        fill(sheet, left + FONT_SCALE * (int)quads[i][0].x, top + FONT_SCALE * (int)quads[i][0].y,
             left + FONT_SCALE * (int)quads[i][2].x, top + FONT_SCALE * (int)quads[i][2].y, ink);
}

static bool load(struct picture *picture, const char *path)
{
    picture->pixels =
        (struct pixel *)stbi_load(path, &picture->width, &picture->height, NULL, STBI_rgb);
    if (!picture->pixels)
        fprintf(stderr, "side_by_side: cannot read %s: %s\n", path, stbi_failure_reason());
    return picture->pixels != NULL;
}

static void add_panel(struct picture *sheet, int place, const struct picture *picture,
                      const struct picture *first, char *label)
{
    const int left = GAP + place * (first->width + GAP);
    int differing = 0;
    for (int i = 0; i < first->width * first->height; i++) {
        differing += memcmp(&picture->pixels[i], &first->pixels[i], sizeof(struct pixel)) != 0;
        sheet->pixels[(GAP + i / first->width) * sheet->width + left + i % first->width] =
            picture->pixels[i];
    }
    printf("%d\n", differing);
    char verdict[64];
    snprintf(verdict, sizeof verdict, "%d pixels wrong", differing);
    const int top = first->height + 2 * GAP;
    write_line(sheet, left, top, label, white);
    write_line(sheet, left, top + LINE_HEIGHT, place == 0 ? "the reference" : verdict,
               place == 0  ? grey
               : differing ? red
                           : green);
}

static bool add_panels(struct picture *sheet, const struct picture *first, char **pairs, int count)
{
    bool added = true;
    for (int place = 0; added && place < count; place++, pairs += 2) {
        struct picture picture;
        if (!load(&picture, pairs[0]))
            return false;
        added = picture.width == first->width && picture.height == first->height;
        if (added)
            add_panel(sheet, place, &picture, first, pairs[1]);
        else
            fprintf(stderr, "side_by_side: %s has another size\n", pairs[0]);
        stbi_image_free(picture.pixels);
    }
    return added;
}

int main(int argc, char **argv)
{
    if (argc < 4 || argc % 2) {
        fputs("usage: side_by_side OUT.png PICTURE LABEL [PICTURE LABEL]...\n", stderr);
        return 2;
    }
    struct picture first;
    if (!load(&first, argv[2]))
        return 1;
    const int count = argc / 2 - 1;
    struct picture sheet = {.width = GAP + count * (first.width + GAP),
                            .height = first.height + 2 * GAP + 2 * LINE_HEIGHT};
    sheet.pixels = malloc((size_t)sheet.width * (size_t)sheet.height * sizeof *sheet.pixels);
    if (sheet.pixels)
        fill(&sheet, 0, 0, sheet.width, sheet.height, paper);
    const bool written =
        sheet.pixels && add_panels(&sheet, &first, argv + 2, count) &&
        stbi_write_png(argv[1], sheet.width, sheet.height, STBI_rgb, sheet.pixels, 0);
    if (!written)
        fprintf(stderr, "side_by_side: cannot write %s\n", argv[1]);
    free(sheet.pixels);
    stbi_image_free(first.pixels);
    return !written;
}
