# Each *_test.c is one cmocka program. Every other C file here is support that they share.
find_library(CMOCKA cmocka REQUIRED)

file(GLOB_RECURSE tests CONFIGURE_DEPENDS *_test.c)
file(GLOB_RECURSE support CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM support ${tests})

# A cross toolchain seldom has MPFR, and every target's math gives the same bits.
find_library(MPFR mpfr)
if(CMAKE_CROSSCOMPILING AND NOT MPFR)
  list(FILTER tests EXCLUDE REGEX "/accuracy_test.c$")
endif()

add_library(kiln_test_support STATIC ${support})
target_include_directories(kiln_test_support PUBLIC .)
target_link_libraries(kiln_test_support PUBLIC kiln_core ${CMOCKA})
set_source_files_properties(support/test.c PROPERTIES
                            COMPILE_DEFINITIONS KILN_TEST_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")

foreach(source ${tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} kiln_test_support)
  add_test(NAME ${name} COMMAND ${name})
endforeach()
# The quick run leaves these out.
set_tests_properties(conv_test failures_test gpu_forms_test gpu_random_graph_test PROPERTIES
                     LABELS slow)
if(TARGET accuracy_test)
  target_link_libraries(accuracy_test ${MPFR})
endif()
target_link_libraries(cblas_test kiln_cblas_static)
target_link_libraries(nccl_test kiln_nccl_static)
target_link_libraries(driver_test kiln_cli)
target_link_libraries(gemm_command_test kiln_cli)
target_link_libraries(npy_test kiln_cli)
target_link_libraries(exhaustion_test kiln_plugin)
# For support/allocations.h.
foreach(function malloc calloc realloc aligned_alloc posix_memalign free mmap munmap mprotect
                 pthread_create)
  target_link_options(model_allocation_test PRIVATE LINKER:--wrap=${function})
  target_link_options(exhaustion_test PRIVATE LINKER:--wrap=${function})
endforeach()

if(NOT CMAKE_CROSSCOMPILING AND NOT KILN_SANITIZE)
  set(checks ${PROJECT_SOURCE_DIR}/tests/installed)
  add_test(NAME package COMMAND ${checks}/check-package --build ${PROJECT_BINARY_DIR})
  add_test(NAME exports
           COMMAND ${checks}/check-exports $<TARGET_FILE:kiln_shared> $<TARGET_FILE:kiln_pjrt>
                   $<TARGET_FILE:kiln_cblas_shared> $<TARGET_FILE:kiln_nccl_shared>)
  add_test(NAME reference_cblas COMMAND ${checks}/check-cblas $<TARGET_FILE:kiln_cblas_shared>
                                        /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/blas)
  set(collectives ${PROJECT_SOURCE_DIR}/tests/collectives/check-command $<TARGET_FILE:kiln_command>)
  add_test(NAME collectives_command COMMAND ${collectives} local)
  add_test(NAME collectives_hosts
           COMMAND ${PROJECT_SOURCE_DIR}/scripts/with-two-hosts ${collectives} hosts)
  set_tests_properties(reference_cblas collectives_hosts PROPERTIES SKIP_RETURN_CODE 77)
  set_tests_properties(package reference_cblas collectives_hosts PROPERTIES LABELS slow)
endif()

if(NOT CMAKE_CROSSCOMPILING)
  include(gpu/checks.cmake)
endif()
