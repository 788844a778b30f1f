/* The x86-64 encoding of the few instructions that a chain needs. */
#include "assembler.h"

#include <string.h>

enum { LOOP_ALIGNMENT = 64 };

/* The loop's arguments come in rdi, rsi and rdx. rax is the offset of the turn. */
enum { RAX, RCX, RDX, RBX, NO_INDEX, RBP, RSI, RDI, R8, R9, R10, R11, R12, R13, R14, R15 };
enum { LOADED_POINTER = RCX, WORKSPACE = RDX, CONSTANTS = R8 };

/* A pointer that is loaded in each turn delays the stores through it, and the loads after those. So
 * as many as fit are held. All but the first three of these registers are the caller's. */
static const int holders[] = {R9, R10, R11, RBX, RBP, R12, R13, R14, R15};
enum { HOLDERS = sizeof holders / sizeof *holders, FREE_HOLDERS = 3 };

enum { MAP_0F = 1, MAP_0F38, MAP_0F3A, NO_PREFIX = 0, PREFIX_66, PREFIX_F3, NO_BYTE = -1 };

typedef struct encoding {
    uint8_t prefix, map, opcode;
    int last_byte;
} encoding;

static const encoding encodings[CPU_MNEMONIC_END] = {
    [CPU_ADD] = {NO_PREFIX, MAP_0F, 0x58, NO_BYTE},              /* vaddps */
    [CPU_SUBTRACT] = {NO_PREFIX, MAP_0F, 0x5c, NO_BYTE},         /* vsubps */
    [CPU_MULTIPLY] = {NO_PREFIX, MAP_0F, 0x59, NO_BYTE},         /* vmulps */
    [CPU_DIVIDE] = {NO_PREFIX, MAP_0F, 0x5e, NO_BYTE},           /* vdivps */
    [CPU_LESSER_OR_SECOND] = {NO_PREFIX, MAP_0F, 0x5d, NO_BYTE}, /* vminps */
    [CPU_AND] = {NO_PREFIX, MAP_0F, 0x54, NO_BYTE},              /* vandps */
    [CPU_AND_NOT] = {NO_PREFIX, MAP_0F, 0x55, NO_BYTE},          /* vandnps */
    [CPU_OR] = {NO_PREFIX, MAP_0F, 0x56, NO_BYTE},               /* vorps */
    [CPU_XOR] = {NO_PREFIX, MAP_0F, 0x57, NO_BYTE},              /* vxorps */
    [CPU_ADD_BITS] = {PREFIX_66, MAP_0F, 0xfe, NO_BYTE},         /* vpaddd */
    [CPU_SUBTRACT_BITS] = {PREFIX_66, MAP_0F, 0xfa, NO_BYTE},    /* vpsubd */
    [CPU_LESS] = {NO_PREFIX, MAP_0F, 0xc2, 1},                   /* vcmpltps */
    [CPU_LESS_EQUAL] = {NO_PREFIX, MAP_0F, 0xc2, 2},             /* vcmpleps */
    [CPU_EQUAL] = {NO_PREFIX, MAP_0F, 0xc2, 0},                  /* vcmpeqps */
    [CPU_NOT_EQUAL] = {NO_PREFIX, MAP_0F, 0xc2, 4},              /* vcmpneqps */
    [CPU_ADD_PRODUCT] = {PREFIX_66, MAP_0F38, 0xb8, NO_BYTE},    /* vfmadd231ps */
    [CPU_SCALE_THEN_ADD] = {PREFIX_66, MAP_0F38, 0xa8, NO_BYTE}, /* vfmadd213ps */
};

static const encoding load = {NO_PREFIX, MAP_0F, 0x10, NO_BYTE}; /* both are vmovups */
static const encoding store = {NO_PREFIX, MAP_0F, 0x11, NO_BYTE};

#define BYTES(...) (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__})

static void put(cpu_assembler *assembler, const void *bytes, size_t count)
{
    if (assembler->code)
        memcpy(assembler->code + assembler->length, bytes, count);
    assembler->length += count;
}

static void put_with_number(cpu_assembler *assembler, const uint8_t *bytes, size_t count,
                            int32_t number)
{
    put(assembler, bytes, count);
    put(assembler, &number, sizeof number);
}

/* For an instruction that ends with the distance from its own end to `target`. */
static void put_with_target(cpu_assembler *assembler, const uint8_t *bytes, size_t count,
                            size_t target)
{
    const size_t end = assembler->length + count + sizeof(int32_t);
    put_with_number(assembler, bytes, count, -(int32_t)(end - target));
}

/* ---- Loops ---- */

cpu_assembler cpu_start_assembling(uint8_t *code, int vector_bytes)
{
    const size_t constants = CPU_MOST_CONSTANTS * (size_t)vector_bytes; /* which come first */
    return (cpu_assembler){code, vector_bytes, .length = constants};
}

