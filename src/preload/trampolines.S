/* dlsym and dlopen look at their return address, to resolve RTLD_NEXT and the caller's search path. So
 * ours must jump to the real ones and never call them, which C cannot promise. Each asks
 * ROUTE(first argument, second argument, return address) where to jump. */
.macro TRAMPOLINE name, route
    .globl \name
    .type \name, %function
    .hidden \route
\name:
    .cfi_startproc
#if defined(__x86_64__)
    endbr64
    mov (%rsp), %rdx
    sub $24, %rsp
    .cfi_adjust_cfa_offset 24
    mov %rdi, (%rsp)
    mov %rsi, 8(%rsp)
    call \route
    mov (%rsp), %rdi
    mov 8(%rsp), %rsi
    add $24, %rsp
    .cfi_adjust_cfa_offset -24
    jmp *%rax
#elif defined(__aarch64__)
    mov x2, x30
    stp x0, x1, [sp, #-32]!
    .cfi_adjust_cfa_offset 32
    str x30, [sp, #16]
    .cfi_rel_offset x30, 16
    bl \route
    mov x16, x0
    ldr x30, [sp, #16]
    .cfi_restore x30
    ldp x0, x1, [sp], #32
    .cfi_adjust_cfa_offset -32
    br x16
#else
#error "the trampolines have not been written for this processor"
#endif
    .cfi_endproc
    .size \name, . - \name
.endm

    .text
TRAMPOLINE dlsym, lookup_route
TRAMPOLINE dlopen, dlopen_route
    .section .note.GNU-stack, "", %progbits
