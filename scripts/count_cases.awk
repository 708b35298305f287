# Counts cmocka's cases in CTest's JUnit files. A program that fails or is skipped outside its
# cases, or that has none, counts as one.

/<testcase / { outcome = /status="run"/ ? "passed" : "failed"; cases = failures = running = 0 }
/<skipped message="SKIP_/ { outcome = "skipped" }

/\[ RUN      \]/ { running = 1; cases++ }
running && /\[       OK \]/ { running = 0; count["passed"]++ }
running && /\[  SKIPPED \]/ { running = 0; count["skipped"]++ }
running && /\[  (FAILED|ERROR )  \] [^-]/ { running = 0; count["failed"]++; failures++ }

/<\/testcase>/ && (running || cases == 0 || (outcome == "failed" && failures == 0)) {
    count[outcome]++
}

END {
    printf "%d passed, %d failed, %d skipped\n", count["passed"], count["failed"], count["skipped"]
    exit (count["failed"] > 0)
}
