# The tests of the pool, events, queues, teams and collectives under ThreadSanitizer. It is a project
# of its own, so that the compiler, which has no threads, is not built once more.
cmake_minimum_required(VERSION 3.20)
project(kiln_threads LANGUAGES C)
enable_testing()

get_filename_component(root ../.. ABSOLUTE)
find_library(CMOCKA cmocka REQUIRED)
add_compile_options(-std=c11 -O1 -g1 -fsanitize=thread)
add_link_options(-fsanitize=thread)
add_compile_definitions(_GNU_SOURCE KILN_TEST_FOLDER="${root}/tests/c")
include_directories(${root}/src ${root}/include ${root}/tests/c)

file(GLOB sources CONFIGURE_DEPENDS ${root}/src/base/*.c ${root}/src/runtime/*.c
     ${root}/src/comm/*.c ${root}/src/devices/*.c)
add_library(threaded STATIC ${sources} ${root}/src/routines/collective.c
            ${root}/tests/c/support/test.c ${root}/tests/c/support/ranks.c)

foreach(test runtime/pool runtime/queue runtime/team runtime/memory runtime/scratch
             runtime/event runtime/interrupts devices/gang comm/collectives comm/failures comm/joining)
  get_filename_component(name ${test}_test NAME)
  add_executable(${name} ${root}/tests/c/${test}_test.c)
  target_link_libraries(${name} threaded ${CMOCKA} m ${CMAKE_DL_LIBS})
  add_test(NAME ${name} COMMAND ${name})
  # Tests start threads in forked children on purpose.
  set_tests_properties(${name} PROPERTIES ENVIRONMENT
                       "TSAN_OPTIONS=halt_on_error=1 die_after_fork=0 atexit_sleep_ms=0;KILN_TEST_BRIEF=1")
endforeach()
