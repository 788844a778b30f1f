/* Random launches that go straight to the tables of cpu and ref, and must give the same bytes. */
#include "launches.h"
#include "support/support.h"

#include <criterion/criterion.h>
#include <dlfcn.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/plugin.h>
#include <tenon/tenon.h>

int64_t random_below(int64_t limit)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (int64_t)((state >> 32) * (uint64_t)limit >> 32);
}

tn_dtype random_dtype(uint32_t set)
{
    for (;;) {
        tn_dtype dtype = (tn_dtype)random_below(TN_DTYPE_END);
        if (tn_dtype_in(dtype, set))
            return dtype;
    }
}

void random_shape(trial *t, int rank, int64_t most)
{
    static const int64_t sizes[] = {1,  2,  3,  5,   7,   8,   10,  16,  17,   31,   33,   48,
                                    64, 65, 97, 128, 255, 257, 513, 600, 1024, 2049, 9000, 70001};
    t->launch.rank = rank;
    for (int64_t count = INT64_MAX; count > most;) {
        count = 1;
        for (int axis = 0; axis < rank; axis++) {
            t->shape[axis] = sizes[random_below(sizeof sizes / sizeof *sizes)];
            count *= count > most ? 1 : t->shape[axis];
        }
    }
}

static void fill_with_small_numbers(char *data, int64_t count, tn_dtype dtype)
{
    static const uint16_t float16s[] = {0xC200, 0xC000, 0xBC00, 0, 0x3C00, 0x4000, 0x4200};
    static const uint16_t bfloat16s[] = {0xC040, 0xC000, 0xBF80, 0, 0x3F80, 0x4000, 0x4040};
    const size_t size = tn_dtype_size(dtype);
    for (int64_t i = 0; i < count; i++) {
        int64_t choice = random_below(7), value = choice - 3;
        tn_number number = {.int64 = dtype == TN_BOOL ? choice % 2 : value};
        if (dtype == TN_FLOAT32)
            number.float32 = (float)value;
        else if (dtype == TN_FLOAT64)
            number.float64 = (double)value;
        else if (tn_dtype_in(dtype, TN_HALVES))
            number.uint16 = (dtype == TN_FLOAT16 ? float16s : bfloat16s)[choice];
        memcpy(data + (size_t)i * size, &number, size);
    }
}

tn_operand *add_operand(trial *t, tn_dtype dtype, uint32_t axes, bool dense)
{
    const int rank = t->launch.rank, place = t->operand_count++;
    int order[TN_MAX_LAUNCH_RANK] = {0};
    const bool permuted = !dense && random_below(2);
    for (int i = 0; i < rank; i++) {
        int other = permuted ? (int)random_below(i + 1) : i;
        order[i] = order[other];
        order[other] = i;
    }
    int64_t *strides = t->strides[place];
    int64_t offset = random_below(4), length = offset + 1, stride = 1;
    for (int i = rank - 1; i >= 0; i--) {
        const int axis = order[i];
        const int64_t size = t->shape[axis];
        if (!(axes >> axis & 1) || size == 1)
            continue;
        stride += !dense && random_below(5) == 0;
        const bool flipped = !dense && random_below(8) == 0;
        strides[axis] = flipped ? -stride : stride;
        offset += flipped ? (size - 1) * stride : 0;
        length += (size - 1) * stride;
        stride *= size;
    }
    char *buffer = malloc((size_t)length * tn_dtype_size(dtype));
    cr_assert_not_null(buffer);
    fill_with_small_numbers(buffer, length, dtype);
    t->lengths[place] = length;
    t->operands[place] = (tn_operand){buffer, offset, strides, dtype};
    return &t->operands[place];
}

void add_alias(trial *t, int original)
{
    t->operands[t->operand_count++] = t->operands[original];
}

typedef struct opened_backend {
    const char *file;
    const tn_backend *table;
    void *device;
} opened_backend;

static void open_backend(opened_backend *backend)
{
    void *plugin = dlopen(built(backend->file), RTLD_NOW);
    cr_assert_not_null(plugin, "%s", dlerror());
    backend->table = ((const tn_plugin *(*)(void))dlsym(plugin, "tn_plugin_entry"))()->backends;
    tn_device_info info = {0};
    cr_assert_eq(backend->table->open(0, &backend->device, &info), TN_OK, "%s", tn_last_error());
    cr_assert(info.host_memory);
}

