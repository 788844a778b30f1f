/* A map in which some inputs run across the outputs. A block takes a square tile of the two inner
 * axes: it reads those inputs along its rows' axis, and writes along its columns'. */

enum { ROW_AXIS = OUTER_RANK };
enum { COLUMN_AXIS = OUTER_RANK + 1 };
enum { SWEEP = CUDA_BLOCK / TILE }; /* lines that a block covers at once */

/* A staged line is an odd number of 32-bit words, so that a column lies in every bank. */
template <class T> constexpr int PITCH = TILE + (sizeof(T) < 4 ? 4 / sizeof(T) : 1);

struct Tile {
    Place corner;
    int rows;
    int columns;
};

DEVICE Tile tile_of_block(const cuda_parameters &p)
{
    Index rows = axis_word(p, ROW_AXIS, CUDA_AXIS_SIZE);
    Index columns = axis_word(p, COLUMN_AXIS, CUDA_AXIS_SIZE);
    uint32 across = (uint32)((columns + TILE - 1) / TILE);
    uint32 down = (uint32)((rows + TILE - 1) / TILE);
    Index column = (Index)(blockIdx.x % across) * TILE;
    Index row = (Index)(blockIdx.x / across % down) * TILE;
    Place batch = locate_outer(p, (Index)(blockIdx.x / across / down));
    return {advance(p, advance(p, batch, ROW_AXIS, row), COLUMN_AXIS, column),
            (int)lesser<Index>(TILE, rows - row), (int)lesser<Index>(TILE, columns - column)};
}

DEVICE Place locate_in_tile(const cuda_parameters &p, const Tile &tile, int row, int column)
{
    return advance(p, advance(p, tile.corner, ROW_AXIS, row), COLUMN_AXIS, column);
}

/* Past the tile's edge it repeats the last element, so that no branch comes between the loads. */
template <class T>
DEVICE void stage(const cuda_parameters &p, const Tile &tile, int operand, T (*staged)[PITCH<T>])
{
    int row = threadIdx.x % TILE;
#pragma unroll
    for (int sweep = 0; sweep < TILE; sweep += SWEEP) {
        int column = sweep + threadIdx.x / TILE;
        Place place =
            locate_in_tile(p, tile, lesser(row, tile.rows - 1), lesser(column, tile.columns - 1));
        staged[column][row] = address<T>(p, operand)[place.at[operand]];
    }
}

KERNEL(tenon_transpose, CUDA_BLOCK)
{
    Tile tile = tile_of_block(p);
#define STAGE(operand, T, ACCESS) \
    __shared__ T staged##operand[ACCESS == CUDA_TILED ? TILE : 1][PITCH<T>]; \
    if (ACCESS == CUDA_TILED) \
        stage(p, tile, operand, staged##operand);
    INPUTS(STAGE)
    __syncthreads();

    int column = threadIdx.x % TILE;
    if (column >= tile.columns)
        return;
#pragma unroll 1
    for (int row = threadIdx.x / TILE; row < tile.rows; row += WIDTH * SWEEP) {
        int count = (tile.rows - row + SWEEP - 1) / SWEEP;
        Lanes<Place> places;
        EACH_LANE(lane)
            places.lane[lane] =
                locate_in_tile(p, tile, row + (lane < count ? lane * SWEEP : 0), column);
        Inputs in = load_inputs<false>(p, places);
#define UNSTAGE(operand, T, ACCESS) \
    if (ACCESS == CUDA_TILED) \
        EACH_LANE(lane) \
            in.x##operand.lane[lane] = staged##operand[column][row + lane * SWEEP];
        INPUTS(UNSTAGE)
        store_outputs<false>(p, places, count, evaluate(p, in));
    }
}
