# Counts cmocka's cases in CTest's logs. A program that fails or is skipped outside its cases, or
# that has none, counts as one.

/^[0-9]+\/[0-9]+ Test: / { cases = 0; failures = 0; running = 0; skipped_whole = 0 }

/\[ RUN      \]/ { running = 1; cases++ }
running && /\[       OK \]/ { running = 0; passed++ }
running && /\[  SKIPPED \]/ { running = 0; skipped++ }
running && /\[  (FAILED|ERROR )  \] [A-Za-z]/ && !/---/ { running = 0; failures++; failed++ }

/^Test Pass Reason:/ || /^Test Fail Reason:/ { next }
/^Test Passed\.$/ && cases == 0 { passed++ }
/^Test Failed\.$/ && (running || failures == 0) { failed++ }

END {
    printf "%d passed, %d failed, %d skipped\n", passed, failed, skipped
    exit failed > 0
}
