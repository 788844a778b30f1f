/* Kernels that fold each row a few times and then write it. A row is the inner axes, and belongs to
 * part of a warp, a warp or a block. With COLUMNS, neighbouring threads have neighbouring rows.
 *
 * A thread takes UNROLL steps together, with no branch between their loads, so that they overlap.
 * With HELD that is its whole share of the row, which it reads once and keeps in registers.
 *
 * Where rows are few, blocks split them, and the kernel is launched once for each fold and once
 * more to write. A launch reads the partial results of the earlier folds, makes those of its own,
 * and skips the rest. */

/* A thread's lanes, which are neighbours on the last inner axis. */
struct Numbers : Lanes<Number> {
    __device__ Numbers(Number all = 0)
    {
        EACH_LANE(i)
            lane[i] = all;
    }
};

#define LANEWISE(name, function) \
    DEVICE Numbers name(Numbers a, const Numbers &b) \
    { \
        EACH_LANE(i) \
            a.lane[i] = function(a.lane[i], b.lane[i]); \
        return a; \
    }
LANEWISE(operator+, op_add)
LANEWISE(operator-, op_subtract)
LANEWISE(operator*, op_multiply)

template <class Function> DEVICE Numbers by_lane(Function function)
{
    Numbers numbers;
    EACH_LANE(i)
        numbers.lane[i] = function(i);
    return numbers;
}

DEVICE constexpr int access_of(int operand)
{
    constexpr int all[NAMED_OPERANDS] = {ACCESS_0, ACCESS_1, ACCESS_2, ACCESS_3,
                                         ACCESS_4, ACCESS_5, ACCESS_6, ACCESS_7};
    return all[operand];
}

DEVICE Index lane_step(const cuda_parameters &p, int operand)
{
    return WIDTH == 1 ? 0 : axis_word(p, OUTER_RANK + INNER_RANK - 1, CUDA_AXIS_STRIDES + operand);
}

template <int OPERAND, class T>
DEVICE Lanes<T> read_as_is(const cuda_parameters &p, const Place &at)
{
    const T *first = &element<T>(p, OPERAND, at);
    if constexpr (access_of(OPERAND) == CUDA_WIDE) {
        return load_wide(first);
    } else {
        Lanes<T> values;
        EACH_LANE(i)
            values.lane[i] = first[access_of(OPERAND) == CUDA_SAME ? 0 : i * lane_step(p, OPERAND)];
        return values;
    }
}

template <int OPERAND, class T = Element>
DEVICE Numbers read_lanes(const cuda_parameters &p, const Place &at)
{
    Lanes<T> values = read_as_is<OPERAND, T>(p, at);
    return by_lane([&](int i) { return cast<Number>(values.lane[i]); });
}

DEVICE void write_lanes(const cuda_parameters &p, const Place &at, const Numbers &numbers)
{
    Element *first = &element<Element>(p, RESULT, at);
    Lanes<Element> values;
    EACH_LANE(i)
        values.lane[i] = cast<Element>(numbers.lane[i]);
    if constexpr (access_of(RESULT) == CUDA_WIDE) {
        store_wide(first, values);
    } else {
        EACH_LANE(i)
            first[i * lane_step(p, RESULT)] = values.lane[i];
    }
}

struct Row {
    Place place;
    Index number;
    Index begin, end; /* this block's positions */
    Index first;      /* of this thread's */
    int stride;       /* between its steps */
    int member;       /* this thread, among those of the block that share the row */
    int members;
    int step;    /* between their thread indices */
    int folds;   /* so far */
    bool active; /* the row exists, and this launch has not finished with it */
};

