/* The picture that the demo filters. */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

struct colour {
    float red, green, blue; /* from 0 to 1 */
};

/* A grainy sunset over mountains and a lake, row by row from the top. It is the same every time. */
void paint_landscape(struct colour *pixels, int width, int height);

#ifdef __cplusplus
}
#endif
