add_library(report STATIC ledger.c ledger_host.c output.c report.c)
target_link_libraries(report PUBLIC base)
