/* tenon info. It gathers the facts as JSON, and prints that or reads it out. */
#include "command.h"

#include <tenon/plugin.h>

#include <stdlib.h>

static json_t *gather_plugins(void)
{
    json_t *plugins = json_array();
    const char *path, *refusal;
    for (int i = 0; tn_plugin_at(i, &path, &refusal); i++)
        json_array_append_new(plugins, json_pack("{so sb so}", "path", json_text(path), "loaded",
                                                 !refusal, "reason", json_text(refusal)));
    return plugins;
}

/* Kernels that nothing can run, for want of their op or backend: perhaps a name is misspelt. */
static json_t *gather_idle_kernels(void)
{
    json_t *idle = json_array();
    const char *path;
    const tn_named_kernel *kernel;
    for (int i = 0; (kernel = tn_idle_kernel_at(i, &path)); i++)
        json_array_append_new(idle, json_pack("{ss ss so}", "op", kernel->op, "backend",
                                              kernel->backend, "plugin", json_text(path)));
    return idle;
}

static json_t *gather_backend(const char *name)
{
    json_t *devices = json_array();
    int count;
    tn_status status = tn_backend_probe(name, &count);
    json_t *reason = json_text(status ? tn_last_error() : NULL);
    for (int i = 0; i < count; i++) {
        char choice[96];
        tn_device *device;
        snprintf(choice, sizeof choice, "%s:%d", name, i);
        bool usable = tn_device_find(choice, &device) == TN_OK;
        json_array_append_new(
            devices, json_pack("{ss sb so sb}", "name", choice, "usable", usable,
                               usable ? "description" : "reason",
                               json_text(usable ? tn_device_description(device) : tn_last_error()),
                               "emulated", usable && tn_device_is_emulated(device)));
    }
    return json_pack("{ss sb so so}", "name", name, "usable", !status, "reason", reason, "devices",
                     devices);
}

static const char *field(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static void read_out(const json_t *facts)
{
    printf("Tenon %s, %d threads\n\nPlugins:\n", tn_version(), tn_thread_count());
    const json_t *list = json_object_get(facts, "plugins");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *reason = field(json_array_get(list, i), "reason");
        printf("  %s%s%s\n", field(json_array_get(list, i), "path"), reason ? ": refused: " : "",
               reason ? reason : "");
    }
    list = json_object_get(facts, "idle_kernels");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *kernel = json_array_get(list, i);
        printf("%s  %s on %s, from %s\n", i ? "" : "\nKernels whose op or backend is missing:\n",
               field(kernel, "op"), field(kernel, "backend"), field(kernel, "plugin"));
    }
    puts("\nDevices:");
    list = json_object_get(facts, "backends");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *backend = json_array_get(list, i),
                     *devices = json_object_get(backend, "devices");
        if (field(backend, "reason"))
            printf("  %-8s %s\n", field(backend, "name"), field(backend, "reason"));
        for (size_t k = 0; k < json_array_size(devices); k++) {
            const json_t *device = json_array_get(devices, k);
            printf("  %-8s %s\n", field(device, "name"),
                   field(device, field(device, "reason") ? "reason" : "description"));
        }
    }
    printf("\nSelected: %s\n", field(facts, "selected") ? field(facts, "selected") : "none");
}

static int run(int count, char **words)
{
    static const struct option options[] = {{"json", no_argument, NULL, 'j'}, COMMON_OPTIONS};
    bool as_json = false;
    while (next_option(&info_command, count, words, options, false) == 'j')
        as_json = true;
    if (optind < count)
        return complain("info takes no argument, but was given \"%s\"", words[optind]);

    json_t *backends = json_array();
    for (int i = 0; tn_backend_at(i); i++)
        json_array_append_new(backends, gather_backend(tn_backend_at(i)));
    json_t *facts = json_pack("{ss si so so}", "version", tn_version(), "threads",
                              tn_thread_count(), "plugins", gather_plugins(), "backends", backends);
    json_object_set_new(facts, "idle_kernels", gather_idle_kernels());
    tn_device *selected;
    tn_status status = tn_device_find(NULL, &selected);
    json_object_set_new(facts, "selected", json_text(status ? NULL : tn_device_name(selected)));
    if (as_json)
        print_json(json_incref(facts));
    else
        read_out(facts);
    json_decref(facts);
    return status ? complain("%s", tn_last_error()) : EXIT_SUCCESS;
}

const command info_command = {
    "info", "the version, plugins and devices, and which device is selected",
    "usage: tenon info [--json] [--plugin FILE]...\n\n"
    "Lists the plugins and devices, with the reason for any that is unusable, and the device\n"
    "that TENON_BACKEND selects.\n\n"
    "Example: TENON_BACKEND=cuda,cpu tenon info\n",
    run};