static tn_status run_on(opened_backend *backend, trial t, const tn_operand *operands)
{
    if (!backend->table)
        open_backend(backend);
    t.launch.inputs = operands;
    t.launch.outputs = operands + t.launch.input_count;
    void *kernel = NULL;
    cr_assert_eq(backend->table->prepare(backend->device, &t.spec, &kernel), TN_OK, "%s",
                 tn_last_error());
    tn_status status = backend->table->launch(backend->device, kernel, &t.launch);
    backend->table->release(backend->device, kernel);
    return status == TN_OK ? backend->table->sync(backend->device) : status;
}

/* ref takes no epilogue, so it runs the product and then the epilogue as a map. */
static tn_status run_unfused(opened_backend *backend, const trial *fused,
                             const tn_operand *operands)
{
    if (fused->spec.kind != TN_KERNEL_MATMUL || !fused->spec.program)
        return run_on(backend, *fused, operands);
    const tn_operand *output = &operands[fused->launch.input_count];
    const tn_dtype dtype = tn_dtype_in(output->dtype, TN_HALVES) ? TN_FLOAT32 : output->dtype;
    void *sums = calloc((size_t)fused->lengths[fused->launch.input_count], tn_dtype_size(dtype));
    tn_operand list[TN_MAX_OPERANDS] = {
        operands[0], operands[1], {sums, 0, output->strides, dtype}};
    trial part = *fused;
    part.spec.program = NULL;
    part.spec.output_dtype = dtype;
    part.launch.input_count = 2;
    tn_status status = run_on(backend, part, list);

    memcpy(list + 3, operands + 2, (size_t)(fused->operand_count - 2) * sizeof *list);
    part.spec = (tn_kernel_spec){TN_KERNEL_MAP, .program = fused->spec.program};
    part.launch.input_count = fused->launch.input_count - 1;
    part.launch.rank--;
    part.launch.inner_rank = 0;
    if (status == TN_OK)
        status = run_on(backend, part, list + 2);
    free(sums);
    return status;
}

/* The bits of a NaN are free. */
static void settle_nans(float *values, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        values[i] = isnan(values[i]) ? NAN : values[i];
}

void expect_agreement(trial *t, int input_count, int number)
{
    static opened_backend cpu = {.file = "lib/tenon/cpu.so"}, ref = {.file = "lib/tenon/ref.so"};
    const int count = t->operand_count;
    t->launch.shape = t->shape;
    t->launch.input_count = input_count;
    t->launch.output_count = count - input_count;
    tn_operand copies[TN_MAX_OPERANDS];
    void *owned[TN_MAX_OPERANDS] = {0}; /* an operand of no length shares an earlier one's */
    memcpy(copies, t->operands, sizeof copies);
    for (int i = 0; i < count; i++) {
        size_t bytes = (size_t)t->lengths[i] * tn_dtype_size(copies[i].dtype);
        if (bytes > 0)
            copies[i].buffer = owned[i] = memcpy(malloc(bytes), t->operands[i].buffer, bytes);
        for (int original = 0; bytes == 0 && original < i; original++)
            if (t->operands[original].buffer == t->operands[i].buffer)
                copies[i].buffer = copies[original].buffer;
    }
    cr_assert_eq(run_on(&cpu, *t, t->operands), TN_OK, "trial %d: %s", number, tn_last_error());
    cr_assert_eq(run_unfused(&ref, t, copies), TN_OK, "trial %d: %s", number, tn_last_error());
    for (int i = 0; i < count; i++) {
        size_t bytes = (size_t)t->lengths[i] * tn_dtype_size(copies[i].dtype);
        if (!owned[i])
            continue;
        if (copies[i].dtype == TN_FLOAT32) {
            settle_nans(t->operands[i].buffer, t->lengths[i]);
            settle_nans(owned[i], t->lengths[i]);
        }
        cr_assert(memcmp(t->operands[i].buffer, owned[i], bytes) == 0,
                  "trial %d: operand %d (%s) differs", number, i, tn_dtype_name(copies[i].dtype));
        free(t->operands[i].buffer);
        free(owned[i]);
    }
}
