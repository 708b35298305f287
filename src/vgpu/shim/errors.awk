# Turns the enumerators of a toolkit header that match `pattern` into ERROR(name, "words") rows.
# Programs and people search for a few of NVIDIA's own descriptions, so those are kept.
BEGIN {
    known["success"] = "no error"
    known["invalid value"] = "invalid argument"
    known["memory allocation"] = "out of memory"
    known["illegal address"] = "an illegal memory access was encountered"
    known["assert"] = "device-side assert triggered"
}

$1 ~ pattern && $2 == "=" {
    words = $1
    sub(/^(CUDA_ERROR_|CUDA_|cudaError|cuda|CUBLAS_STATUS_)/, "", words)
    if (words ~ /[a-z]/)
        gsub(/[A-Z][a-z]/, " &", words)
    gsub(/_/, " ", words)
    sub(/^ /, "", words)
    words = tolower(words)
    print "ERROR(" $1 ", \"" (words in known ? known[words] : words) "\")"
}