DEVICE Row own_row(const cuda_parameters &p)
{
    int bits = (int)immediate(p, ROW_MEMBER_BITS), rows = CUDA_BLOCK >> bits, thread = threadIdx.x;
    Row row = {};
    row.members = 1 << bits;
    row.step = COLUMNS ? rows : 1;
    row.member = COLUMNS ? thread / rows : thread & (row.members - 1);
    row.number = (Index)blockIdx.x * rows + (COLUMNS ? thread & (rows - 1) : thread >> bits);
    row.active = row.number < (Index)p.outer_count;
    row.place = locate_outer(p, row.active ? row.number : 0);
    row.begin = HELD ? 0 : (Index)(blockIdx.y * immediate(p, ROW_SPAN));
    row.end = (Index)lesser(row.begin + immediate(p, ROW_SPAN), p.inner_count);
    row.first = row.begin + row.member * WIDTH;
    row.stride = row.members * WIDTH;
    return row;
}

/* Whether this is the one thread that writes what a row has one of. */
DEVICE bool leads(const Row &row)
{
    return row.active && row.member == 0 && blockIdx.y == 0;
}

struct Step : Place {
    int number;  /* among those taken together */
    bool inside; /* if not, it stands on the row's beginning, which may be read */
};

template <class Function>
DEVICE void each_step(const cuda_parameters &p, const Row &row, Index first, const Function &visit)
{
#pragma unroll
    for (int number = 0; number < UNROLL; number++) {
        Index position = first + number * row.stride;
        bool inside = position < row.end;
        visit(Step{locate_inner(p, row.place, inside ? position : row.begin), number, inside});
    }
}

/* A function's values at steps that are taken together. */
struct Batch {
    Numbers steps[UNROLL];

    __device__ Numbers operator()(const Step &at) const
    {
        return steps[at.number];
    }
};

template <class Function>
DEVICE Batch batch_of(const cuda_parameters &p, const Row &row, Index first, const Function &f)
{
    Batch batch;
    each_step(p, row, first, [&](const Step &at) { batch.steps[at.number] = f(at); });
    return batch;
}

/* The same function of a step, worked out only once if the row is HELD. */
template <class Function> DEVICE auto hold(const cuda_parameters &p, const Row &row, Function f)
{
    if constexpr (HELD)
        return batch_of(p, row, row.first, f);
    else
        return f;
}

template <int OPERAND> DEVICE auto hold_operand(const cuda_parameters &p, const Row &row)
{
    return hold(p, row, [&p](const Step &at) { return read_lanes<OPERAND>(p, at); });
}

template <class Function>
DEVICE void write_row(const cuda_parameters &p, const Row &row, const Function &f)
{
#pragma unroll 1
    for (Index first = row.first; row.active && first < row.end; first += UNROLL * row.stride) {
        Batch results = batch_of(p, row, first, f);
        each_step(p, row, first, [&](const Step &at) {
            if (at.inside)
                write_lanes(p, at, results(at));
        });
        if (HELD)
            break;
    }
}

/* Float32 runs of this many steps are added up in float64. */
enum { RUN_STEPS = 32 };
typedef Choice<is_real<Number> && !HELD, float64, Number>::Type Total;

template <bool MAXIMUM, class T> DEVICE T join(T a, T b)
{
    return MAXIMUM ? op_maximum(a, b) : op_add(a, b);
}

/* Every thread of the block calls it, and all of a row's members get the same result. */
template <bool MAXIMUM> DEVICE Number join_members(const Row &row, Number mine)
{
    __shared__ Number shared[CUDA_BLOCK];
    int reach = row.members * row.step, apart = row.step;
    for (; apart < lesser<int>(reach, CUDA_WARP); apart *= 2)
        mine = join<MAXIMUM>(mine, __shfl_xor_sync(~0U, mine, apart));
    if (apart == reach)
        return mine;
    __syncthreads();
    shared[threadIdx.x] = mine;
    __syncthreads();
    int first = (threadIdx.x & ~(reach - 1)) | (threadIdx.x & (apart - 1));
    mine = shared[first];
#pragma unroll 1
    for (int other = apart; other < reach; other += apart)
        mine = join<MAXIMUM>(mine, shared[first + other]);
    return mine;
}

template <class T, int COUNT> struct Several {
    T of[COUNT];
};

