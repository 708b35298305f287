# Turns the enumerators of a toolkit header that match `pattern` into ERROR(name, "words") rows.
$1 ~ pattern && $2 == "=" {
    words = $1
    sub(/^(CUDA_ERROR_|CUDA_|cudaError|cuda|CUBLAS_STATUS_)/, "", words)
    if (words ~ /[a-z]/)
        gsub(/[A-Z][a-z]/, " &", words)
    gsub(/_/, " ", words)
    sub(/^ /, "", words)
    words = tolower(words)
    print "ERROR(" $1 ", \"" (words == "success" ? "no error" : words) "\")"
}
