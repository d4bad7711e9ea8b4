.section .note.GNU-stack, "", @progbits
.text

.macro function name
    .type \name, @function
\name:
.endm

# Leaves check() with `step` unless the two operands are equal.
.macro expect step, wanted, found
    cmpq \wanted, \found
    je .Lright\@
    mov $\step, %eax
    ret
.Lright\@:
.endm

.macro passed
    xor %eax, %eax
    ret
.endm

.globl check