#define EACH_VALUE(k) _Pragma("unroll") for (int k = 0; k < COUNT; k++)

template <bool MAXIMUM, int COUNT, class Function>
DEVICE void fold_steps(const cuda_parameters &p, const Row &row, Index first,
                       const Function &terms_at, Number (&run)[COUNT])
{
    each_step(p, row, first, [&](const Step &at) {
        Several<Numbers, COUNT> terms = terms_at(at);
        EACH_VALUE(k) {
            Number joined = run[k];
            EACH_LANE(lane)
                joined = join<MAXIMUM>(joined, terms.of[k].lane[lane]);
            run[k] = at.inside ? joined : run[k];
        }
    });
}

template <bool MAXIMUM, int COUNT, class Function>
DEVICE void fold_own_terms(const cuda_parameters &p, const Row &row, const Function &terms_at,
                           Total (&totals)[COUNT])
{
    if constexpr (HELD) {
        fold_steps<MAXIMUM>(p, row, row.first, terms_at, totals);
    } else {
#pragma unroll 1
        for (Index first = row.first; row.active && first < row.end;) {
            Number run[COUNT];
            EACH_VALUE(k)
                run[k] = MAXIMUM ? lowest<Number>() : 0;
            Index end = lesser(row.end, first + RUN_STEPS * row.stride);
#pragma unroll 1
            for (; first < end; first += UNROLL * row.stride)
                fold_steps<MAXIMUM>(p, row, first, terms_at, run);
            EACH_VALUE(k)
                totals[k] = join<MAXIMUM>(totals[k], (Total)run[k]);
        }
    }
}

/* Folds COUNT values over the row. With `earlier_only`, only over the splits before this one. */
template <bool MAXIMUM, int COUNT, class Function>
DEVICE Several<Number, COUNT> fold_row(const cuda_parameters &p, Row &row, const Function &terms_at,
                                       bool earlier_only = false)
{
    int fold = row.folds++, splits = HELD ? 1 : (int)immediate(p, ROW_SPLITS);
    bool is_due = splits == 1 || fold == immediate(p, ROW_PHASE);
    auto partial = [&](int k, int split) -> Number & {
        Number *partials = (Number *)immediate(p, ROW_PARTIALS);
        return partials[((fold * ROW_MOST_VALUES + k) * splits + split) * p.outer_count +
                        row.number];
    };
    Total totals[COUNT];
    EACH_VALUE(k)
        totals[k] = MAXIMUM ? lowest<Total>() : 0;
    if (is_due)
        fold_own_terms<MAXIMUM>(p, row, terms_at, totals);
    int known = is_due || !row.active ? 0 : earlier_only ? (int)blockIdx.y : splits;
#pragma unroll 1
    for (int split = row.member; !HELD && split < known; split += row.members) {
        EACH_VALUE(k)
            totals[k] = join<MAXIMUM>(totals[k], (Total)partial(k, split));
    }
    Several<Number, COUNT> results;
    EACH_VALUE(k) {
        results.of[k] = join_members<MAXIMUM>(row, (Number)totals[k]);
        if (is_due && splits > 1 && row.active && row.member == 0)
            partial(k, blockIdx.y) = results.of[k];
    }
    row.active &= splits == 1 || !is_due;
    return results;
}

template <int COUNT, class Function>
DEVICE Several<Number, COUNT> sums_of(const cuda_parameters &p, Row &row, const Function &terms_at)
{
    return fold_row<false, COUNT>(p, row, terms_at);
}

template <bool MAXIMUM = false, class Function>
DEVICE Number sum_of(const cuda_parameters &p, Row &row, const Function &term_at,
                     bool earlier_only = false)
{
    auto terms_at = [&](const Step &at) { return Several<Numbers, 1>{{term_at(at)}}; };
    return fold_row<MAXIMUM, 1>(p, row, terms_at, earlier_only).of[0];
}

template <class Function>
DEVICE Number maximum_of(const cuda_parameters &p, Row &row, const Function &f)
{
    return sum_of<true>(p, row, f);
}
