# With LD_LIBRARY_PATH set to this folder's build, Kiln finds the simulator under NVIDIA's names.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(cuda_simulator SHARED ${sources} ${PROJECT_SOURCE_DIR}/src/runtime/float_mode.c)
set_target_properties(cuda_simulator PROPERTIES C_VISIBILITY_PRESET default)
target_include_directories(cuda_simulator SYSTEM PRIVATE ${KILN_CUDA_HEADERS})
target_include_directories(cuda_simulator PRIVATE ${include_folders})
target_compile_definitions(
  cuda_simulator PRIVATE _GNU_SOURCE SIMULATOR_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}"
  SIMULATOR_COMPILER="${CMAKE_C_COMPILER}" SIMULATOR_LIBRARY="$<TARGET_FILE:cuda_simulator>")
# Sanitizers cannot follow its coroutines.
target_compile_options(cuda_simulator PRIVATE -O2 -fno-sanitize=all)
target_link_libraries(cuda_simulator PRIVATE Threads::Threads m ${CMAKE_DL_LIBS})
foreach(name cuda.so.1 nvrtc.so.13 cublasLt.so.13 cudnn.so.9 nccl.so.2)
  file(CREATE_LINK libcuda_simulator.so ${CMAKE_CURRENT_BINARY_DIR}/lib${name} SYMBOLIC)
endforeach()
