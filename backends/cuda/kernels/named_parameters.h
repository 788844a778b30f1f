/* What the operands, immediates and options of each named kernel mean. Host C and kernel source
 * both read this file. */
#ifndef TENON_CUDA_NAMED_PARAMETERS_H
#define TENON_CUDA_NAMED_PARAMETERS_H

enum {
    NAMED_OPERANDS = 8,
    NAMED_IMMEDIATES = 12,
    ROW_MOST_VALUES = 4, /* that one fold carries */
    SORT_TILE = 1024,    /* keys that a block orders in shared memory */
};

/* Operands. SUBJECT is the one whose layout decides the order of the axes. DOWN and ACROSS have no
 * memory: their offsets are coordinates. */
enum { SUBJECT, RESULT, GRADIENT, OWN_OPERANDS };
enum { DOWN = OWN_OPERANDS, ACROSS, MASK, WINNERS = MASK };
enum { LABELS = ACROSS + 1, LABEL_COUNT };
enum { WEIGHT = OWN_OPERANDS, MEAN, SPREAD, WEIGHT_GRADIENT, BIAS_GRADIENT, BIAS = GRADIENT };
enum { KEYS = OWN_OPERANDS, ORIGINS, NEXT_KEYS, NEXT_ORIGINS };

/* Immediates of a kernel on rows. */
enum {
    ROW_MEMBER_BITS, /* log2 of a block's threads that share a row */
    ROW_SPLITS,      /* blocks that share a row */
    ROW_SPAN,        /* positions that each of those takes */
    ROW_PHASE,       /* the fold that this launch does, if rows are split */
    ROW_PARTIALS,    /* (folds, ROW_MOST_VALUES, splits, rows) */
    ROW_OWN
};
enum { SCORE_SCALE = ROW_OWN, CAUSAL_OFFSET };
enum { IGNORED_LABEL = ROW_OWN, TAKES_MEAN };
enum { EPSILON = ROW_OWN };
enum { INITIAL_OFFSET = ROW_OWN }; /* from a row's first sum back to its 0, or 0 if it has none */

/* Immediates of a kernel on windows. All but the last are pairs: down, then across. The size and
 * the step are those of the subject's last two axes. */
enum {
    WINDOW_STRIDE = 0,
    WINDOW_PADDING = 2,
    WINDOW_DILATION = 4,
    SUBJECT_SIZE = 6,
    SUBJECT_STEP = 8,
    WINDOW_FILL = 10
};

/* Immediates of a sort. The run is a power of two: the length that is sorted, or being sorted. */
enum { SORT_RUN_BITS, SORT_DESCENDING };

/* Options, which are compiled in. */
enum { LOGARITHM = 1 };
enum { MASKED = 1 };
enum { HAS_WINNERS = 1 };
enum { CENTRES = 1, PER_CHANNEL = 2 };

#endif
