tenon_add_plugin(selective_scan selective_scan.c reference.c launch.c job.h lanes.h kernels.cu)
tenon_bundle_plugin(selective_scan)
