/* The stand-in for NVRTC: the real compiler judges a program while g++ builds it for the host. */
#include "ptx.h"
#include "real.h"

#include "common/compile.h"
#include "common/report.h"
#include "common/settings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The log of a program that only the real compiler accepts. */
static const char host_failure[] =
    "the emulator cannot build this program for the host: standard error has the cause\n";

struct _nvrtcProgram {
    nvrtcProgram real;
    kernel_image image;
    kernel_image expressions; /* a PART_KERNEL named by each name expression */
    char *cubin;
    size_t cubin_size;
    bool failed_on_host;
};

#define FORWARD(function, ...) \
    (real_nvrtc_get() ? real_nvrtc_get()->function(__VA_ARGS__) : NVRTC_ERROR_INTERNAL_ERROR)
#define FORWARD_PROGRAM(function, program, ...) \
    ((program) ? FORWARD(function, (program)->real, __VA_ARGS__) : NVRTC_ERROR_INVALID_PROGRAM)

const char *nvrtcGetErrorString(nvrtcResult result)
{
    const real_nvrtc *real = real_nvrtc_get();
    return real ? real->nvrtcGetErrorString(result) : "the emulator cannot find the real NVRTC";
}

nvrtcResult nvrtcVersion(int *major, int *minor)
{
    return FORWARD(nvrtcVersion, major, minor);
}

nvrtcResult nvrtcGetNumSupportedArchs(int *count)
{
    return FORWARD(nvrtcGetNumSupportedArchs, count);
}

nvrtcResult nvrtcGetSupportedArchs(int *architectures)
{
    return FORWARD(nvrtcGetSupportedArchs, architectures);
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram *created, const char *source, const char *name,
                               int header_count, const char *const *headers,
                               const char *const *header_names)
{
    if (!created)
        return NVRTC_ERROR_INVALID_PROGRAM;
    nvrtcProgram program = calloc(1, sizeof *program);
    if (!program)
        return NVRTC_ERROR_OUT_OF_MEMORY;
    nvrtcResult result = FORWARD(nvrtcCreateProgram, &program->real, source, name, header_count,
                                 headers, header_names);
    if (result != NVRTC_SUCCESS) {
        free(program);
        return result;
    }
    image_add(&program->image, PART_SOURCE, name && *name ? name : "default_program", source,
              strlen(source));
    for (int i = 0; i < header_count; i++)
        image_add(&program->image, PART_HEADER, header_names[i], headers[i], strlen(headers[i]));
    *created = program;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram *program)
{
    if (!program || !*program)
        return NVRTC_ERROR_INVALID_PROGRAM;
    nvrtcResult result = FORWARD(nvrtcDestroyProgram, &(*program)->real);
    image_clear(&(*program)->image);
    image_clear(&(*program)->expressions);
    free((*program)->cubin);
    free(*program);
    *program = NULL;
    return result;
}

nvrtcResult nvrtcAddNameExpression(nvrtcProgram program, const char *const expression)
{
    nvrtcResult result = FORWARD_PROGRAM(nvrtcAddNameExpression, program, expression);
    if (result == NVRTC_SUCCESS)
        image_add(&program->expressions, PART_KERNEL, expression, NULL, 0);
    return result;
}

nvrtcResult nvrtcGetLoweredName(nvrtcProgram program, const char *const expression,
                                const char **name)
{
    return FORWARD_PROGRAM(nvrtcGetLoweredName, program, expression, name);
}

/* The options that change what the source means. The rest concern only the real compiler. */
static const struct {
    const char *spelling;
    part_kind kind;
    const char *for_host;
} host_options[] = {
    {"-D", PART_OPTION, "-D"},          {"--define-macro", PART_OPTION, "-D"},
    {"-U", PART_OPTION, "-U"},          {"--undefine-macro", PART_OPTION, "-U"},
    {"-I", PART_OPTION, "-I"},          {"--include-path", PART_OPTION, "-I"},
    {"-include", PART_PRE_INCLUDE, ""}, {"--pre-include", PART_PRE_INCLUDE, ""},
};

