# shellcheck shell=bash
# Draws seeded faults, and scores what `cushion check` says of them.

# draw BELOW: puts the next number in $drawn. Bash's own generator changes with its version.
draw() {
    state=$(((state * 1103515245 + 12345) % 2147483648))
    drawn=$((state / 65536 % $1))
}

# draw_fault SM UNIT: puts a permanent fault in $fault. Half are in one lane; the bit flips or sticks.
draw_fault() {
    local width=32
    [[ $2 != fp16 ]] || width=16
    [[ $2 != fp64 ]] || width=64
    fault=sm=$1,unit=$2
    draw $width
    [[ $2 == branch ]] || fault+=,bit=$drawn
    draw 64
    ((drawn >= 32)) || fault+=,lane=$drawn
    draw 3
    ((drawn == 2)) || fault+=,stuck=$drawn
    draw 10000
    fault+=,seed=$drawn
}

# score FAULTS [OPTION...]: checks with those faults injected and an empty map. For each fault it
# prints found or missed, whether the unit was named, and the fault; and "blamed" for a healthy SM.
score() {
    local faults=$1 state_dir
    shift
    state_dir=$(mktemp -d)
    cushion check --state-dir "$state_dir" --inject "$faults" "$@" 2>/dev/null |
        awk -v faults="$faults" '
            /^  SM [0-9]+: .* in (test )?[a-z0-9_]+(:|;|$)/ { said[$2 + 0] = $0 }
            /Incomplete|^incomplete|Not an SM fault/ { note = note " |" $0 }
            END {
                count = split(faults, list, ";")
                for (i = 1; i <= count; i++) {
                    split(list[i], parts, /[=,]/)
                    sm = parts[2]; injected[sm]
                    unit = parts[4] == "global" ? "store" : parts[4]
                    if (sm in said)
                        print "found", (said[sm] ~ "answers in " unit ":" ? "named" : "unnamed"), list[i], "|" said[sm]
                    else
                        print "missed -", list[i] note
                }
                for (sm in said) if (!(sm in injected)) print "blamed -", faults, "|" said[sm]
            }' || true
    rm -rf "$state_dir"
}

# Reads scores, and lists whatever went wrong.
summarise() {
    awk '{ count[$1]++; count[$2]++ } $1 != "found" { print "  " $0 }
         END { printf "  %d of %d found on the right SM, %d with their unit; %d healthy SMs blamed\n",
               count["found"], count["found"] + count["missed"], count["named"], count["blamed"] }'
}
