/* Wires the floors together when the library is loaded. Nothing here reads a file or a variable. */
#include "device/loader.h"
#include "dispatch/op.h"
#include "graph/tracing.h"
#include "live/live.h"
#include "live/profile.h"
#include "live/record.h"
#include "sparse/sparse.h"

__attribute__((constructor)) static void start(void)
{
    tn_size_watcher = tn_watch_size;
    tn_register_builtins();
    tn_sparse_handler = tn_run_sparse_form;
    tn_loader_set_op_registrar(tn_register_plugin_ops);
    tn_record_prepare();
    tn_live_prepare();
    tn_profile_prepare();
    tn_loader_watch_for_fork();
}
