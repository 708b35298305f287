# Turns `nm -D` of one of NVIDIA's libraries into ENTRY(symbol) rows, one for each function.
$2 == "T" {
    sub(/@.*/, "", $3)
    print "ENTRY(" $3 ")"
}
