/* side_by_side OUT.png [PICTURE LABEL]...: puts pictures of one size in a row, each with its label
 * and with how it differs from the first. Prints each one's number of differing pixels. */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <stb/stb_image.h>
#include <stb/stb_image_write.h>
#include <stb/stb_truetype.h>

enum {
    GAP = 12,
    FONT_HEIGHT = 26,
    LINE_HEIGHT = 31,
};

/* Built in, so that a copy of the build runs where the font is not installed. */
extern const unsigned char font_file[];
__asm__(".pushsection .rodata; font_file: .incbin \"" FONT "\"; .popsection");

struct pixel {
    unsigned char red, green, blue;
};
static const struct pixel paper = {22, 24, 34}, white = {240, 240, 245}, grey = {160, 165, 180};
static const struct pixel red = {255, 120, 105}, green = {110, 220, 150};

struct picture {
    int width, height;
    struct pixel *pixels;
};

static void blend(struct picture *sheet, int x, int y, struct pixel ink, int cover)
{
    if (x < 0 || x >= sheet->width || y < 0 || y >= sheet->height)
        return;
    struct pixel *pixel = &sheet->pixels[y * sheet->width + x];
    pixel->red = (unsigned char)(pixel->red + (ink.red - pixel->red) * cover / 255);
    pixel->green = (unsigned char)(pixel->green + (ink.green - pixel->green) * cover / 255);
    pixel->blue = (unsigned char)(pixel->blue + (ink.blue - pixel->blue) * cover / 255);
}

static void write_line(struct picture *sheet, int left, int baseline, const char *text,
                       struct pixel ink)
{
    stbtt_fontinfo font;
    stbtt_InitFont(&font, font_file, 0);
    const float scale = stbtt_ScaleForPixelHeight(&font, FONT_HEIGHT);
    for (float pen = (float)left; *text; text++) {
        const int whole = (int)pen;
        int width, height, x, y, advance;
        unsigned char *cover = stbtt_GetCodepointBitmapSubpixel(
            &font, scale, scale, pen - (float)whole, 0, *text, &width, &height, &x, &y);
        for (int i = 0; cover && i < width * height; i++)
            blend(sheet, whole + x + i % width, baseline + y + i / width, ink, cover[i]);
        stbtt_FreeBitmap(cover, NULL);
        stbtt_GetCodepointHMetrics(&font, *text, &advance, NULL);
        pen += scale * (float)advance;
    }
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
                      const struct picture *first, const char *label)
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
    const int baseline = GAP + first->height + LINE_HEIGHT;
    write_line(sheet, left, baseline, label, white);
    write_line(sheet, left, baseline + LINE_HEIGHT, place == 0 ? "the reference" : verdict,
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
                            .height = first.height + 2 * GAP + 2 * LINE_HEIGHT + GAP / 2};
    sheet.pixels = calloc((size_t)sheet.width * (size_t)sheet.height, sizeof *sheet.pixels);
    for (int i = 0; sheet.pixels && i < sheet.width * sheet.height; i++)
        sheet.pixels[i] = paper;
    const bool written =
        sheet.pixels && add_panels(&sheet, &first, argv + 2, count) &&
        stbi_write_png(argv[1], sheet.width, sheet.height, STBI_rgb, sheet.pixels, 0);
    if (!written)
        fprintf(stderr, "side_by_side: cannot write %s\n", argv[1]);
    free(sheet.pixels);
    stbi_image_free(first.pixels);
    return !written;
}
