/* The C ABI from C: a launch, statuses, and structs of another size than the library's. */
#include <kiln/kiln_c.h>

#include <stdio.h>
#include <string.h>

static int failures = 0;

static void expect(int holds, const char *text) {
  if (!holds) {
    fprintf(stderr, "failed: %s\nlast error: %s\n", text, kiln_last_error());
    ++failures;
  }
}
#define EXPECT(condition) expect(condition, #condition)

int main(void) {
  const char *source = "kernel add(inout x: i32[M, V], step: i32):\n"
                       "    grid(M, V)\n"
                       "    i, j = program_id(0), program_id(1)\n"
                       "    store(x[i, j], load(x[i, j]) + step)\n";
  kiln_module *module = NULL;
  kiln_kernel *kernel = NULL;
  EXPECT(kiln_module_from_string(source, 8, NULL, &module) == KILN_ERROR_SOURCE);
  EXPECT(kiln_module_from_string(source, strlen(source), NULL, &module) == KILN_OK);

  /* A newer caller's struct goes on, and may ask for nothing that this library does not know. */
  struct {
    kiln_kernel_options known;
    int64_t later;
  } newer = {{.size = sizeof newer}, 0};
  EXPECT(kiln_module_check(module, NULL, 0, &newer.known) == KILN_OK);
  newer.later = 4;
  EXPECT(kiln_module_check(module, NULL, 0, &newer.known) == KILN_ERROR_ARGUMENT);
  EXPECT(kiln_module_kernel(module, NULL, &newer.known, &kernel) == KILN_ERROR_ARGUMENT);
  EXPECT(strstr(kiln_last_error(), "kiln_kernel_options sets a member at byte 48") != NULL);
  newer.known.size = (size_t)-1;
  EXPECT(kiln_module_kernel(module, NULL, &newer.known, &kernel) == KILN_ERROR_ARGUMENT);

  /* An older caller's struct ends early, and what follows it must not be read. */
  const kiln_kernel_options older = {.size = offsetof(kiln_kernel_options, fixed_extents),
                                     .warps = 2,
                                     .unroll = 99,
                                     .schedule = "?"};
  EXPECT(kiln_module_kernel(module, NULL, &older, &kernel) == KILN_OK);
  kiln_module_free(module);

  int32_t values[6] = {0, 1, 2, 3, 4, 5};
  const int64_t shape[2] = {2, 3};
  kiln_tensor x = {values, KILN_I32, 2, shape, NULL, {KILN_CPU, 0}, 0};
  const kiln_argument arguments[2] = {{NULL, KILN_ARGUMENT_TENSOR, {.tensor = &x}},
                                      {"step", KILN_ARGUMENT_INTEGER, {.integer = -7}}};
  EXPECT(kiln_launch(kernel, arguments, 2, NULL) == KILN_OK);
  EXPECT(values[0] == -7 && values[5] == -2);

  EXPECT(kiln_launch(NULL, arguments, 2, NULL) == KILN_ERROR_ARGUMENT);
  x.dtype = 99;
  EXPECT(kiln_launch(kernel, arguments, 2, NULL) == KILN_ERROR_ARGUMENT);
  EXPECT(strstr(kiln_last_error(), "argument 'x' has dtype 99") != NULL);
  kiln_kernel_free(kernel);

  kiln_cache_statistics statistics = {offsetof(kiln_cache_statistics, variants), 0, 0, 0, 0, 0, 77};
  EXPECT(kiln_get_cache_statistics(&statistics) == KILN_OK);
  EXPECT(statistics.compiles + statistics.disk_hits == 1 && statistics.variants == 77);
  return failures != 0;
}
