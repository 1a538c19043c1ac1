# The GPU tests again: under Oclgrind, on the CUDA simulator, and through the makers' compilers.
set(scripts ${PROJECT_SOURCE_DIR}/tests/kernels)

function(kiln_add_gpu_check name environment)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES LABELS slow SKIP_RETURN_CODE 77
                                          ENVIRONMENT "${environment}")
endfunction()

if(NOT KILN_SANITIZE)
  foreach(name gpu_forms gpu_tensor_cores)
    kiln_add_gpu_check(${name}_races "" ${scripts}/check-races $<TARGET_FILE:${name}_test>)
  endforeach()
endif()

find_path(KILN_CUDA_HEADERS cublasLt.h PATHS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES include)
if(NOT EXISTS ${KILN_CUDA_HEADERS}/cudnn.h OR NOT EXISTS ${KILN_CUDA_HEADERS}/nccl.h)
  return()
endif()
target_include_directories(cuda_abi_test SYSTEM PRIVATE ${KILN_CUDA_HEADERS})
target_compile_definitions(cuda_abi_test PRIVATE CUDA_HEADERS="${KILN_CUDA_HEADERS}")
add_subdirectory(${PROJECT_SOURCE_DIR}/tests/cuda ${PROJECT_BINARY_DIR}/tests/cuda)

set(simulated KILN_TEST_GPU=cuda KILN_KERNEL_CACHE=off KILN_TUNING_DB=off
              LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/tests/cuda)
foreach(name gpu_libraries gpu_random_graph gemm_command driver)
  kiln_add_gpu_check(${name}_on_cuda "${simulated}" ${name}_test)
endforeach()
if(NOT KILN_SANITIZE)
  foreach(name gpu_forms gpu_tensor_cores)
    kiln_add_gpu_check(${name}_on_cuda "${simulated}" ${scripts}/check-dump
                       $<TARGET_FILE:${name}_test>)
  endforeach()
endif()
