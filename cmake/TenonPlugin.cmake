# tenon_add_plugin(TARGET [NAME FILE-NAME] SOURCE...) makes the plugin TARGET.so, or FILE-NAME.so.
# A .cu file among the sources is not compiled. It, and any header there, is left for TN_EMBED to
# find by its name, and a change to it builds the plugin again.
function(tenon_add_plugin target)
    cmake_parse_arguments(PARSE_ARGV 1 given "" NAME "")
    if(NOT DEFINED given_NAME)
        set(given_NAME ${target})
    endif()
    set(compiled "")
    set(embedded "")
    set(folders "")
    foreach(source IN LISTS given_UNPARSED_ARGUMENTS)
        if(source MATCHES "\\.(cu|cuh|h|hpp)$")
            get_filename_component(source "${source}" ABSOLUTE)
            get_filename_component(folder "${source}" DIRECTORY)
            list(APPEND embedded "${source}")
            list(APPEND folders "${folder}")
        else()
            list(APPEND compiled "${source}")
        endif()
    endforeach()
    if(NOT compiled)
        message(FATAL_ERROR "tenon_add_plugin(${target}) needs a C or C++ source")
    endif()

    add_library(${target} MODULE ${compiled})
    set_property(SOURCE ${compiled} APPEND PROPERTY OBJECT_DEPENDS ${embedded})
    target_include_directories(${target} PRIVATE ${folders})
    # A kernel then rounds as its lowering does, on every processor.
    target_compile_options(${target} PRIVATE -ffp-contract=off)
    # Beside Tenon's own source, Tenon::tenon waits for the plugins that it loads.
    target_link_libraries(${target} PRIVATE $<IF:$<TARGET_EXISTS:tenon_runtime>,tenon,Tenon::tenon> m)
    set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME "${given_NAME}"
        C_VISIBILITY_PRESET hidden CXX_VISIBILITY_PRESET hidden)
endfunction()
