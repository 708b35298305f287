cushion_test(faultmap_edits SOURCES faultmap.c LIBRARIES faultmap)
