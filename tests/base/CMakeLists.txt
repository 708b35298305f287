cushion_test(base_files SOURCES files.c)
cushion_test(base_options SOURCES options.c)
cushion_test(base_smset SOURCES smset.c)
cushion_test(base_layers SOURCES layers.c)
