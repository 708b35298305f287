# Cached rewrites belong to the code that made them, so its digest is part of every key.
file(GLOB rewriter CONFIGURE_DEPENDS *.[ch] ../ptx/*.[ch] ../ptx/*.def ../base/smset.[ch])
set(digest ${CMAKE_CURRENT_BINARY_DIR}/rewriter_digest.c)
add_custom_command(
    OUTPUT ${digest}
    COMMAND cat ${rewriter} | sha256sum | sed -E "s/(\\w+).*/const char rewriter_digest[] = \"\\1\";/"
            > ${digest}
    DEPENDS ${rewriter}
    VERBATIM)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(passes STATIC ${sources} ${digest})
target_link_libraries(passes PUBLIC ptx)
target_link_libraries(passes PRIVATE -l:libsupc++.a) # for its demangler
