/* Running sums along rows. */

/* The sum over the members before this one, and over all. Every thread of the block calls it. */
DEVICE Several<Number, 2> scan_members(const Row &row, Number mine)
{
    __shared__ Number shared[CUDA_BLOCK];
    int reach = row.members * row.step, within = lesser<int>(reach, CUDA_WARP), apart = row.step;
    Number before = 0;
    for (; apart < within; apart *= 2) {
        Number other = __shfl_xor_sync(~0U, mine, apart);
        before = threadIdx.x & apart ? op_add(other, before) : before;
        mine = op_add(mine, other);
    }
    if (apart == reach)
        return {{before, mine}};
    __syncthreads();
    shared[threadIdx.x] = mine;
    __syncthreads();
    int first = (threadIdx.x & ~(reach - 1)) | (threadIdx.x & (apart - 1));
    Number all = 0;
#pragma unroll 1
    for (int other = first; other < first + reach; other += apart) {
        before = other == (int)threadIdx.x ? op_add(all, before) : before;
        all = op_add(all, shared[other]);
    }
    return {{before, all}};
}

DEVICE void cumulative_sum(const cuda_parameters &p)
{
    Row row = own_row(p);
    auto terms_at = [&](const Step &at) { return read_lanes<SUBJECT>(p, at); };
    Choice<is_real<Number>, float64, Number>::Type carried = 0;
    if (!HELD && immediate(p, ROW_SPLITS) > 1) {
        carried = sum_of(p, row, terms_at, true);
        if (immediate(p, ROW_PHASE) == 0)
            return;
    }
    if (leads(row) && immediate(p, INITIAL_OFFSET))
        (&element<Element>(p, RESULT, row.place))[immediate(p, INITIAL_OFFSET)] = Element{};
#pragma unroll 1
    for (Index begin = row.begin; begin < row.end; begin += UNROLL * row.stride) {
        Index first = begin + row.member * WIDTH;
        Batch terms = batch_of(p, row, first, terms_at);
        each_step(p, row, first, [&](const Step &at) {
            if (begin + at.number * row.stride >= row.end) /* for the whole block */
                return;
            Numbers sums = at.inside ? terms(at) : Numbers();
            Number own = 0;
            EACH_LANE(i)
                sums.lane[i] = own = op_add(own, sums.lane[i]);
            Several<Number, 2> others = scan_members(row, own);
            if (row.active && at.inside)
                write_lanes(p, at, sums + op_add((Number)carried, others.of[0]));
            carried = op_add(carried, (decltype(carried))others.of[1]);
        });
    }
}
