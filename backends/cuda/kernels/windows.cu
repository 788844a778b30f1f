/* Sliding windows. The outer axes are (N, C, down, across), with a thread for each position, and
 * the inner ones are the kernel's. Every result is gathered, so no two threads write one place. */

DEVICE Index geometry(const cuda_parameters &p, int which, int axis)
{
    return (Index)immediate(p, which + axis);
}

/* A thread's position is a window. Gives the coordinate in the image that a place in the kernel
 * meets, or -1 for the padding. */
DEVICE Index in_image(const cuda_parameters &p, const Place &own, int axis, Index place)
{
    Index at = own.at[DOWN + axis] * geometry(p, WINDOW_STRIDE, axis) +
               place * geometry(p, WINDOW_DILATION, axis) - geometry(p, WINDOW_PADDING, axis);
    return at >= 0 && at < geometry(p, SUBJECT_SIZE, axis) ? at : -1;
}

/* A thread's position is in the image. Gives the window that has it at a place in the kernel,
 * or -1 if none has. */
DEVICE Index in_windows(const cuda_parameters &p, const Place &own, int axis, Index place)
{
    Index stride = geometry(p, WINDOW_STRIDE, axis);
    Index start = own.at[DOWN + axis] + geometry(p, WINDOW_PADDING, axis) -
                  place * geometry(p, WINDOW_DILATION, axis);
    Index window = stride == 1 ? start : stride == 2 ? start >> 1 : start / stride;
    bool exists =
        start >= 0 && window * stride == start && window < geometry(p, SUBJECT_SIZE, axis);
    return exists ? window : -1;
}

/* One place in the kernel, and what it meets in the subject. */
struct Tap {
    Place place;
    Index number;
    bool meets;
    Element value;
    int32 winner; /* of the window that it meets, if there are WINNERS */
};

template <bool OF_WINDOW>
DEVICE Tap read_tap(const cuda_parameters &p, const Place &line, Index number, Index down, Index j)
{
    Index across = OF_WINDOW ? in_image(p, line, 1, j) : in_windows(p, line, 1, j);
    Tap tap = {advance(p, line, OUTER_RANK + 1, j), number + j, down >= 0 && across >= 0};
    if (tap.meets)
        tap.value = address<Element>(
            p, SUBJECT)[tap.place.at[SUBJECT] + down * geometry(p, SUBJECT_STEP, 0) +
                        across * geometry(p, SUBJECT_STEP, 1)];
    if (tap.meets && OPTIONS & HAS_WINNERS)
        tap.winner = address<int32>(
            p, WINNERS)[line.at[WINNERS] + down * geometry(p, SUBJECT_SIZE, 1) + across];
    return tap;
}

/* Several taps are read before any is used, so that their loads overlap. */
template <bool OF_WINDOW, class Function>
DEVICE void each_tap(const cuda_parameters &p, const Place &own, Function visit)
{
    enum { TOGETHER = 4 };
    Index height = axis_word(p, OUTER_RANK, CUDA_AXIS_SIZE);
    Index width = axis_word(p, OUTER_RANK + 1, CUDA_AXIS_SIZE);
#pragma unroll 1
    for (Index i = 0; i < height; i++) {
        Index down = OF_WINDOW ? in_image(p, own, 0, i) : in_windows(p, own, 0, i);
        Place line = advance(p, own, OUTER_RANK, i);
#pragma unroll 1
        for (Index j = 0; j < width; j += TOGETHER) {
            Tap taps[TOGETHER];
#pragma unroll
            for (int k = 0; k < TOGETHER; k++)
                if (j + k < width)
                    taps[k] = read_tap<OF_WINDOW>(p, line, i * width, down, j + k);
#pragma unroll
            for (int k = 0; k < TOGETHER; k++)
                if (j + k < width)
                    visit(taps[k]);
        }
    }
}

template <class Function> DEVICE void at_own_position(const cuda_parameters &p, Function work)
{
    if (first_position() < (Index)p.outer_count)
        work(locate_outer(p, first_position()));
}

DEVICE void im2col(const cuda_parameters &p)
{
    at_own_position(p, [&](const Place &own) {
        Element fill = cast<Element>(real_immediate(p, WINDOW_FILL));
        each_tap<true>(p, own, [&](const Tap &tap) {
            element<Element>(p, RESULT, tap.place) = tap.meets ? tap.value : fill;
        });
    });
}

DEVICE void max_pool(const cuda_parameters &p)
{
    at_own_position(p, [&](const Place &own) {
        Number top = lowest<Number>();
        each_tap<true>(p, own, [&](const Tap &tap) {
            if (tap.meets)
                top = op_maximum(top, cast<Number>(tap.value));
        });
        element<Element>(p, RESULT, own) = cast<Element>(top);
    });
}

/* The number of each window's first NaN, or else of its first maximum. */
DEVICE void find_winners(const cuda_parameters &p)
{
    at_own_position(p, [&](const Place &own) {
        Number top = 0;
        Index winner = -1;
        each_tap<true>(p, own, [&](const Tap &tap) {
            if (!tap.meets)
                return;
            Number x = cast<Number>(tap.value);
            if (winner < 0 || x > top || (x != x && top == top)) {
                top = x;
                winner = tap.number;
            }
        });
        element<int32>(p, RESULT, own) = (int32)winner;
    });
}

/* With WINNERS, the subject has one element for each window, which goes to that window's winner. */
DEVICE void col2im(const cuda_parameters &p)
{
    enum { RUN_TAPS = 64 };
    at_own_position(p, [&](const Place &own) {
        Number total = 0, run = 0;
        each_tap<false>(p, own, [&](const Tap &tap) {
            if (tap.number % RUN_TAPS == 0) {
                total += run;
                run = 0;
            }
            if (tap.meets && (!(OPTIONS & HAS_WINNERS) || tap.winner == tap.number))
                run += cast<Number>(tap.value);
        });
        element<Element>(p, RESULT, own) = cast<Element>(total + run);
    });
}
