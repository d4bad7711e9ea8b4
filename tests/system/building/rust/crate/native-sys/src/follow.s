	.text
	.globl follow
	.type follow, @function
follow:
	mov (%rdi), %rax
	mov (%rax), %rax
	ret
	.size follow, . - follow
	.section .note.GNU-stack, "", @progbits
