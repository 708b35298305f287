cushion_test(test_demo SOURCES test_demo.c LIBRARIES passes DEPENDS demo)
cushion_embed_kernels(test_demo filter_image ../../examples/demo/image_filter.cu)
