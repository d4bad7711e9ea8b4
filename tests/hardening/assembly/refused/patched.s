# a table records its address
f:  nop
1:  call *(%rdi)             # here
    ret
    .section __mcount_loc, "a"
    .quad 1b
