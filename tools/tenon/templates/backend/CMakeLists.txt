cmake_minimum_required(VERSION 3.22)
set(CMAKE_BUILD_TYPE Release CACHE STRING "Debug or Release")
project(acme LANGUAGES C)

find_package(Tenon REQUIRED HINTS "@PREFIX@")
tenon_add_plugin(plugin NAME acme backend.c scalar.h)
