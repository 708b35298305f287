add_library(report STATIC gemm_report.c ledger.c ledger_host.c output.c report.c rollback_report.c)
target_link_libraries(report PUBLIC base)