static void load_pointer(cpu_assembler *assembler, int to, int number)
{
    put_with_number(assembler,
                    BYTES((uint8_t)(0x48 | to / 8 << 2), 0x8b, (uint8_t)(0x80 | to % 8 << 3 | RDI)),
                    number * (int)sizeof(void *));
}

static void push_or_pop(cpu_assembler *assembler, int holder, bool pops)
{
    put(assembler, BYTES((uint8_t)(0x40 | holder / 8), (uint8_t)(0x50 | pops << 3 | holder % 8)));
}

cpu_native_loop cpu_begin_loop(cpu_assembler *assembler, uint32_t used)
{
    assembler->length += -assembler->length % LOOP_ALIGNMENT;
    const uint8_t *entry = assembler->code ? assembler->code + assembler->length : NULL;
    put(assembler, BYTES(0xf3, 0x0f, 0x1e, 0xfa));          /* endbr64 */
    put_with_target(assembler, BYTES(0x4c, 0x8d, 0x05), 0); /* lea r8, the constants */
    put(assembler, BYTES(0x31, 0xc0));                      /* xor eax, eax */
    assembler->held = 0;
    for (int i = 0; used && i < HOLDERS; i++, used &= used - 1) {
        if (i >= FREE_HOLDERS)
            push_or_pop(assembler, holders[i], false);
        load_pointer(assembler, holders[i], __builtin_ctz(used));
        assembler->held |= used & -used;
    }
    assembler->loop_start = assembler->length;
    cpu_native_loop loop;
    memcpy((void *)&loop, (const void *)&entry, sizeof loop);
    return loop;
}

void cpu_end_loop(cpu_assembler *assembler)
{
    const int turn = CPU_TURN_VECTORS * assembler->vector_bytes;
    put_with_number(assembler, BYTES(0x48, 0x05), turn);                  /* add rax, turn */
    put(assembler, BYTES(0x48, 0x39, 0xf0));                              /* cmp rax, rsi */
    put_with_target(assembler, BYTES(0x0f, 0x8c), assembler->loop_start); /* jl */
    for (int i = __builtin_popcount(assembler->held) - 1; i >= FREE_HOLDERS; i--)
        push_or_pop(assembler, holders[i], true);
    put(assembler, BYTES(0xc5, 0xf8, 0x77, 0xc3)); /* vzeroupper; ret */
}

/* ---- Places ---- */

cpu_place cpu_register_group(int number)
{
    return (cpu_place){.base = number * CPU_TURN_VECTORS, .step = 1};
}

cpu_place cpu_constant(cpu_assembler *assembler, uint32_t bits)
{
    int number = 0;
    while (number < assembler->constant_count && assembler->constants[number] != bits)
        number++;
    assembler->constant_count += number == assembler->constant_count;
    assembler->constants[number] = bits;
    const int offset = number * assembler->vector_bytes;
    for (int at = 0; assembler->code && at < assembler->vector_bytes; at += (int)sizeof bits)
        memcpy(assembler->code + offset + at, &bits, sizeof bits);
    return (cpu_place){true, false, CONSTANTS, offset, 0};
}

cpu_place cpu_in_workspace(const cpu_assembler *assembler, int offset, bool moves)
{
    return (cpu_place){true, moves, WORKSPACE, offset, assembler->vector_bytes};
}

cpu_place cpu_behind_pointer(cpu_assembler *assembler, int number, bool moves)
{
    const uint32_t bit = 1U << number;
    int base = LOADED_POINTER;
    if (assembler->held & bit)
        base = holders[__builtin_popcount(assembler->held & (bit - 1))];
    else
        load_pointer(assembler, base, number);
    return (cpu_place){true, moves, base, 0, assembler->vector_bytes};
}

/* ---- Instructions ---- */

static const cpu_place unused = {0};
static const cpu_place k1 = {.base = 1}; /* where AVX-512 has a bit for each lane */

static bool is_wide(const cpu_assembler *assembler)
{
    return assembler->vector_bytes == 64;
}

/* For vector i, with the prefix EVEX or three-byte VEX. The places go in the fields reg, vvvv and
 * r/m. */
static void encode(cpu_assembler *assembler, encoding e, const cpu_place places[3], int i)
{
    const cpu_place last = places[2];
    const int reg = places[0].base + i * places[0].step, vvvv = places[1].base + i * places[1].step;
    const int rm = last.in_memory ? last.base : last.base + i * last.step;
    const uint8_t first = (uint8_t)((reg < 8) << 7 | 1 << 6 | (rm < 8) << 5 | e.map);
    const uint8_t second = (uint8_t)((15 - vvvv) << 3 | 1 << 2 | e.prefix);
    if (is_wide(assembler))
        put(assembler, BYTES(0x62, first | 1 << 4, second, 0x48, e.opcode));
    else
        put(assembler, BYTES(0xc4, first, second, e.opcode));
    if (last.in_memory)
        put_with_number(assembler,
                        BYTES((uint8_t)(0x84 | reg % 8 << 3),
                              (uint8_t)((last.moves ? RAX : NO_INDEX) << 3 | rm % 8)),
                        last.offset + i * last.step);
    else
        put(assembler, BYTES((uint8_t)(0xc0 | reg % 8 << 3 | rm % 8)));
    if (e.last_byte != NO_BYTE)
        put(assembler, BYTES((uint8_t)e.last_byte));
}

