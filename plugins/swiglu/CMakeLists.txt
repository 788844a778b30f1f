pkg_check_modules(SLEEF REQUIRED IMPORTED_TARGET sleef)
tenon_add_plugin(swiglu swiglu.c cpu.c cuda.c parameters.h kernels.cu)
target_link_libraries(swiglu PRIVATE PkgConfig::SLEEF)
tenon_bundle_plugin(swiglu)
