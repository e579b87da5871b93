// The GNU property note of the switch files. The linker keeps a protection only if every object
// claims it, so the file of the other architecture, which has no code, needs the note too.
//
// It claims landing pads for indirect branches (IBT, BTI) whatever the flags, which a build may
// give to the C++ compiler alone. A pad is a no-op wherever that protection is off.
//
// It must never claim a shadow stack (SHSTK, GCS), which a return to another stack would trip. Nor
// does it claim PAC, since a saved frame's return address is not signed; other code signs its own
// without that mark.

#ifndef WEFT_RUNTIME_GOROUTINE_PROPERTY_NOTE_H_
#define WEFT_RUNTIME_GOROUTINE_PROPERTY_NOTE_H_

#ifdef __ASSEMBLER__
// clang-format off
  .section .note.gnu.property, "a", %note
  .p2align 3
  .long 4           // The size of the name.
  .long 16          // The size of the property.
  .long 5           // NT_GNU_PROPERTY_TYPE_0
  .asciz "GNU"
#ifdef __x86_64__
  .long 0xc0000002  // GNU_PROPERTY_X86_FEATURE_1_AND
#else
  .long 0xc0000000  // GNU_PROPERTY_AARCH64_FEATURE_1_AND
#endif
  .long 4           // The size of the mask.
  .long 1           // IBT or BTI.
  .p2align 3
// clang-format on
#endif

#endif  // WEFT_RUNTIME_GOROUTINE_PROPERTY_NOTE_H_
