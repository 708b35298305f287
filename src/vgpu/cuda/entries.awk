# Turns the toolkit's cuda*Typedefs.h into the table of libcuda's entry points.
#
#   ENTRY(symbol, call, since)               one version of a call
#   PER_THREAD(symbol, call, since, plain)   the per-thread variant of the symbol `plain`
#   PARAMETERS_symbol, ARGUMENTS_symbol      macros with which to define and to call an ENTRY
#
# NVIDIA exports the Nth version of a call as call_vN, and the first under the bare name.

/typedef CUresult.*PFN_cu/ {
    text = $0
    while (text !~ /;/ && (getline line) > 0)
        text = text line
    match(text, /PFN_[A-Za-z0-9_]+/)
    split(substr(text, RSTART + 4, RLENGTH - 4), parts, "_")
    rows++
    call[rows] = parts[1]
    since[rows] = substr(parts[2], 2) + 0
    suffix[rows] = parts[3]
    parameters[rows] = substr(text, RSTART + RLENGTH + 1)
    sub(/;.*/, "", parameters[rows])
    if (suffix[rows] == "")
        versions[parts[1]] = versions[parts[1]] " " since[rows]
}

function plain_symbol(row,    list, i, nth)
{
    for (i = split(versions[call[row]], list, " "); i > 0; i--)
        nth += list[i] + 0 <= since[row]
    return nth > 1 ? call[row] "_v" nth : call[row]
}

function parameter_names(row,    list, count, i, names)
{
    count = split(parameters[row], list, ",")
    for (i = 1; i <= count; i++) {
        sub(/[ )]+$/, "", list[i])
        match(list[i], /[A-Za-z0-9_]+$/)
        names = names (i > 1 ? ", " : "") substr(list[i], RSTART)
    }
    return names == "void" ? "()" : "(" names ")"
}

END {
    for (row = 1; row <= rows; row++) {
        if (suffix[row] != "")
            continue
        print "#define PARAMETERS_" plain_symbol(row) " " parameters[row]
        print "#define ARGUMENTS_" plain_symbol(row) " " parameter_names(row)
        print "ENTRY(" plain_symbol(row) ", " call[row] ", " since[row] ")"
    }
    for (row = 1; row <= rows; row++) {
        plain = plain_symbol(row)
        if (suffix[row] != "")
            print "PER_THREAD(" plain "_" suffix[row] ", " call[row] ", " since[row] ", " plain ")"
    }
}
