# The virtual GPU's execution engine. engine.h is its interface.

file(GLOB sources CONFIGURE_DEPENDS *.c ops/*.c)
add_library(vgpu_engine STATIC ${sources})
target_link_libraries(vgpu_engine PUBLIC ptx base pthread m)

# Registers are read as several types; results must be IEEE's, with no fused operation added.
set(engine_flags -fno-strict-aliasing -ffp-contract=off -fno-math-errno -fno-trapping-math)
target_compile_options(vgpu_engine PRIVATE ${engine_flags} -frounding-math)

# One copy of vector/ for each kind of host; the device picks at run time.
file(GLOB vector_sources CONFIGURE_DEPENDS vector/*.c)
# Kernels order their accesses with PTX's fences and volatile, which ThreadSanitizer cannot follow.
set_source_files_properties(${vector_sources} ops/atomic.c
                            PROPERTIES COMPILE_OPTIONS -fno-sanitize=thread)
function(vgpu_vector_level level)
    add_library(vgpu_vector_${level} OBJECT ${vector_sources})
    target_compile_definitions(vgpu_vector_${level} PRIVATE VECTOR_LEVEL=${level})
    target_compile_options(vgpu_vector_${level} PRIVATE ${engine_flags} -g1
                           $<$<C_COMPILER_ID:Clang>:-Wno-unknown-pragmas>
                           $<IF:$<BOOL:${CUSHION_SANITIZE}>,-O1,-O3> ${ARGN})
    target_sources(vgpu_engine PRIVATE $<TARGET_OBJECTS:vgpu_vector_${level}>)
endfunction()
vgpu_vector_level(sse2 -march=x86-64 -frounding-math) # or rintf would always round to nearest
vgpu_vector_level(avx2 -march=x86-64-v3)
vgpu_vector_level(avx512 -march=x86-64-v4 -mprefer-vector-width=512)
