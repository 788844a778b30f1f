/* A reduction. Several threads of a block, its members, share each output: part of a warp for short
 * rows, up to the block for long ones. With COLUMNS, lanes and neighbouring threads take
 * neighbouring outputs instead. Where outputs are few, gridDim.y blocks split the inner positions.
 * The order of folding follows from shapes and strides, never from alignment or timing. */

enum { OUTPUT_LANES = COLUMNS ? WIDTH : 1 };
enum { INNER_LANES = COLUMNS ? 1 : WIDTH };
enum { RUN = 64 }; /* steps that are folded by themselves, to keep long sums accurate */

struct Share {
    int members;
    int member;
    int member_step; /* in threads */
    Index output;    /* the first */
    int output_count;
    Lanes<Place> places; /* of the outputs */
};

DEVICE Share share_of_thread(const cuda_parameters &p)
{
    int thread = threadIdx.x;
    int bits = p.reduce.member_bits;
    int slots = CUDA_BLOCK >> bits;
    Share share;
    share.members = 1 << bits;
    share.member = COLUMNS ? (thread << bits) / CUDA_BLOCK : thread & (share.members - 1);
    share.member_step = COLUMNS ? slots : 1;
    int slot = COLUMNS ? thread & (slots - 1) : thread >> bits;
    share.output = ((Index)blockIdx.x * slots + slot) * OUTPUT_LANES;
    share.output_count = (int)lesser<Index>(OUTPUT_LANES, (Index)p.outer_count - share.output);
    share.places = locate_lanes<false>(p, share.output_count > 0 ? share.output : 0, COLUMNS);
    return share;
}

template <bool WHOLE>
DEVICE Inputs load_step(const cuda_parameters &p, const Share &share, Index at, int count)
{
    Lanes<Place> places;
    EACH_LANE(lane) {
        Index position = !COLUMNS && (WHOLE || lane < count) ? at + lane : at;
        places.lane[lane] = locate_inner(p, share.places.lane[lane], position);
    }
    return load_inputs<WHOLE>(p, places);
}

DEVICE void fold_step(const cuda_parameters &p, const Inputs &in, int count, Lanes<Partial> &run)
{
    Outputs out = evaluate(p, in);
    EACH_LANE(lane)
        if (lane < count)
            run.lane[lane] = fold(run.lane[lane], {out.VALUE.lane[lane], in.position.lane[lane]});
}

DEVICE Lanes<Partial> fold_run(const cuda_parameters &p, const Share &share, Index at, Index end)
{
    Index step = share.members * INNER_LANES;
    Lanes<Partial> run = identities();
    if (UNROLL > 1 && share.output_count == OUTPUT_LANES) {
#pragma unroll 1
        for (; at + (WIDTH == 1 ? 0 : UNROLL - 1) * step + INNER_LANES <= end;
             at += UNROLL * step) {
            /* With one lane, steps past the end are taken on the first, and dropped. */
            auto inside = [&](int i) { return WIDTH > 1 || at + i * step < end; };
            Inputs in[UNROLL];
#pragma unroll
            for (int i = 0; i < UNROLL; i++)
                in[i] = load_step<true>(p, share, inside(i) ? at + i * step : at, WIDTH);
#pragma unroll
            for (int i = 0; i < UNROLL; i++)
                fold_step(p, in[i], inside(i) ? WIDTH : 0, run);
        }
    }
#pragma unroll 1
    for (; at < end; at += step) {
        int count = COLUMNS ? share.output_count : (int)lesser<Index>(WIDTH, end - at);
        Inputs in = WIDTH == 1 || count == WIDTH ? load_step<true>(p, share, at, count)
                                                 : load_step<false>(p, share, at, count);
        fold_step(p, in, count, run);
    }
    return run;
}

DEVICE Lanes<Partial> fold_span(const cuda_parameters &p, const Share &share)
{
    Index begin = (Index)blockIdx.y * (Index)p.reduce.span;
    Index end = begin + lesser((Index)p.reduce.span, (Index)p.inner_count - begin);
    Index length = RUN * share.members * INNER_LANES;
    Lanes<Partial> total = identities();
#pragma unroll 1
    for (Index at = begin + share.member * INNER_LANES; share.output_count > 0 && at < end;
         at += length) {
        Lanes<Partial> run = fold_run(p, share, at, lesser(end, at + length));
        EACH_LANE(lane)
            total.lane[lane] = fold(total.lane[lane], run.lane[lane]);
    }
#pragma unroll
    for (int lane = OUTPUT_LANES; lane < WIDTH; lane++)
        total.lane[0] = fold(total.lane[0], total.lane[lane]);
    return total;
}

DEVICE void fold_block(const Share &share, Lanes<Partial> &total)
{
#pragma unroll
    for (int lane = 0; lane < OUTPUT_LANES; lane++)
        total.lane[lane] =
            fold_members(total.lane[lane], share.members, share.member_step, share.member == 0);
}

/* Leaves the block's partial results. True in the last block to do so for these outputs. */
DEVICE bool publish(const cuda_parameters &p, const Share &share, const Lanes<Partial> &total)
{
    __shared__ bool is_last;
    uint64 *partials = p.reduce.partials + blockIdx.y * p.outer_count;
    EACH_LANE(lane) {
        if (share.member == 0 && lane < share.output_count) {
            partials[share.output + lane] = to_bits(total.lane[lane].value);
            if (FINDS_POSITION)
                partials[gridDim.y * p.outer_count + share.output + lane] =
                    total.lane[lane].position;
        }
    }
    __threadfence();
    __syncthreads();
    if (threadIdx.x == 0) {
        is_last = atomicAdd(p.reduce.tickets + blockIdx.x, 1U) == gridDim.y - 1;
        if (is_last)
            p.reduce.tickets[blockIdx.x] = 0;
        __threadfence();
    }
    __syncthreads();
    return is_last;
}

DEVICE Lanes<Partial> fold_published(const cuda_parameters &p, const Share &share)
{
    Lanes<Partial> total = identities();
#pragma unroll UNROLL
    for (int split = share.member; split < (int)gridDim.y; split += share.members) {
        const volatile uint64 *partials = p.reduce.partials + split * p.outer_count;
#pragma unroll
        for (int lane = 0; lane < OUTPUT_LANES; lane++) {
            Index at = lane < share.output_count ? share.output + lane : (Index)p.outer_count - 1;
            Index position = FINDS_POSITION ? (Index)partials[gridDim.y * p.outer_count + at] : 0;
            total.lane[lane] =
                fold(total.lane[lane], {from_bits<VALUE_TYPE>(partials[at]), position});
        }
    }
    return total;
}

KERNEL(tenon_reduce, CUDA_BLOCK)
{
    Share share = share_of_thread(p);
    Lanes<Partial> total = fold_span(p, share);
    fold_block(share, total);
    if (gridDim.y > 1) {
        if (!publish(p, share, total))
            return;
        total = fold_published(p, share);
        fold_block(share, total);
    }

    Lanes<RESULT_TYPE> results;
    EACH_LANE(lane)
        results.lane[lane] = FINDS_POSITION ? cast<RESULT_TYPE>(total.lane[lane].position)
                                            : cast<RESULT_TYPE>(total.lane[lane].value);
    int count = share.member == 0 ? share.output_count : 0;
    store<RESULT_TYPE, CUDA_EACH, false>(p, OPERAND_COUNT - 1, share.places, count, results);
}
