/* A table that records the address of an instruction must still point at that instruction. */
.include "fixture.inc"
function check
    lea __start_patches(%rip), %rdx
1:  mov (%rdx), %rax
    .pushsection patches, "aw"
    .quad 1b
    .popsection
    movzwl (%rax), %eax
    expect 1, $0x8b48, %rax
    passed
