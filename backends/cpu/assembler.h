/* Writes a loop of AVX2 or AVX-512 instructions. Each call here stands for one instruction on every
 * vector of a turn, so the vectors' steps interleave. */
#ifndef TENON_CPU_ASSEMBLER_H
#define TENON_CPU_ASSEMBLER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    CPU_TURN_VECTORS = 4,
    CPU_MOST_TURN_BYTES = 64 * CPU_TURN_VECTORS,
    CPU_MOST_CONSTANTS = 32, /* different ones; exp and tanh have 27 */
};

/* `bytes` is a multiple of a turn's, and not 0. */
typedef void (*cpu_native_loop)(void *const *pointers, int64_t bytes, char *workspace);

/* With no `code`, it only counts the bytes. */
typedef struct cpu_assembler {
    uint8_t *code;
    int vector_bytes; /* 32 or 64 */
    size_t length, loop_start;
    uint32_t constants[CPU_MOST_CONSTANTS];
    int constant_count;
    uint32_t held; /* the set of the loop's pointers that stay in registers */
} cpu_assembler;

/* Where the vectors of a turn are. */
typedef struct cpu_place {
    bool in_memory, moves;
    int base;   /* the first vector register, or the register that holds an address */
    int offset; /* from that address */
    int step;   /* from one vector to the next: in registers, or in bytes */
} cpu_place;

/* The comments give `to`. */
typedef enum cpu_mnemonic {
    CPU_ADD,
    CPU_SUBTRACT,
    CPU_MULTIPLY,
    CPU_DIVIDE,
    CPU_LESSER_OR_SECOND, /* a < b ? a : b */
    CPU_AND,
    CPU_AND_NOT, /* ~a & b */
    CPU_OR,
    CPU_XOR,
    CPU_ADD_BITS,
    CPU_SUBTRACT_BITS,
    CPU_LESS, /* these four give masks */
    CPU_LESS_EQUAL,
    CPU_EQUAL,
    CPU_NOT_EQUAL,
    CPU_ADD_PRODUCT,    /* to + a * b, rounded once */
    CPU_SCALE_THEN_ADD, /* to * a + b, rounded once */
    CPU_MNEMONIC_END
} cpu_mnemonic;

cpu_assembler cpu_start_assembling(uint8_t *code, int vector_bytes);
/* `used` is the set of the pointers that it follows. */
cpu_native_loop cpu_begin_loop(cpu_assembler *assembler, uint32_t used);
void cpu_end_loop(cpu_assembler *assembler);

cpu_place cpu_register_group(int number); /* from 0 to 3 */
cpu_place cpu_constant(cpu_assembler *assembler, uint32_t bits);

/* Loads the first vector into a register of the last group, which then stands for them all. */
cpu_place cpu_load_once(cpu_assembler *assembler, cpu_place place);

/* The vectors of this turn or, unless the place `moves`, those of the first. One behind a pointer
 * is good until the next such. */
cpu_place cpu_in_workspace(const cpu_assembler *assembler, int offset, bool moves);
cpu_place cpu_behind_pointer(cpu_assembler *assembler, int number, bool moves);

/* Only the last place may be in memory, and the first of a copy if its last is not. */
void cpu_emit(cpu_assembler *assembler, cpu_mnemonic mnemonic, cpu_place to, cpu_place a,
              cpu_place b);
void cpu_emit_copy(cpu_assembler *assembler, cpu_place to, cpu_place from);
/* A copy of registers to whole cache lines, past the caches. */
void cpu_emit_stream(cpu_assembler *assembler, cpu_place to, cpu_place from);
void cpu_emit_square_root(cpu_assembler *assembler, cpu_place to, cpu_place from);
/* Each mask in `to` becomes its choice. */
void cpu_emit_choice(cpu_assembler *assembler, cpu_place to, cpu_place otherwise, cpu_place chosen);
/* Of registers, to the left; or for a negative count to the right, with zeros. */
void cpu_emit_shift(cpu_assembler *assembler, cpu_place to, cpu_place from, int count);

/* A jump forward, to where it is landed. The test overwrites the masks. */
typedef size_t cpu_jump;
cpu_jump cpu_jump_unless_all(cpu_assembler *assembler, cpu_place masks);
cpu_jump cpu_jump_always(cpu_assembler *assembler);
void cpu_land(cpu_assembler *assembler, cpu_jump jump);

#endif
