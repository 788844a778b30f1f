/* Softmax, and what is made from it: attention's weights and the loss of a label. */

DEVICE Numbers exponentials(const Numbers &x)
{
    return by_lane([&](int i) { return op_exp(x.lane[i]); });
}

/* exp(x - top), of which softmax is each one's share. */
template <class Function>
DEVICE auto hold_weights(const cuda_parameters &p, const Row &row, const Function &x, Number top)
{
    return hold(p, row, [&x, top](const Step &at) { return exponentials(x(at) - top); });
}

DEVICE void softmax(const cuda_parameters &p)
{
    Row row = own_row(p);
    auto x = hold_operand<SUBJECT>(p, row);
    Number top = maximum_of(p, row, x);
    auto weights = hold_weights(p, row, x, top);
    Number total = sum_of(p, row, weights);
    Number factor = OPTIONS & LOGARITHM ? op_log(total) : 1 / total;
    write_row(p, row, [&](const Step &at) {
        return OPTIONS & LOGARITHM ? x(at) - top - factor : weights(at) * factor;
    });
}

/* The subject is the forward result. */
DEVICE void softmax_backward(const cuda_parameters &p)
{
    Row row = own_row(p);
    auto gradient = hold_operand<GRADIENT>(p, row);
    auto y = hold_operand<SUBJECT>(p, row);
    Number total = sum_of(p, row, [&](const Step &at) {
        return OPTIONS & LOGARITHM ? gradient(at) : gradient(at) * y(at);
    });
    write_row(p, row, [&](const Step &at) {
        return OPTIONS & LOGARITHM ? gradient(at) - exponentials(y(at)) * total
                                   : y(at) * (gradient(at) - total);
    });
}

/* Other is the mask's type. */
DEVICE void attention_weights(const cuda_parameters &p)
{
    Row row = own_row(p);
    Number scale = real_immediate(p, SCORE_SCALE), hidden = lowest<Number>();
    int64 seen = row.place.at[DOWN] + immediate(p, CAUSAL_OFFSET);
    Index last_seen = seen < 0 ? -1 : (Index)lesser(seen, p.inner_count);
    /* Past the causal edge the row's first step is read again, which costs no traffic. */
    auto given = hold(p, row, [&](const Step &at) {
        return read_lanes<SUBJECT>(p, at.at[ACROSS] > last_seen ? row.place : (const Place &)at);
    });
    auto scores = hold(p, row, [&](const Step &at) {
        Numbers scaled = given(at) * scale;
        if (OPTIONS & MASKED) {
            Numbers mask = read_lanes<MASK, Other>(p, at);
            scaled = is_same<Other, bool>
                         ? by_lane([&](int i) { return mask.lane[i] ? scaled.lane[i] : hidden; })
                         : scaled + mask;
        }
        return by_lane(
            [&](int i) { return at.at[ACROSS] + i <= last_seen ? scaled.lane[i] : hidden; });
    });
    Number top = maximum_of(p, row, scores);
    bool is_blind = top == hidden;
    auto weights = hold_weights(p, row, scores, is_blind ? 0 : top);
    Number total = sum_of(p, row, weights), factor = is_blind ? 1 : 1 / total;
    write_row(p, row, [&](const Step &at) { return weights(at) * factor; });
}

/* Other is the type of the losses. */
DEVICE void label_loss(const cuda_parameters &p)
{
    Row row = own_row(p);
    auto x = hold_operand<SUBJECT>(p, row);
    Number top = maximum_of(p, row, x), total = sum_of(p, row, hold_weights(p, row, x, top));
    if (!leads(row))
        return;
    int64 label = element<int64>(p, LABELS, row.place);
    Number loss = 0;
    if (label != immediate(p, IGNORED_LABEL) && resolve(p, label) < p.index.limit) {
        Element logit = element<Element>(p, SUBJECT, locate_inner(p, row.place, (Index)label));
        loss = -(cast<Number>(logit) - top - op_log(total));
    }
    element<Other>(p, RESULT, row.place) = cast<Other>(loss);
}

/* One row of all the labels. Gives the sum or mean of the subject's losses or, with no subject,
 * the number of labels that count. */
DEVICE void label_total(const cuda_parameters &p)
{
    Row row = own_row(p);
    auto sums = sums_of<2>(p, row, [&](const Step &at) {
        Lanes<int64> labels = read_as_is<LABELS, int64>(p, at);
        return Several<Numbers, 2>{
            {by_lane([&](int i) { return Number(labels.lane[i] != immediate(p, IGNORED_LABEL)); }),
             is_given(p, SUBJECT) ? read_lanes<SUBJECT, Number>(p, at) : Numbers()}};
    });
    if (leads(row) && is_given(p, SUBJECT))
        *address<Element>(p, RESULT) =
            cast<Element>(immediate(p, TAKES_MEAN) ? sums.of[1] / sums.of[0] : sums.of[1]);
    else if (leads(row))
        *address<Number>(p, LABEL_COUNT) = sums.of[0];
}

DEVICE void label_loss_backward(const cuda_parameters &p)
{
    Row row = own_row(p);
    auto x = hold_operand<SUBJECT>(p, row);
    Number top = maximum_of(p, row, x);
    auto weights = hold_weights(p, row, x, top);
    Number scale = 0, factor = 1 / sum_of(p, row, weights);
    int64 label = element<int64>(p, LABELS, row.place);
    if (label != immediate(p, IGNORED_LABEL)) {
        if (leads(row))
            resolve(p, label);
        scale = cast<Number>(element<Element>(p, GRADIENT, row.place));
        if (is_given(p, LABEL_COUNT))
            scale /= *address<Number>(p, LABEL_COUNT);
    }
    Index target = label < 0 ? -1 : (Index)lesser(label, p.inner_count);
    write_row(p, row, [&](const Step &at) {
        Numbers wanted = by_lane([&](int i) { return Number(at.at[ACROSS] + i == target); });
        return (weights(at) * factor - wanted) * scale;
    });
}
