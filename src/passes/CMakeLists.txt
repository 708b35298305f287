# Cached rewrites belong to the code that made them, so its digest is part of every key.
file(GLOB rewriter CONFIGURE_DEPENDS *.[ch] *.cu *.cuh ../ptx/*.[ch] ../ptx/*.def ../base/smset.[ch])
set(digest ${CMAKE_CURRENT_BINARY_DIR}/rewriter_digest.c)
add_custom_command(
    OUTPUT ${digest}
    COMMAND cat ${rewriter} | sha256sum | sed -E "s/(\\w+).*/const char rewriter_digest[] = \"\\1\";/"
            > ${digest}
    DEPENDS ${rewriter}
    VERBATIM)

# The body of the prologue's kernel, braces included, with labels that no program has.
set(prologue ${CMAKE_CURRENT_BINARY_DIR}/remap_prologue.ptx)
add_custom_command(
    OUTPUT ${prologue}
    COMMAND ${CMAKE_CUDA_COMPILER} -ptx -arch=compute_75 ${CUSHION_NVCC_WARNINGS}
            -I${PROJECT_SOURCE_DIR}/src -o ${prologue} ${CMAKE_CURRENT_SOURCE_DIR}/remap_prologue.cu
    COMMAND sed -i -n -e "s/L__/cushion_/g" -e "/^{/,$p" ${prologue}
    DEPENDS remap_prologue.cu remap_launch.h
    VERBATIM)

# The steps that the checkpoint pass pastes.
set(steps ${CMAKE_CURRENT_BINARY_DIR}/checkpoint_steps.ptx)
add_custom_command(
    OUTPUT ${steps}
    COMMAND ${CMAKE_CUDA_COMPILER} -ptx -arch=compute_75 ${CUSHION_NVCC_WARNINGS}
            -I${PROJECT_SOURCE_DIR}/src -I${PROJECT_SOURCE_DIR}/include -o ${steps}
            ${CMAKE_CURRENT_SOURCE_DIR}/checkpoint_steps.cu
    COMMAND sed -i /used_bytes_mask/d ${steps} # a hint that older PTX may not have
    DEPENDS checkpoint_steps.cu checkpoint_steps.cuh checkpoint_steps_log.cuh
            checkpoint_steps_units.cuh checkpoint_state.h
            ${PROJECT_SOURCE_DIR}/include/cushion/checkpoint.h
    VERBATIM)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(passes STATIC ${sources} ${digest})
cushion_embed_file(passes remap_prologue ${prologue})
cushion_embed_file(passes checkpoint_steps ${steps})
target_link_libraries(passes PUBLIC ptx)
target_link_libraries(passes PRIVATE -l:libsupc++.a) # for its demangler
