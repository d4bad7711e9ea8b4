# Runs each function in the table `programs`, and prints a checksum of the registers and flags that it leaves.
# It needs no C library. It is not hardened, so it is one function whose findings can be waived.
	.macro each_register action
	.irp register, rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15
	\action %\register
	.endr
	.endm

	.set REGISTERS, 15
	.set VECTORS, 4
	# Carry, parity, zero, sign, direction and overflow.
	.set FLAGS, 0xcc5
	# The offset in a `ucontext_t`.
	.set SAVED_RIP, 168
	# SA_SIGINFO and SA_RESTORER.
	.set ACTION_FLAGS, 0x04000004

	.text
	.globl _start
	.type _start, @function
_start:
	# arch_prctl(ARCH_SET_FS) gives call-depth its thread-local word.
	mov $158, %eax
	mov $0x1002, %edi
	lea thread(%rip), %rsi
	syscall
	# rt_sigaction(SIGSEGV, &action, NULL, 8)
	mov $13, %eax
	mov $11, %edi
	lea action(%rip), %rsi
	xor %edx, %edx
	mov $8, %r10d
	syscall
	lea programs(%rip), %rax
	mov %rax, next(%rip)

.Lprogram:
	mov next(%rip), %rax
	addq $8, next(%rip)
	mov (%rax), %rax
	test %rax, %rax
	jz .Lexit
	mov %rax, current(%rip)
	movq $1, checksum(%rip)
	movq $6, rounds(%rip)

.Lround:
	# The registers start with values that follow from the checksum so far.
	mov checksum(%rip), %rax
	mov $REGISTERS + VECTORS, %ecx
1:	imul multiplier(%rip), %rax
	ror $23, %rax
	inc %rax
	push %rax
	loop 1b
	.irp number, 0, 1, 2, 3
	pop %rax
	movq %rax, %xmm\number
	.endr
	each_register pop
	cmp %rax, %rbx
	call *current(%rip)
	pushfq
	andq $FLAGS, (%rsp)
	each_register push
	.irp number, 0, 1, 2, 3
	movq %xmm\number, %rax
	push %rax
	.endr
	mov checksum(%rip), %rax
	mov $REGISTERS + VECTORS + 1, %ecx
1:	pop %rdx
	xor %rdx, %rax
	imul multiplier(%rip), %rax
	ror $29, %rax
	loop 1b
	mov %rax, checksum(%rip)
	decq rounds(%rip)
	jnz .Lround

	lea line(%rip), %rsi
	lea digits(%rip), %rdi
	mov $16, %ecx
1:	mov %eax, %edx
	and $15, %edx
	mov (%rdi,%rdx), %dl
	mov %dl, -1(%rsi,%rcx)
	shr $4, %rax
	loop 1b
	# write(1, line, 17)
	mov $1, %eax
	mov $1, %edi
	mov $17, %edx
	syscall
	jmp .Lprogram

.Lexit:
	mov $60, %eax
	xor %edi, %edi
	syscall
	ud2

	# Each entry of the section `faults` has two offsets: of an instruction, and of the place to go on at if that faults.
.Lhandler:
	lea __start_faults(%rip), %rsi
1:	lea __stop_faults(%rip), %rax
	cmp %rax, %rsi
	jae 2f
	movslq (%rsi), %rax
	add %rsi, %rax
	add $8, %rsi
	cmp SAVED_RIP(%rdx), %rax
	jne 1b
	movslq -4(%rsi), %rax
	lea -4(%rsi,%rax), %rax
	mov %rax, SAVED_RIP(%rdx)
	ret
.Lrestorer:
	mov $15, %eax
	syscall
2:	ud2
	.size _start, . - _start

	.section .note.GNU-stack, "", @progbits
	.section faults, "a"
	.long 0, 0
	.data
digits:	.ascii "0123456789abcdef"
line:	.ascii "0000000000000000\n"
	.balign 8
multiplier: .quad 0x9e3779b97f4a7c15
action:	.quad .Lhandler, ACTION_FLAGS, .Lrestorer, 0
next:	.quad 0
current: .quad 0
checksum: .quad 0
rounds:	.quad 0
	.zero 64
thread:	.quad thread
programs:
