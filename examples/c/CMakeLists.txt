# cmake -S . -B build -DCMAKE_PREFIX_PATH="$(python -m jax_kiln --prefix)" && cmake --build build
cmake_minimum_required(VERSION 3.20)
project(kiln_examples LANGUAGES C)

find_package(kiln 0.1 REQUIRED)

add_executable(classify classify.c)
target_link_libraries(classify kiln::kiln)

add_executable(serve serve.c)
target_link_libraries(serve kiln::kiln)

add_executable(cblas cblas.c)
target_link_libraries(cblas kiln::kiln_cblas_static)
