# Gives the staged package what Debian expects: compressed pages, and the notices of the libraries
# that are linked in statically.

set(docs ${CPACK_TEMPORARY_DIRECTORY}/usr/share/doc/cushion)
file(WRITE ${docs}/copyright
     "Cushion is under the Apache License 2.0: see /usr/share/common-licenses/Apache-2.0.\n")
foreach(package libjson-c-dev liblz4-dev libyajl-dev libzstd-dev uthash-dev zlib1g-dev)
    file(READ /usr/share/doc/${package}/copyright notice)
    file(APPEND ${docs}/copyright "\n==== It contains code from ${package} ====\n\n${notice}")
endforeach()

file(RENAME ${docs}/CHANGELOG.md ${docs}/changelog)
file(GLOB pages ${CPACK_TEMPORARY_DIRECTORY}/usr/share/man/man1/*)
execute_process(COMMAND gzip -9n ${docs}/changelog ${pages} COMMAND_ERROR_IS_FATAL ANY)