static void encode_each(cpu_assembler *assembler, encoding e, cpu_place reg, cpu_place vvvv,
                        cpu_place rm)
{
    for (int i = 0; i < CPU_TURN_VECTORS; i++)
        encode(assembler, e, (const cpu_place[]){reg, vvvv, rm}, i);
}

void cpu_emit(cpu_assembler *assembler, cpu_mnemonic mnemonic, cpu_place to, cpu_place a,
              cpu_place b)
{
    const encoding vpmovm2d = {PREFIX_F3, MAP_0F38, 0x38, NO_BYTE};
    const bool gives_bits = is_wide(assembler) && mnemonic >= CPU_LESS && mnemonic <= CPU_NOT_EQUAL;
    for (int i = 0; i < CPU_TURN_VECTORS; i++) {
        encode(assembler, encodings[mnemonic], (const cpu_place[]){gives_bits ? k1 : to, a, b}, i);
        if (gives_bits)
            encode(assembler, vpmovm2d, (const cpu_place[]){to, unused, k1}, i);
    }
}

void cpu_emit_copy(cpu_assembler *assembler, cpu_place to, cpu_place from)
{
    if (to.in_memory)
        encode_each(assembler, store, from, unused, to);
    else
        encode_each(assembler, load, to, unused, from);
}

void cpu_emit_stream(cpu_assembler *assembler, cpu_place to, cpu_place from)
{
    const encoding vmovntps = {NO_PREFIX, MAP_0F, 0x2b, NO_BYTE};
    encode_each(assembler, vmovntps, from, unused, to);
}

cpu_place cpu_load_once(cpu_assembler *assembler, cpu_place place)
{
    const cpu_place last = {.base = 15};
    encode(assembler, load, (const cpu_place[]){last, unused, place}, 0);
    return last;
}

void cpu_emit_square_root(cpu_assembler *assembler, cpu_place to, cpu_place from)
{
    encode_each(assembler, (encoding){NO_PREFIX, MAP_0F, 0x51, NO_BYTE}, to, unused, from);
}

void cpu_emit_choice(cpu_assembler *assembler, cpu_place to, cpu_place otherwise, cpu_place chosen)
{
    for (int i = 0; i < CPU_TURN_VECTORS; i++) {
        const encoding vblendvps = {PREFIX_66, MAP_0F3A, 0x4a, (to.base + i) << 4};
        const encoding vpternlogd = {PREFIX_66, MAP_0F3A, 0x25, 0xac}; /* first ? third : second */
        encode(assembler, is_wide(assembler) ? vpternlogd : vblendvps,
               (const cpu_place[]){to, otherwise, chosen}, i);
    }
}

void cpu_emit_shift(cpu_assembler *assembler, cpu_place to, cpu_place from, int count)
{
    const cpu_place direction = {.base = count < 0 ? 2 : 6}; /* vpsrld or vpslld */
    encode_each(assembler, (encoding){PREFIX_66, MAP_0F, 0x72, count < 0 ? -count : count},
                direction, to, from);
}

/* ---- Jumps ---- */

cpu_jump cpu_jump_unless_all(cpu_assembler *assembler, cpu_place masks)
{
    const cpu_place all = {.base = masks.base}, lanes = {.base = RCX};
    const encoding vmovmskps = {NO_PREFIX, MAP_0F, 0x50, NO_BYTE};
    const encoding vpmovd2m = {PREFIX_F3, MAP_0F38, 0x39, NO_BYTE};
    for (int i = 1; i < CPU_TURN_VECTORS; i++)
        encode(assembler, encodings[CPU_AND], (const cpu_place[]){all, all, masks}, i);
    if (is_wide(assembler)) {
        encode(assembler, vpmovd2m, (const cpu_place[]){k1, unused, all}, 0);
        put(assembler, BYTES(0xc5, 0xf8, 0x98, 0xc9));    /* kortestw k1, k1 */
        put_with_number(assembler, BYTES(0x0f, 0x83), 0); /* jnc */
    } else {
        encode(assembler, vmovmskps, (const cpu_place[]){lanes, unused, all}, 0);
        put_with_number(assembler, BYTES(0x81, 0xf9), 0xff); /* cmp ecx, all eight */
        put_with_number(assembler, BYTES(0x0f, 0x85), 0);    /* jne */
    }
    return assembler->length;
}

cpu_jump cpu_jump_always(cpu_assembler *assembler)
{
    put_with_number(assembler, BYTES(0xe9), 0);
    return assembler->length;
}

void cpu_land(cpu_assembler *assembler, cpu_jump jump)
{
    const int32_t distance = (int32_t)(assembler->length - jump);
    if (assembler->code)
        memcpy(assembler->code + jump - sizeof distance, &distance, sizeof distance);
}
