// NVRTC, by the host's C compiler. Definitions that hold PTX give way to those of intrinsics.h.
#include <nvrtc.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "simulator.h"

struct _nvrtcProgram {
  char *source;
  sim_cubin_t *cubin;
};

static bool starts_with(const char *text, const char *start) {
  return strncmp(text, start, strlen(start)) == 0;
}

static bool holds(const char *text, const char *end, const char *word) {
  return memmem(text, (size_t)(end - text), word, strlen(word)) != NULL;
}

// Of a macro, a function or a kernel; or else of the line.
static const char *end_of_definition(const char *text) {
  const char *end = strchr(text, '\n');
  if (end > text && end[-1] == '{') return strstr(text, "\n}\n") + 3;
  while (end > text && end[-1] == '\\') end = strchr(end + 1, '\n');
  return end + 1;
}

static void write_entry(FILE *file, const char *kernel, const char *end) {
  char *rest;
  long threads = strtol(kernel + strlen("KERNEL("), &rest, 10);
  const char *name = rest + 2, *parameter = strchr(name, '(');
  int length = (int)(parameter - name), count = 0;
  fprintf(file, "static void run_%.*s(const u64 *x) { %.*s(", length, name, length, name);
  for (; *parameter != ')' && parameter[1] != ')'; parameter = strpbrk(parameter + 1, ",)")) {
    bool is_memory = holds(parameter, parameter + 8, "GLOBAL");
    fprintf(file, "%s(%s)x[%d]", count ? ", " : "", is_memory ? "u8 *" : "s64", count);
    count++;
  }
  fprintf(file,
          "); }\nconst struct { void (*run)(const u64 *); unsigned count, threads; bool waits; } "
          "simulated_%.*s = {run_%.*s, %d, %ld, %d};\n",
          length, name, length, name, count, threads, holds(kernel, end, "BARRIER"));
}

static void write_source(FILE *file, const char *source) {
  fputs("#include <math.h>\n#include \"" SIMULATOR_FOLDER "/intrinsics.h\"\n", file);
  for (const char *text = source, *end; *text; text = end) {
    end = end_of_definition(text);
    if (starts_with(text, "#define KERNEL")) {
      fputs("#define KERNEL(threads) static void\n", file);
    } else if (!holds(text, end, "asm(") && !holds(text, end, "asm volatile(")) {
      fwrite(text, 1, (size_t)(end - text), file);
    }
    if (starts_with(text, "KERNEL(")) write_entry(file, text, end);
  }
}

// A misaligned vector traps, as it does on a GPU.
static bool run_compiler(char *source_path, char *library_path) {
  char *words[] = {SIMULATOR_COMPILER,
                   "-xc",
                   "-O1",
                   "-w",
                   "-shared",
                   "-fPIC",
                   "-ffp-contract=off",
                   "-march=native",
                   "-fsanitize=alignment,bounds",
                   "-fsanitize-undefined-trap-on-error",
                   "-D__CUDA_ARCH__=900",
                   source_path,
                   "-xnone",
                   SIMULATOR_LIBRARY,
                   "-lm",
                   "-o",
                   library_path,
                   NULL};
  pid_t child;
  int status;
  REQUIRE(posix_spawn(&child, words[0], NULL, NULL, words, environ) == 0);
  return waitpid(child, &status, 0) == child && status == 0;
}

static sim_cubin_t *read_library(const char *path) {
  FILE *file = fopen(path, "rbe");
  struct stat facts;
  REQUIRE(file && fstat(fileno(file), &facts) == 0);
  sim_cubin_t *cubin = sim_new(sizeof *cubin + (size_t)facts.st_size);
  cubin->size_bytes = fread(cubin + 1, 1, (size_t)facts.st_size, file);
  fclose(file);
  return cubin;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram prog, int numOptions, const char *const *options) {
  char source_path[] = P_tmpdir "/kiln-source-XXXXXX", library_path[sizeof source_path + 3];
  FILE *file = fdopen(mkstemp(source_path), "w");
  REQUIRE(file);
  write_source(file, prog->source);
  fclose(file);
  snprintf(library_path, sizeof library_path, "%s.so", source_path);
  if (!run_compiler(source_path, library_path)) return NVRTC_ERROR_COMPILATION;
  prog->cubin = read_library(library_path);
  unlink(source_path);
  unlink(library_path);
  for (int i = 0; i < numOptions; i++) {
    prog->cubin->flushes_subnormals |= strcmp(options[i], "--ftz=true") == 0;
  }
  sim_log("nvrtc");
  return NVRTC_SUCCESS;
}

// No real one has this number, so their kernels never meet in a cache.
nvrtcResult nvrtcVersion(int *major, int *minor) {
  *major = *minor = 0;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram *prog, const char *src, const char *name,
                               int numHeaders, const char *const *headers,
                               const char *const *includeNames) {
  REQUIRE(name && !numHeaders && !headers && !includeNames);
  *prog = sim_new(sizeof **prog);
  (*prog)->source = strdup(src);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram prog, size_t *logSizeRet) {
  (void)prog;
  *logSizeRet = 1;
  return NVRTC_SUCCESS;
}

// The compiler has written to the standard error.
nvrtcResult nvrtcGetProgramLog(nvrtcProgram prog, char *log) {
  (void)prog;
  *log = 0;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram prog, size_t *cubinSizeRet) {
  *cubinSizeRet = sizeof *prog->cubin + prog->cubin->size_bytes;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram prog, char *cubin) {
  memcpy(cubin, prog->cubin, sizeof *prog->cubin + prog->cubin->size_bytes);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram *prog) {
  free((*prog)->source);
  free((*prog)->cubin);
  free(*prog);
  return NVRTC_SUCCESS;
}
