cushion_test(faultmap SOURCES faultmap.c LIBRARIES faultmap)
