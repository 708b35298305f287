# Needs a real GPU, Nsight Compute, and a python3 with pytest, PyTorch, Triton, CuPy, JAX and Transformers.
add_test(NAME frameworks COMMAND python3 -m pytest -v -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(frameworks PROPERTIES LABELS gpu TIMEOUT 1800
                     ENVIRONMENT_MODIFICATION PATH=path_list_prepend:${CUSHION_BIN_DIR})
