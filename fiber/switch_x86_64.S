// The context switch for x86-64. context.h has the prototypes and the layout of a saved frame.
//
// This file has no GNU property note on purpose: the linker then leaves hardware shadow stacks
// off, which a return to another stack would trip.

#ifdef __x86_64__

.macro save register
  pushq \register
  .cfi_adjust_cfa_offset 8
  .cfi_rel_offset \register, 0
.endm

.macro load register
  popq \register
  .cfi_adjust_cfa_offset -8
  .cfi_restore \register
.endm

  .text
  .globl weft_switch_stack
  .hidden weft_switch_stack
  .type weft_switch_stack, @function
  .p2align 6
weft_switch_stack:  // rdi: where to save, rsi: what to load, rdx: the value to pass
  .cfi_startproc
  save %rbp
  save %rbx
  save %r12
  save %r13
  save %r14
  save %r15
  movq %rsp, (%rdi)
  movq %rsi, %rsp
  load %r15
  load %r14
  load %r13
  load %r12
  load %rbx
  load %rbp
  movq %rdx, %rax
  ret
  .cfi_endproc
  .size weft_switch_stack, . - weft_switch_stack

// A new context starts here, with its entry function in rbx.
  .globl weft_stack_start
  .hidden weft_stack_start
  .type weft_stack_start, @function
  .cfi_startproc
  .cfi_undefined %rip  // Backtraces end here.
  nop                  // An unwinder looks one byte before a return address.
weft_stack_start:
  movq %rax, %rdi
  callq *%rbx
  ud2
  .cfi_endproc
  .size weft_stack_start, . - weft_stack_start

#endif

  .section .note.GNU-stack, "", %progbits