static void take_options(kernel_image *image, int count, const char *const *options)
{
    for (int i = 0; i < count; i++) {
        if (options[i] && strstr(options[i], "-std=c++20"))
            image_add(image, PART_OPTION, "-std=c++20", NULL, 0);
        for (size_t k = 0; options[i] && k < sizeof host_options / sizeof *host_options; k++) {
            size_t length = strlen(host_options[k].spelling);
            if (strncmp(options[i], host_options[k].spelling, length) != 0)
                continue;
            const char *value = options[i] + length + strspn(options[i] + length, "= ");
            if (!*value && i + 1 < count && options[i + 1])
                value = options[++i];
            char *argument = NULL;
            if (*value && asprintf(&argument, "%s%s", host_options[k].for_host, value) >= 0) {
                image_add(image, host_options[k].kind, argument, NULL, 0);
                free(argument);
            }
            break;
        }
    }
}

/* How the source spells the kernel with that symbol, or NULL for a C++ kernel that nobody named. */
static const char *expression_for(nvrtcProgram program, const char *symbol)
{
    for (const image_part *part = program->expressions.parts; part; part = part->next) {
        const char *lowered = NULL;
        if (nvrtcGetLoweredName(program, part->name, &lowered) == NVRTC_SUCCESS &&
            strcmp(lowered, symbol) == 0)
            return part->name;
    }
    return strncmp(symbol, "_Z", 2) == 0 ? NULL : symbol;
}

/* Text to free, or NULL. */
static char *ptx_of(nvrtcProgram program)
{
    size_t size = 0;
    char *ptx = nvrtcGetPTXSize(program, &size) == NVRTC_SUCCESS ? calloc(size + 1, 1) : NULL;
    if (ptx && nvrtcGetPTX(program, ptx) == NVRTC_SUCCESS)
        return ptx;
    free(ptx);
    return NULL;
}

static nvrtcResult describe_kernels(nvrtcProgram program)
{
    char *ptx = ptx_of(program);
    if (!ptx)
        return NVRTC_ERROR_OUT_OF_MEMORY;
    ptx_describe(ptx, &program->image);
    free(ptx);
    for (const image_part *part = program->image.parts; part; part = part->next) {
        const char *spelt = part->kind == PART_LIMITS ? expression_for(program, part->name) : NULL;
        if (spelt)
            image_add(&program->image, PART_KERNEL, part->name, spelt, strlen(spelt));
    }
    return NVRTC_SUCCESS;
}

/* Whether the object that was built from guesses has all that the real compiler found. */
static bool guesses_sufficed(const kernel_image *image)
{
    const image_part *object = image_find(image, PART_OBJECT, NULL);
    if (!object || image_find(image, PART_DYNAMIC_SHARED, NULL))
        return false;
    for (const image_part *part = image->parts; part; part = part->next) {
        char symbol[256];
        snprintf(symbol, sizeof symbol, "emulator_kernel_%s", part->name);
        if (part->kind == PART_KERNEL &&
            !memmem(object->data, object->size, symbol, strlen(symbol) + 1))
            return false;
    }
    return true;
}

static nvrtcResult make_cubin(nvrtcProgram program, bool checks)
{
    nvrtcResult result = describe_kernels(program);
    if (result != NVRTC_SUCCESS)
        return result;
    if (!guesses_sufficed(&program->image) && !compile_image(&program->image, checks)) {
        program->failed_on_host = true;
        return NVRTC_ERROR_COMPILATION;
    }
    program->cubin = image_encode(&program->image, &program->cubin_size);
    return program->cubin ? NVRTC_SUCCESS : NVRTC_ERROR_OUT_OF_MEMORY;
}

static void forget_compile(nvrtcProgram program)
{
    for (part_kind kind = PART_OPTION; kind <= PART_OBJECT; kind++)
        image_remove(&program->image, kind);
    free(program->cubin);
    program->cubin = NULL;
}

/* Optimising and assembling take most of the real compiler's time, and the emulator runs neither
 * result. True if the source allows a CUBIN without them, and nothing was found amiss. */
