cmake_minimum_required(VERSION 3.18...4.0)
project(facecov LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)

option(FACECOV_WERROR "Treat warnings as errors" OFF)
add_compile_options(-Wall -Wextra -Wshadow -Wconversion -fno-math-errno $<$<BOOL:${FACECOV_WERROR}>:-Werror>)
include_directories(cpp)

option(FACECOV_SANITIZE "Stop at the first memory error or undefined behaviour" OFF)
if(FACECOV_SANITIZE)
  set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  add_compile_options(${sanitizers} -O0 -g1 -D_GLIBCXX_ASSERTIONS)
  add_link_options(${sanitizers})
endif()

# Plain C++, no Python. Each *_kernel.cpp is compiled once for each instruction set.
file(GLOB sources CONFIGURE_DEPENDS cpp/common/*.cpp cpp/align/*.cpp cpp/cascade/*.cpp
     cpp/quality/*.cpp cpp/score/*.cpp cpp/roc/*.cpp)
file(GLOB kernels CONFIGURE_DEPENDS cpp/*/*_kernel.cpp)
list(REMOVE_ITEM sources ${kernels})
add_library(facecov STATIC ${sources})
find_package(Threads REQUIRED)
target_link_libraries(facecov PUBLIC Threads::Threads)

function(add_kernels isa vector_bytes)
  add_library(kernels_${isa} OBJECT ${kernels})
  target_compile_definitions(kernels_${isa} PRIVATE FACECOV_ISA=${isa} FACECOV_VECTOR_BYTES=${vector_bytes})
  target_compile_options(kernels_${isa} PRIVATE ${ARGN})
  target_sources(facecov PRIVATE $<TARGET_OBJECTS:kernels_${isa}>)
endfunction()

add_kernels(baseline 16)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_kernels(avx2 32 -mavx2 -mfma)
  add_kernels(avx512 64 -mavx512f -mavx512vl -mavx512bw -mavx512dq -mfma)
endif()

option(FACECOV_KERNEL_TESTS "Build the kernels' C++ tests in place of the Python module" OFF)
if(FACECOV_KERNEL_TESTS)
  file(GLOB tests CONFIGURE_DEPENDS tests/cpp/*.cpp)
  add_executable(kernel_tests ${tests})
  target_link_libraries(kernel_tests PRIVATE facecov)
  return()
endif()

set(PYBIND11_FINDPYTHON ON)
find_package(pybind11 CONFIG REQUIRED)
file(GLOB bindings CONFIGURE_DEPENDS cpp/bindings/*.cpp)
pybind11_add_module(_core NO_EXTRAS ${bindings})
target_link_libraries(_core PRIVATE facecov)
set_target_properties(_core PROPERTIES UNITY_BUILD ${FACECOV_SANITIZE})  # compiles pybind11 once

install(TARGETS _core DESTINATION facecov)
install(DIRECTORY models/ DESTINATION facecov/cards FILES_MATCHING PATTERN "*.toml" PATTERN "*.npz")
