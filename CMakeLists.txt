cmake_minimum_required(VERSION 3.20)
project(kiln VERSION 0.1.0 LANGUAGES C)

option(KILN_TESTS "Build the C tests" OFF)
option(KILN_SANITIZE "Build with AddressSanitizer and UBSan" OFF)
option(KILN_FUZZ "Build for libFuzzer, which needs Clang, KILN_SANITIZE and KILN_TESTS" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_C_FLAGS_RELEASE "-O2 -DNDEBUG")

# The C compiler must not fuse products into sums: folded constants have to match generated code.
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes
                    -Werror=implicit-function-declaration -ffp-contract=off)
if(CMAKE_C_COMPILER_ID MATCHES Clang)
  # Tables leave their last columns at zero on purpose, and sanitizers keep loops from being vectors.
  add_compile_options(-Wno-missing-field-initializers -Wno-pass-failed)
endif()
if(KILN_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()
if(KILN_FUZZ)
  # GCC defines the macro itself. The arenas look for it.
  add_compile_options(-fsanitize=fuzzer-no-link -D__SANITIZE_ADDRESS__)
endif()

find_package(Threads REQUIRED)
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.c)
list(FILTER core_sources EXCLUDE REGEX "/src/(pjrt|cli|cblas|nccl)/")
add_library(kiln_core STATIC ${core_sources})
set(include_folders ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
target_include_directories(kiln_core PUBLIC "$<BUILD_INTERFACE:${include_folders}>")
target_compile_definitions(kiln_core PUBLIC $<BUILD_INTERFACE:_GNU_SOURCE>
                           $<BUILD_INTERFACE:KILN_VERSION="${PROJECT_VERSION}">)
target_link_libraries(kiln_core PUBLIC Threads::Threads m ${CMAKE_DL_LIBS})
# Loops that are marked `omp simd` become vectors, selects included. No OpenMP runtime is used.
set_source_files_properties(src/comm/combine.c src/comm/widen.c PROPERTIES
                            COMPILE_OPTIONS "-fopenmp-simd;-fno-trapping-math")
# Stored executables name the build that made them by this id.
target_link_options(kiln_core PUBLIC $<BUILD_INTERFACE:LINKER:--build-id>)

file(GLOB plugin_sources CONFIGURE_DEPENDS src/pjrt/*.c)
add_library(kiln_plugin OBJECT ${plugin_sources})
target_link_libraries(kiln_plugin PUBLIC kiln_core)
add_library(kiln_pjrt MODULE)
target_link_libraries(kiln_pjrt PRIVATE kiln_plugin)
target_link_options(kiln_pjrt PRIVATE LINKER:--no-undefined LINKER:--exclude-libs,ALL)

file(GLOB_RECURSE command_sources CONFIGURE_DEPENDS src/cli/*.c)
list(FILTER command_sources EXCLUDE REGEX "/src/cli/main.c$")
add_library(kiln_cli STATIC ${command_sources})
target_link_libraries(kiln_cli PUBLIC kiln_core)
add_executable(kiln_command src/cli/main.c)
set_target_properties(kiln_command PROPERTIES OUTPUT_NAME kiln)
target_link_libraries(kiln_command PRIVATE kiln_cli)

include(cmake/install.cmake)

# Makes the target NAME_shared from the objects of a static library, and installs both as libNAME.
# It exports only what is marked KILN_API, and stays loaded, since its threads outlive a dlclose.
function(kiln_add_shared name static description)
  add_library(${name}_shared SHARED $<TARGET_OBJECTS:${static}>)
  add_dependencies(${name}_shared ${static})
  set_target_properties(${static} ${name}_shared PROPERTIES OUTPUT_NAME ${name})
  set_target_properties(${name}_shared PROPERTIES SOVERSION 0 INSTALL_RPATH "$ORIGIN")
  target_link_libraries(${name}_shared PRIVATE Threads::Threads m ${CMAKE_DL_LIBS})
  target_link_options(${name}_shared PRIVATE LINKER:--no-undefined,--build-id,-z,nodelete)
  kiln_install_library(${name} ${name}_shared ${static} "${description}")
endfunction()

# A library on top of libkiln's public functions, from the sources in src/FOLDER.
function(kiln_add_layer name folder description)
  file(GLOB sources CONFIGURE_DEPENDS src/${folder}/*.c)
  add_library(${name}_static STATIC ${sources})
  target_link_libraries(${name}_static PUBLIC kiln_core)
  kiln_add_shared(${name} ${name}_static "${description}")
  target_link_libraries(${name}_shared PRIVATE kiln_shared)
endfunction()

kiln_add_shared(kiln kiln_core "Matrix products, network primitives and collectives for CPUs")
kiln_add_layer(kiln_cblas cblas "cblas_sgemm and cblas_dgemm on Kiln")
kiln_add_layer(kiln_nccl nccl "NCCL's core functions over host memory, on Kiln")

add_executable(fit_gemm_costs EXCLUDE_FROM_ALL tools/fit_gemm_costs.c src/cli/flags.c
               src/cli/gemm/problem.c src/cli/measure.c)
target_link_libraries(fit_gemm_costs PRIVATE kiln_core)

if(KILN_TESTS)
  enable_testing()
  add_subdirectory(tests/c)
  add_subdirectory(tests/fuzz)
endif()

file(GLOB convolution_sources CONFIGURE_DEPENDS benchmarks/convolutions/*.c)
add_executable(convolution_benchmark EXCLUDE_FROM_ALL ${convolution_sources} src/cli/flags.c
               src/cli/measure.c)
target_link_libraries(convolution_benchmark PRIVATE kiln_core)
