/* The three norms, and their gradients. A row is what has one mean and one variance. */

struct Statistics {
    Number mean, variance, inverse; /* the last is of the standard deviation */

    __device__ Numbers normalize(const Numbers &x) const
    {
        return (x - mean) * inverse;
    }
};

template <class Function>
DEVICE Statistics measure(const cuda_parameters &p, Row &row, const Function &x)
{
    Number count = (Number)p.inner_count, mean = 0;
    if (OPTIONS & CENTRES)
        mean = sum_of(p, row, x) / count;
    Number squares = sum_of(p, row, [&](const Step &at) {
        Numbers centred = x(at) - mean;
        return centred * centred;
    });
    Number variance = squares / count;
    return {mean, variance, 1 / op_sqrt(variance + real_immediate(p, EPSILON))};
}

DEVICE Numbers weighted(const cuda_parameters &p, const Place &at, const Numbers &x)
{
    return is_given(p, WEIGHT) ? x * read_lanes<WEIGHT>(p, at) : x;
}

/* SPREAD is the variance. */
DEVICE void normalize(const cuda_parameters &p)
{
    Row row = own_row(p);
    auto x = hold_operand<SUBJECT>(p, row);
    Statistics statistics = measure(p, row, x);
    if (OPTIONS & PER_CHANNEL && leads(row)) {
        element<Number>(p, MEAN, row.place) = statistics.mean;
        element<Number>(p, SPREAD, row.place) = statistics.variance;
    }
    write_row(p, row, [&](const Step &at) {
        Numbers y = weighted(p, at, statistics.normalize(x(at)));
        return is_given(p, BIAS) ? y + read_lanes<BIAS>(p, at) : y;
    });
}

DEVICE void write_weight_gradients(const cuda_parameters &p, const Row &row, Number weight,
                                   Number bias)
{
    element<Element>(p, WEIGHT_GRADIENT, row.place) = cast<Element>(weight);
    if (OPTIONS & CENTRES) /* a lone term is copied, which keeps the sign of a zero */
        element<Element>(p, BIAS_GRADIENT, row.place) =
            p.inner_count == 1 ? element<Element>(p, GRADIENT, row.place) : cast<Element>(bias);
}

/* A channel's weight has its gradient from the same row. Any other needs `weight_gradients`, for
 * which MEAN and SPREAD get the mean and the inverse deviation. */
DEVICE void normalize_backward(const cuda_parameters &p)
{
    constexpr int COUNT = OPTIONS & PER_CHANNEL ? 4 : OPTIONS & CENTRES ? 2 : 1;
    Row row = own_row(p);
    auto x = hold_operand<SUBJECT>(p, row);
    auto gradients = hold_operand<GRADIENT>(p, row);
    Statistics statistics = measure(p, row, x);
    auto sums = sums_of<COUNT>(p, row, [&](const Step &at) {
        Numbers gradient = gradients(at), scaled = weighted(p, at, gradient);
        Numbers normalized = statistics.normalize(x(at));
        Numbers all[] = {scaled * normalized, scaled, gradient * normalized, gradient};
        Several<Numbers, COUNT> terms;
        EACH_VALUE(k)
            terms.of[k] = all[k];
        return terms;
    });
    if (OPTIONS & PER_CHANNEL && leads(row)) {
        write_weight_gradients(p, row, sums.of[COUNT / 2], sums.of[COUNT - 1]);
    } else if (leads(row)) {
        element<Number>(p, MEAN, row.place) = statistics.mean;
        element<Number>(p, SPREAD, row.place) = statistics.inverse;
    }
    Number along = sums.of[0] / (Number)p.inner_count;
    Number shift = OPTIONS & CENTRES ? sums.of[COUNT > 1] / (Number)p.inner_count : 0;
    write_row(p, row, [&](const Step &at) {
        Numbers scaled = weighted(p, at, gradients(at));
        return (scaled - shift - statistics.normalize(x(at)) * along) * statistics.inverse;
    });
}

/* Here a row is all that meets one weight. */
DEVICE void weight_gradients(const cuda_parameters &p)
{
    Row row = own_row(p);
    auto sums = sums_of<2>(p, row, [&](const Step &at) {
        Numbers gradient = read_lanes<GRADIENT>(p, at);
        Numbers centred = read_lanes<SUBJECT>(p, at) - read_lanes<MEAN, Number>(p, at);
        return Several<Numbers, 2>{
            {gradient * (centred * read_lanes<SPREAD, Number>(p, at)), gradient}};
    });
    if (leads(row))
        write_weight_gradients(p, row, sums.of[0], sums.of[1]);
}
