#include "landscape.h"

#include <math.h>
#include <stdint.h>

/* Places are in picture heights, from the top left. */
static const float shore = 0.68F, sun_x = 0.82F, sun_y = 0.34F, sun_radius = 0.085F;
static const float grain = 0.10F;

static struct colour mix(struct colour from, struct colour to, float share)
{
    share = fminf(fmaxf(share, 0), 1);
    return (struct colour){from.red + (to.red - from.red) * share,
                           from.green + (to.green - from.green) * share,
                           from.blue + (to.blue - from.blue) * share};
}

/* From -0.5 to 0.5. */
static float noise_at(uint32_t place)
{
    place = (place ^ place >> 16) * 0x45d9f3b;
    place = (place ^ place >> 16) * 0x45d9f3b;
    return (float)(place >> 8) / (1 << 24) - 0.5F;
}

/* A jagged line: noise at finer and finer scales. */
static float ridge(float x, uint32_t seed)
{
    float sum = 0;
    for (uint32_t scale = 1; scale <= 32; scale *= 2) {
        const float position = 4 * x * (float)scale;
        const uint32_t place = 9973 * seed + 211 * scale + (uint32_t)position;
        const float part = position - floorf(position);
        sum += (noise_at(place) * (1 - part) + noise_at(place + 1) * part) / (float)scale;
    }
    return sum;
}

static struct colour sky(float x, float y)
{
    const struct colour night = {0.10F, 0.13F, 0.38F}, rose = {0.86F, 0.40F, 0.50F};
    const struct colour gold = {1.00F, 0.76F, 0.40F}, sun = {1.00F, 0.97F, 0.82F};
    const float distance = hypotf(x - sun_x, y - sun_y);
    const struct colour air = mix(mix(night, rose, y / 0.32F), gold, (y - 0.26F) / 0.22F);
    return mix(mix(air, gold, expf(-7 * distance) * 1.2F), sun, (sun_radius - distance) * 250);
}

static struct colour above_water(float x, float y)
{
    const struct colour far = {0.66F, 0.36F, 0.52F}, near = {0.07F, 0.08F, 0.22F};
    const struct colour mist = {0.95F, 0.60F, 0.52F};
    struct colour colour = sky(x, y);
    for (uint32_t range = 0; range < 4; range++) {
        const float nearness = (float)range / 3;
        const float top =
            0.43F + 0.19F * nearness + (0.17F - 0.1F * nearness) * ridge(x, range + 3);
        const struct colour rock = mix(mix(far, near, nearness), mist, (y - top) * 1.6F);
        colour = mix(colour, rock, (y - top) * 300);
    }
    return colour;
}

static struct colour scene(float x, float y)
{
    if (y < shore)
        return above_water(x, y);
    const struct colour water = {0.20F, 0.12F, 0.30F};
    const float depth = y - shore;
    const float ripple = 0.07F * depth * sinf(26 / (depth + 0.22F) + 3 * sinf(9 * x));
    return mix(above_water(fabsf(x + ripple), shore - 1.5F * depth), water, 0.25F - depth * 0.5F);
}

void paint_landscape(struct colour *pixels, int width, int height)
{
    for (int row = 0; row < height; row++) {
        for (int column = 0; column < width; column++) {
            const uint32_t place = (uint32_t)(row * width + column);
            const struct colour clean =
                scene((float)column / (float)height, (float)row / (float)height);
            const float speck = grain * noise_at(place);
            pixels[place] =
                (struct colour){clean.red + speck, clean.green + speck, clean.blue + speck};
        }
    }
}