static bool passes_unassembled(nvrtcProgram program, int count, const char *const *options)
{
    enum { MOST_OPTIONS = 32, FIRST_QUICK_MAJOR = 13 };
    static const char real_target[] = "--gpu-architecture=sm_";
    const image_part *source = image_find(&program->image, PART_SOURCE, NULL);
    int major = 0, minor = 0;
    if (!source || !strstr(source->data, "#define TENON_EMULATOR_SKIP_ASSEMBLER") ||
        count >= MOST_OPTIONS || nvrtcVersion(&major, &minor) != NVRTC_SUCCESS)
        return false;
    const char *quick[MOST_OPTIONS];
    char target[64] = "";
    for (int i = 0; i < count; i++) {
        quick[i] = options[i];
        if (options[i] && strncmp(options[i], real_target, strlen(real_target)) == 0) {
            snprintf(target, sizeof target, "--gpu-architecture=compute_%s",
                     options[i] + strlen(real_target));
            quick[i] = target;
        }
    }
    if (major >= FIRST_QUICK_MAJOR)
        quick[count++] = "--Ofast-compile=max";
    if (!*target || FORWARD(nvrtcCompileProgram, program->real, count, quick) != NVRTC_SUCCESS)
        return false;
    char *ptx = ptx_of(program);
    bool passes = ptx && !ptx_needs_assembler(ptx);
    free(ptx);
    return passes;
}

/* There is no CUBIN if PTX alone was asked for. */
static nvrtcResult compile_in_full(nvrtcProgram program, int count, const char *const *options,
                                   bool *has_cubin)
{
    size_t size = 0;
    nvrtcResult result = FORWARD(nvrtcCompileProgram, program->real, count, options);
    if (result == NVRTC_SUCCESS)
        result = FORWARD(nvrtcGetCUBINSize, program->real, &size);
    *has_cubin = size > 0;
    return result;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int option_count, const char *const *options)
{
    if (!program)
        return NVRTC_ERROR_INVALID_PROGRAM;
    if (option_count < 0 || (option_count > 0 && !options))
        return NVRTC_ERROR_INVALID_INPUT;
    emulator_settings settings;
    char problem[256];
    if (!settings_read(&settings, problem, sizeof problem))
        return reported(NVRTC_ERROR_INTERNAL_ERROR, "%s", problem);
    forget_compile(program);
    take_options(&program->image, option_count, options);

    compile_job job;
    program->failed_on_host = !compile_start(&job, &program->image, settings.checks);
    if (program->failed_on_host)
        return NVRTC_ERROR_COMPILATION;
    bool wants_cubin = passes_unassembled(program, option_count, options);
    nvrtcResult result =
        wants_cubin ? NVRTC_SUCCESS : compile_in_full(program, option_count, options, &wants_cubin);
    compile_finish(&job, &program->image, true);
    return wants_cubin ? make_cubin(program, settings.checks) : result;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t *size)
{
    if (!program || !program->failed_on_host || !size)
        return FORWARD_PROGRAM(nvrtcGetProgramLogSize, program, size);
    *size = sizeof host_failure;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char *log)
{
    if (!program || !program->failed_on_host || !log)
        return FORWARD_PROGRAM(nvrtcGetProgramLog, program, log);
    memcpy(log, host_failure, sizeof host_failure);
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetPTXSize(nvrtcProgram program, size_t *size)
{
    return FORWARD_PROGRAM(nvrtcGetPTXSize, program, size);
}

nvrtcResult nvrtcGetPTX(nvrtcProgram program, char *ptx)
{
    return FORWARD_PROGRAM(nvrtcGetPTX, program, ptx);
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t *size)
{
    if (!program || !size)
        return program ? NVRTC_ERROR_INVALID_INPUT : NVRTC_ERROR_INVALID_PROGRAM;
    *size = program->cubin ? program->cubin_size : 0;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char *cubin)
{
    if (!program || !cubin)
        return program ? NVRTC_ERROR_INVALID_INPUT : NVRTC_ERROR_INVALID_PROGRAM;
    if (program->cubin)
        memcpy(cubin, program->cubin, program->cubin_size);
    return NVRTC_SUCCESS;
}
