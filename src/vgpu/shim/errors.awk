# Turns the enumerators of a toolkit header that match `pattern` into ERROR(name, "words") rows.
$1 ~ pattern && $2 == "=" {
    words = $1
    sub(/^(CUDA_ERROR_|CUDA_|cudaError|cuda)/, "", words)
    if (words ~ /[a-z]/)
        gsub(/[A-Z][a-z]/, " &", words)
    gsub(/_/, " ", words)
    sub(/^ /, "", words)
    print "ERROR(" $1 ", \"" (words ~ /^S[uU]/ ? "no error" : tolower(words)) "\")"
}
