cushion_test(link_model SOURCES model.c LIBRARIES link)
