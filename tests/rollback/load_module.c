/* Loads a file as a module, as a program does that brings its own machine code. */
#include <cuda.h>

int main(int argc, char **argv)
{
    CUcontext context;
    CUmodule module;
    return argc != 2 || cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) ||
           cuCtxSetCurrent(context) || cuModuleLoad(&module, argv[1]);
}
