if(NOT CUSHION_SANITIZE) # nobody installs that build
    cushion_test(test_install SOURCES test_install.c DEPENDS installable image_filter multiply)
    set_tests_properties(test_install PROPERTIES RESOURCE_LOCK installation)
    target_compile_definitions(test_install PRIVATE VERSION="${PROJECT_VERSION}"
                               NVCC="${CMAKE_CUDA_COMPILER}")
endif()
