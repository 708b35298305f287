# What `make install` and `make package` deliver. The target `installable` builds just that.

add_custom_target(installable)

# Whatever a module builds in bin/ or lib/ is installed in the same place under the prefix.
function(install_outputs folder)
    get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
    foreach(target IN LISTS targets)
        get_target_property(program_folder ${target} RUNTIME_OUTPUT_DIRECTORY)
        get_target_property(library_folder ${target} LIBRARY_OUTPUT_DIRECTORY)
        foreach(place IN ITEMS ${program_folder} ${library_folder})
            cmake_path(RELATIVE_PATH place BASE_DIRECTORY ${PROJECT_BINARY_DIR})
            if(NOT place MATCHES "^(bin|lib)(/|$)")
                continue()
            endif()
            if(place STREQUAL "lib")
                set(export EXPORT Cushion)
            else()
                set(export)
            endif()
            if(place STREQUAL "lib/cushion/virtual")
                set_target_properties(${target} PROPERTIES INSTALL_RPATH $ORIGIN)
            endif()
            install(TARGETS ${target} ${export} DESTINATION ${place})
            add_dependencies(installable ${target})
        endforeach()
    endforeach()
    get_directory_property(folders DIRECTORY ${folder} SUBDIRECTORIES)
    foreach(inner IN LISTS folders)
        install_outputs(${inner})
    endforeach()
endfunction()
install_outputs(${PROJECT_SOURCE_DIR})

# The public headers, for CMake and pkg-config.
install(DIRECTORY ../include/cushion DESTINATION include)
add_library(cushion-checkpoint INTERFACE)
install(TARGETS cushion-checkpoint EXPORT Cushion)
foreach(name checkpoint verify)
    set_target_properties(cushion-${name} PROPERTIES EXPORT_NAME ${name} INTERFACE_INCLUDE_DIRECTORIES
        "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>$<INSTALL_INTERFACE:include>")
    configure_file(cushion-${name}.pc.in cushion-${name}.pc @ONLY)
    install(FILES ${CMAKE_CURRENT_BINARY_DIR}/cushion-${name}.pc DESTINATION lib/pkgconfig)
endforeach()
include(CMakePackageConfigHelpers)
write_basic_package_version_file(CushionConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(EXPORT Cushion NAMESPACE Cushion:: FILE CushionConfig.cmake DESTINATION lib/cmake/Cushion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/CushionConfigVersion.cmake DESTINATION lib/cmake/Cushion)

install(FILES completion.bash RENAME cushion DESTINATION share/bash-completion/completions)
install(FILES ../README.md ../CHANGELOG.md ../LICENSE DESTINATION share/doc/cushion)
install(DIRECTORY ../docs DESTINATION share/doc/cushion)
configure_file(generated.cmake.in generated.cmake @ONLY)
install(SCRIPT ${CMAKE_CURRENT_BINARY_DIR}/generated.cmake)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Cushion maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Keeps CUDA programs correct on imperfect GPUs")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION [[
Cushion finds a GPU's faulty streaming multiprocessors and keeps the work of
unmodified programs off them. It also verifies matrix products and rolls
blocks back. A real GPU needs NVIDIA's driver, but no CUDA toolkit.]])
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
# NVIDIA's driver is opened at run time, and often comes from no package. So is OpenBLAS, which
# only the virtual GPU's cuBLAS uses.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS libopenblas0)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_SOURCE_DIR}/debian.cmake)
set(CPACK_STRIP_FILES ON)
# Staged under DESTDIR, so that the install scripts see the real prefix.
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
include(CPack)
