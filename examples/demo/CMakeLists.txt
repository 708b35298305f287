# Its PTX is for the oldest GPU that CUDA 13 supports, so that it runs on any.
cushion_cuda_program(image_filter SOURCES image_filter.cu landscape.c FLAGS -arch=sm_75 LIBRARIES m)
target_compile_options(image_filter PRIVATE $<$<COMPILE_LANGUAGE:C>:-fno-sanitize=all>)
cushion_cuda_program(multiply SOURCES multiply.cu FLAGS -arch=sm_75 LIBRARIES CUDA::cublas)

find_library(STB_ARCHIVE libstb.a REQUIRED)
find_file(DEMO_FONT DejaVuSans.ttf PATHS /usr/share/fonts
          PATH_SUFFIXES truetype/dejavu dejavu-sans-fonts dejavu TTF REQUIRED)
add_executable(side_by_side side_by_side.c)
target_compile_definitions(side_by_side PRIVATE FONT="${DEMO_FONT}")
target_link_libraries(side_by_side PRIVATE ${STB_ARCHIVE} m)
set_target_properties(side_by_side PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/programs)

configure_file(demo.sh ${PROJECT_BINARY_DIR}/demo/run COPYONLY)
add_custom_target(demo)
add_dependencies(demo installable image_filter multiply checkpoints side_by_side)
