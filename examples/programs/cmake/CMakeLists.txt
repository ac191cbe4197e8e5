# An ordinary release build, which `lanewise run` needs no change to.
#
#     cmake -B build -G Ninja -DCMAKE_BUILD_TYPE=Release && ninja -C build
#     lanewise run -- build/heat

cmake_minimum_required(VERSION 3.24)
project(heat LANGUAGES CUDA)
add_executable(heat ../heat.cu)
