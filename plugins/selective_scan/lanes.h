/* The scan's fast loops, over `real`, for both C and CUDA. Each takes lanes [first, end) of one
 * sequence: columns of the state, or its rows. Lanes are independent and adjacent in memory, so a
 * CPU runs many as a vector, and a GPU gives each a thread. */

#ifndef LANES
#define LANES static __device__ __forceinline__
#define NAMED(name) name
#define INDEPENDENT /* of a loop: no two of its arrays overlap */
#endif

LANES void NAMED(forward)(const scan_job *j, int64_t sequence, int64_t first, int64_t end)
{
    const int64_t rows = j->rows, columns = j->columns, size = rows * columns;
    real *__restrict state = (real *)j->last + sequence * size;
    for (int64_t row = 0; row < size; row += columns)
        for (int64_t p = first; p < end; p++)
            state[row + p] = j->initial ? ((const real *)j->initial)[sequence * size + row + p] : 0;

    for (int64_t t = 0; t < j->length; t++) {
        const int64_t now = sequence * j->length + t;
        const real *__restrict x = (const real *)j->x + now * columns;
        real *__restrict y = (real *)j->y + now * columns;
        real *__restrict saved = (real *)j->saved + (sequence * j->chunks + t / SCAN_CHUNK) * size;
        for (int64_t row = 0; t % SCAN_CHUNK == 0 && row < size; row += columns)
            for (int64_t p = first; p < end; p++)
                saved[row + p] = state[row + p];
        for (int64_t p = first; p < end; p++)
            y[p] = 0;
        for (int64_t n = 0; n < rows; n++) {
            const real decay = ((const real *)j->decay)[now * rows + n];
            const real b = ((const real *)j->b)[now * rows + n];
            const real c = ((const real *)j->c)[now * rows + n];
            for (int64_t p = first; p < end; p++) {
                const real next = decay * state[n * columns + p] + b * x[p];
                state[n * columns + p] = next;
                y[p] += c * next;
            }
        }
    }
}

/* The gradients of x and of the initial state, whose sums run down a column. */
LANES void NAMED(backward_columns)(const scan_job *j, int64_t sequence, int64_t first, int64_t end)
{
    const int64_t rows = j->rows, columns = j->columns, size = rows * columns;
    real *__restrict grad = (real *)j->d_initial + sequence * size;
    for (int64_t row = 0; row < size; row += columns)
        for (int64_t p = first; p < end; p++)
            grad[row + p] = ((const real *)j->d_last)[sequence * size + row + p];

    for (int64_t t = j->length - 1; t >= 0; t--) {
        const int64_t now = sequence * j->length + t;
        const real *__restrict d_y = (const real *)j->d_y + now * columns;
        real *__restrict d_x = (real *)j->d_x + now * columns;
        for (int64_t p = first; p < end; p++)
            d_x[p] = 0;
        for (int64_t n = 0; n < rows; n++) {
            const real decay = ((const real *)j->decay)[now * rows + n];
            const real b = ((const real *)j->b)[now * rows + n];
            const real c = ((const real *)j->c)[now * rows + n];
            for (int64_t p = first; p < end; p++) {
                const real whole = grad[n * columns + p] + c * d_y[p];
                d_x[p] += whole * b;
                grad[n * columns + p] = whole * decay;
            }
        }
    }
}

/* Fills `states`, (count + 1, P, N), with those of a chunk, from the one saved before it. */
LANES void NAMED(replay_rows)(const scan_job *j, int64_t sequence, int64_t chunk, int64_t count,
                              real *states, int64_t first, int64_t end)
{
    const int64_t rows = j->rows, columns = j->columns, size = rows * columns;
    const real *saved = (const real *)j->saved + (sequence * j->chunks + chunk) * size;
    for (int64_t p = 0; p < columns; p++)
        for (int64_t n = first; n < end; n++)
            states[p * rows + n] = saved[n * columns + p];
    for (int64_t i = 0; i < count; i++) {
        const int64_t now = sequence * j->length + chunk * SCAN_CHUNK + i;
        const real *__restrict decay = (const real *)j->decay + now * rows;
        const real *__restrict b = (const real *)j->b + now * rows;
        for (int64_t p = 0; p < columns; p++) {
            const real x = ((const real *)j->x)[now * columns + p];
            const real *__restrict before = states + i * size + p * rows;
            real *__restrict after = states + (i + 1) * size + p * rows;
            for (int64_t n = first; n < end; n++)
                after[n] = decay[n] * before[n] + b[n] * x;
        }
    }
}

/* One step back. `before` is the state before it, which the one after it follows in memory. */
LANES void NAMED(step_rows_back)(const scan_job *j, int64_t now, const real *__restrict before,
                                 real *__restrict grad, int64_t first, int64_t end)
{
    const int64_t rows = j->rows, columns = j->columns;
    const real *__restrict after = before + rows * columns;
    const real *__restrict decay = (const real *)j->decay + now * rows;
    const real *__restrict c = (const real *)j->c + now * rows;
    real *__restrict d_decay = (real *)j->d_decay + now * rows;
    real *__restrict d_b = (real *)j->d_b + now * rows;
    real *__restrict d_c = (real *)j->d_c + now * rows;
    for (int64_t n = first; n < end; n++)
        d_decay[n] = d_b[n] = d_c[n] = 0;
    for (int64_t p = 0; p < columns; p++) {
        const real x = ((const real *)j->x)[now * columns + p];
        const real d_y = ((const real *)j->d_y)[now * columns + p];
        INDEPENDENT
        for (int64_t n = first; n < end; n++) {
            const real whole = grad[p * rows + n] + c[n] * d_y;
            d_decay[n] += whole * before[p * rows + n];
            d_b[n] += whole * x;
            d_c[n] += after[p * rows + n] * d_y;
            grad[p * rows + n] = whole * decay[n];
        }
    }
}

/* The gradients of decay, b and c, whose sums run along a row. Its states are kept transposed. */
LANES void NAMED(backward_rows)(const scan_job *j, int64_t sequence, int64_t first, int64_t end)
{
    const int64_t rows = j->rows, columns = j->columns, size = rows * columns;
    real *grad = (real *)j->scratch + sequence * (SCAN_CHUNK + 2) * size, *states = grad + size;
    for (int64_t p = 0; p < columns; p++)
        for (int64_t n = first; n < end; n++)
            grad[p * rows + n] = ((const real *)j->d_last)[sequence * size + n * columns + p];
    for (int64_t chunk = j->chunks - 1; chunk >= 0; chunk--) {
        const int64_t left = j->length - chunk * SCAN_CHUNK;
        const int64_t count = left < SCAN_CHUNK ? left : (int64_t)SCAN_CHUNK;
        NAMED(replay_rows)(j, sequence, chunk, count, states, first, end);
        for (int64_t i = count - 1; i >= 0; i--)
            NAMED(step_rows_back)
        (j, sequence * j->length + chunk * SCAN_CHUNK + i, states + i * size, grad, first, end);
    }
}
