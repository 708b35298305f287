# Every command in README.md and docs/. Never in a build that could set a real card.
if(CUSHION_SANITIZE OR CUSHION_CARD_CONTROL)
    return()
endif()

cushion_cuda_program(docs_app SOURCES app.cu)
add_custom_target(test_docs)
add_dependencies(test_docs docs_app demo conformance bench_ptx)
add_test(NAME docs COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/run.py ${PROJECT_BINARY_DIR})
add_test(NAME docs_mistakes COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/mistakes.py ${PROJECT_BINARY_DIR})
set_tests_properties(docs docs_mistakes PROPERTIES TIMEOUT 900 RESOURCE_LOCK installation)
