#include "tests/frontend/Refusals.h"

namespace kiln::frontend::test {

// clang-format off
std::vector<Refusal> bodyRefusals() {
  const std::string square = "q = reshape(t, [2, 4]); ";
  const std::string forgetful = "def f(v): v < 4\n";
  const std::string callIt = "; call it as a statement, and get the value in another way";
  return {
      // Names.
      {inBody("total = 1; a = $totla"), "unknown name 'totla'; did you mean 'total'?"},
      {inBody("a = $maximun(t, t)"), "unknown name 'maximun'; did you mean 'maximum'?"},
      {inBody("a = $true"), "unknown name 'true'; did you mean 'True'?"},
      {inBody("a = $zebra"), "unknown name 'zebra'"},
      {inBody("a = t.$size"), "'t' has no member 'size'; it has 'shape' and 'dtype'"},
      {inBody("a = random.$_key", "import kiln.random\n"), "'random' has no member '_key'"},
      {inBody("$k(x)"), "'k' is a kernel, which only the host can launch; move what is shared into a 'def'"},
      {inBody("pass", "const A = B\nconst B = $A + 1\n"), "the constant 'A' depends on itself"},
      {inBody("a = load($bias[i])"), "'bias' is absent in this compile; use it under 'if has(bias):'"},
      {inBody("sum = sum(t); a = $sum(t)"), "'sum' is a scalar f32 here, which hides the built-in function; rename it"},

      // Control flow.
      {inBody("if c: a = 1\nb = $a"), "'a' is assigned on only some paths through the run-time branch on line 3; assign it before that"},
      {inBody("a = 0\nif c: a = s\nb = $a"), "'a' is a scalar f32 on one path through the run-time branch on line 4, and the constant 0 on the other; write f32(0)"},
      {inBody("for j in range(n): a = j\nb = $a"), "'a' was first assigned in the run-time loop on line 3, and ended with it; assign it before the loop"},
      {inBody("for j in range(n): pass\nb = $j"), "'j' was first assigned in the run-time loop on line 3, and ended with it; assign it before the loop"},
      {inBody("a = 0.0\nfor j in range(n): $a += t"), "'a' is the constant 0.0 before the run-time loop on line 4, but a tile f32[8] after an iteration; write full([8], 0.0, f32)"},
      {inBody("a = 0\nwhile a < 4: $a = n"), "'a' is the constant 0 before the run-time loop on line 4, but a scalar i32 after an iteration; write i32(0)"},
      {inBody("a = s\nfor j in range(n): a = n\nb = $a"), "'a' is a scalar f32 before the run-time loop on line 4, but a scalar i32 after an iteration"},
      {inBody("for j in range(n): A = $A + 1", "const A = 1\n"), "'A' is the file's constant, but the loop on line 3 assigns it; copy it to a variable before the loop"},
      {inBody("a = $s if c else n"), "this is a scalar f32 or a scalar i32 by a run-time condition, but must have one type"},
      {inBody("a = $f(s)", "def f(v):\n  if v > 0: return v\n"), "'f' returns None or a scalar f32 by a run-time condition, but must return one type"},
      {inBody("return $s"), "a kernel cannot return 's'; store it in an 'out' tensor"},
      {inBody("if $t > 0: pass"), "'t > 0' is a tile bool[8], but a condition is one bool; use 'any', 'all' or 'where', or '&', '|' and '~' for tiles"},
      {inBody("a = c and $n"), "'n' is a scalar i32, but a condition is a bool; write 'n != 0'"},
      {inBody("a = $0 <= i < 4"), "'0 <= i < 4' chains comparisons of tiles, which would need 'and'; write '(a < b) & (b < c)'"},
      {inBody("for j in $t: pass"), "cannot loop over 't'; write 'range', 'unroll' or 'spread' with (stop), (start, stop) or (start, stop, step)"},
      {inBody("a = $range(8)"), "'range' may stand only after 'for NAME in'; 'arange' makes a tile"},
      {inBody("for j in range(0, n, $0): pass"), "the step of a loop cannot be 0"},
      {inBody("for j in spread(n): $t = t + 1.0"), "'t' holds a tile before the 'spread' loop that assigns it, but such a loop carries only scalars; reduce within the loop, or use another name"},
      {inBody("a = (s, s, s, s, s, s, s, s, s, s, s); a = a + a + a\n$for j in spread(n): a = a"), "this 'spread' loop carries 33 scalars, but the limit is 32"},
      {inBody("$for j in spread(n): break"), "'break' or 'return' may end this 'spread' loop, whose iterations run side by side; use 'continue', or 'range'"},
      {inBody("$for j in spread(n):\n  for k in spread(n): pass"), "this 'spread' loop holds another; make one of them a 'range'"},
      {inBody("while $True: continue"), "'True' is always true, and no 'break' or 'return' ends this loop"},
      {inBody("$a, b = 1, 2, s"), "'a, b' takes a tuple of 2 items, but the value is a tuple (the constant 1, the constant 2, a scalar f32)"},
      {inBody("a = t.shape[0]; assert $a == 4, \"four lanes\""), "four lanes: 'a == 4' is false for a = 8"},

      // Calls.
      {inBody("a = exp(t, $t)"), "found 2 arguments, but 'exp(v)' takes at most 1"},
      {inBody("a = sum(t, $keepdim=True)"), "'sum(t, axis, keepdims)' has no parameter 'keepdim'; did you mean 'keepdims'?"},
      {inBody("a = sum(t, 0, $axis=0)"), "'axis' is given twice"},
      {inBody("$f(1)", "def f(a, b): pass\n"), "'f(a, b)' is given no value for 'b'"},
      {inBody("f()", "def f(): g()\ndef g(): $f()\n"), "'f' calls itself, but a 'def' is inlined and cannot recurse; write a loop"},

      // The result of a call that has none.
      {inBody("if $atomic_add(count[0], 1) == 3: pass"), "'atomic_add(count[0], 1)' uses the result of 'atomic_add', which returns nothing" + callIt},
      {inBody("old = atomic_max(count[0], n); a = 3 != $old"), "'old' uses the result of 'atomic_max', which returns nothing" + callIt},
      {inBody("a = n < $store(y[0], s)"), "'store(y[0], s)' uses the result of 'store', which returns nothing" + callIt},
      {inBody("if not $print(s): pass"), "'print(s)' uses the result of 'print', which returns nothing" + callIt},
      {inBody("a = $f(i) in (0, 1)", forgetful), "'f(i)' uses the result of 'f', which returns nothing" + callIt},
      {inBody("a = $(f(i), 1) == (0, 1)", forgetful), "'(f(i), 1)' uses the result of 'f', which returns nothing" + callIt},
      {inBody("a = bias is $f(i)", forgetful), "'f(i)' uses the result of 'f', which returns nothing" + callIt},
      {inBody("a = load(x[i], mask=$f(i))", forgetful), "'f(i)' uses the result of 'f', which returns nothing" + callIt},
      {inBody("a = sum(t, axis=$g())", forgetful + "def g(): return f(0)\n"), "'g()' uses the result of 'f', which returns nothing" + callIt},
      {inBody("a = t[$f(i)]", forgetful), "'f(i)' uses the result of 'f', which returns nothing" + callIt},
      {inBody("print($(1, f(i)))", forgetful), "'(1, f(i))' uses the result of 'f', which returns nothing" + callIt},

      // Comparisons that cannot be meant.
      {"kernel k(n: i32[]):\n  grid(1)\n  if $n == 0: pass\n", "'n == 0' compares the tensor 'n' with the constant 0, which has no meaning; compare its elements, with load(n[()])"},
      {inBody("a = $x != y"), "'x != y' compares the tensor 'x' with the tensor 'y', which has no meaning; compare its elements, with load(x[...])"},
      {inBody("a = $0 in (x, 0)"), "'0 in (x, 0)' compares the constant 0 with the tensor 'x', which has no meaning; compare its elements, with load(x[...])"},
      {inBody("a = $(1, (x,)) == (2, (0,))"), "'(1, (x,)) == (2, (0,))' compares the tensor 'x' with the constant 0, which has no meaning; compare its elements, with load(x[...])"},
      {inBody("f(x)", "def f(v): return $v == 0\n"), "'v == 0' compares the tensor 'x' with the constant 0, which has no meaning; compare its elements, with load(x[...])"},
      {inBody("a = $x == f32"), "'x == f32' compares the tensor 'x' with the type f32, which has no meaning; write x.dtype"},
      {inBody("a = $x.dtype == 'i32'"), "'x.dtype == 'i32'' compares the type f32 with a string, which has no meaning; write the type with no quotes, as in i32"},
      {inBody("a = $x.dtype in (f16, 'f32')"), "'x.dtype in (f16, 'f32')' compares the type f32 with a string, which has no meaning; write the type with no quotes, as in f32"},
      {inBody("f(h.dtype)", "def f(d): return $d != 'torch.bfloat16'\n"), "'d != 'torch.bfloat16'' compares the type bf16 with a string, which has no meaning; write the type with no quotes, as in bf16"},
      {inBody("f(t)", "def f(v): return $v.dtype == 32\n"), "'v.dtype == 32' compares the type f32 with the constant 32, which has no meaning"},
      {inBody("a = $x.dtype == (f16, f32)"), "'x.dtype == (f16, f32)' compares the type f32 with a tuple (the type f16, the type f32), which has no meaning; index the tuple, or look in it with 'in'"},
      {inBody("a = $t.shape == 8"), "'t.shape == 8' compares a tuple (the constant 8) with the constant 8, which has no meaning; index the tuple, or look in it with 'in'"},
      {inBody("size = 8; a = $size not in ('4', '8')"), "'size not in ('4', '8')' compares the constant 8 with a string, which has no meaning"},
      {inBody("a = $program_id == 0"), "'program_id == 0' compares the built-in function 'program_id' with the constant 0, which has no meaning; call the function, and compare its result"},
      {inBody("a = 0 == $0 == f", forgetful), "'0 == f' compares the constant 0 with the function 'f', which has no meaning; call the function, and compare its result"},
      {inBody("a = $(bias,) == (None,)"), "'(bias,)' is a tuple (the absent 'bias'), but this needs a constant"},
      {inBody("if $x: pass"), "'x' is the tensor 'x', but this needs a bool"},
      {"kernel k(cap: f32, const C = $cap == 0): grid(1)", "'cap' has no value yet; extents and defaults see constants, and the extents that the tensors or the caller give"},

      // Types and constants.
      {inBody("a = $x + 1"), "'x' is the tensor 'x', but this needs a number"},
      {inBody("a = arange($N)"), "'N' is a scalar i64, known only at run time, but this needs a constant; a parameter such as 'const BLOCK = next_pow2(V)' may use extents"},
      {inBody("a = zeros($[2, N], f32)"), "'[2, N]' is a tuple (the constant 2, a scalar i64), but this needs constant integers"},
      {inBody("a = t $* N"), "'t' is f32 and 'N' is i64, and nothing converts by itself; write f32(N)"},
      {inBody("a = n + 1 $< N"), "'n + 1' is i32 and 'N' is i64, and nothing converts by itself; write i64(n + 1)"},
      {inBody("a = u32(n) $>> i"), "'u32(n)' is u32 and 'i' is i64, and nothing converts by itself; write u32(i)"},
      {inBody("store(y[i], $i)"), "'i' is i64, but 'y' takes f32; write f32(i)"},
      {inBody("a = $n / 2"), "'n' is i32, but '/' takes f32 or f64; write f32(n), or '//' to divide integers"},
      {inBody("a = exp($f64(s))"), "'f64(s)' is f64, but 'exp' takes f32; write f32(f64(s))"},
      {inBody("a = load(x[i], mask=$i)"), "'i' is i64, but 'mask' takes bool; write bool(i)"},
      {inBody("a = $load(h[0, i]) * 2"), "'load(h[0, i])' is bf16, a storage type, which must be cast before arithmetic; write f32(load(h[0, i]))"},
      {inBody("a = n + $2 ** 31"), "the constant 2147483648 does not fit in i32"},
      {inBody("a = u8(n) & $-1"), "the constant -1 does not fit in u8"},
      {inBody("a = i * $0.5"), "the constant 0.5 is a float, but is used as i64; write an integer, or cast the other operand with f32(...)"},
      {inBody("a = t $** 2"), "'**' is for constants, but 't' is a tile f32[8]; multiply, or use 'exp2' and 'log2'"},
      {inBody("z = 0; a = 7 $// z"), "the constant 7 is divided by 'z', which is zero"},
      {inBody("a = 1 << $-1"), "a constant is shifted by the negative count -1"},
      {inBody("a = (-8.0) $** 0.5"), "-8.0 to the power 0.5 has no finite real value"},
      {inBody("a = $bitcast(t > 0, u8)"), "cannot bitcast bool to u8, as a bool has no layout in bits; use a cast"},
      {inBody("a = bitcast($1, f32)"), "'1' is the constant 1, with elements of 64 bits, and f32 has 32; between widths, 'bitcast' needs a tile whose last axis holds whole elements of both"},

      // Tiles.
      {inBody("a = arange($24)"), "the shape [24] has an axis of 24, but a tile's axes are powers of two; round up, as loads and stores mask the excess"},
      {inBody("a = zeros([4, 1, 1], f32) $* zeros([4, 32], f32)"), "cannot broadcast [4, 1, 1] with [4, 32], as their ranks differ; add an axis with an index such as '[:, None]'"},
      {inBody("a = i $+ arange(4)"), "cannot broadcast [8] with [4]: an axis has 8 in one and 4 in the other"},
      {inBody("a = sum(t, axis=$1)"), "a tile f32[8] has no axis 1"},
      {inBody(square + "a = sum(q, axis=$(1, -1))"), "'(1, -1)' names axis 1 twice"},
      {inBody(square + "a = $cumsum(q)"), "a tile f32[2, 4] has several axes; name one with 'axis='"},
      {inBody("a = reshape(t, $[4, 4])"), "a tile f32[8] has 8 elements, but the shape [4, 4] has 16"},
      {inBody(square + "a = transpose(q, $[1])"), "the order [1] must name each axis of a tile f32[2, 4]"},
      {inBody("a = broadcast(t, $[2, 8])"), "cannot broadcast a tile f32[8] to [2, 8]; the rank stays, and only an axis of 1 stretches"},
      {inBody("a = $concat(t, t[:4], 0)"), "cannot join [8] and [4]; their shapes must be equal, so that the result's axis is a power of two"},
      {inBody(square + "a = take(q, $i, 1)"), "the index has shape [8] and the tile [2, 4], which must have one rank and broadcast on all but axis 1"},
      {inBody("a = t[$8]"), "the index 8 is out of range for a size of 8"},
      {inBody("a = t[0, $0]"), "'t[0, 0]' has too many indices for a tile f32[8]"},
      {inBody("a = t[$n]"), "'n' is known only at run time, but a tile's index is a constant; use 'take'"},
      {inBody("a = t[$2:6]"), "this slice has 4 elements from 2, but its length must be a power of two, and its start a multiple of that"},
      {inBody("a = t[::$2]"), "a slice has no step; reshape the axis into two, and index the second"},
      {inBody("a = sum($t > 0)"), "'t > 0' is bool, but a sum needs 32 bits or more; write i32(t > 0)"},
      {inBody("a = $max(N, 1)"), "'max' reduces one tile along constant axes; for two values, write maximum(N, 1)"},
      {inBody("a = reduce(f, t)", "def f(a, b): return a + sum(zeros($[2], f32))\n"), "'[2]' is within the function of a 'reduce' or a 'scan', which may only compute on scalars"},
      {inBody("a = scan(f, t)", "def f(a, b): $print(a)\n"), "'print(a)' is within the function of a 'reduce' or a 'scan', which may only compute on scalars"},
      {inBody("a = reduce($f, t)", "def f(a, b): return a < b\n"), "'f' returns a scalar bool, but must return what it takes, a scalar f32"},

      // Memory and the grid.
      {inBody("a = $x[i] * 2"), "'x[i]' is a place in a tensor, not a value; write load(x[i])"},
      {inBody("a = load($x)"), "'x' is the tensor 'x', but this needs a tensor with its indices, such as x[i, j] or x[()]"},
      {inBody("a = load(h[0, $:])"), "a tensor cannot be sliced with ':'; index it with a tile, such as 'start + arange(BLOCK)'"},
      {inBody("a = load($h[i])"), "'h[i]' has the wrong number of indices: it has 1, and 'h: bf16[N, K]' takes 2"},
      {inBody("a = load(x[$-1])"), "the index -1 is negative, and so never in a tensor; count back from its extent"},
      {inBody("a = load($y[i])"), "'y' is 'out', and cannot be read; declare it 'inout y'"},
      {inBody("store($x[i], t)"), "'x' is an input, and cannot be written; declare it 'out x' or 'inout x'"},
      {inBody("atomic_max($y[i], t)"), "'y' is not 'inout', but 'atomic_max' both reads and writes; declare it 'inout y'"},
      {"kernel k(inout a: u8[]):\n  grid(1); atomic_add($a[()], 1)\n", "'a' holds u8, but 'atomic_add' takes elements of 32 or 64 bits"},
      {"kernel k(inout a: f32[]):\n  grid(1); $atomic_add(a[()], 1)\n", "'a' holds f32; 'atomic_add' is for integers, and 'unordered_add', whose rounding varies from run to run, for floats"},
      {inBody("a = load(x[i], cache=$\"keep\")"), "unknown cache hint \"keep\"; the only one is \"stream\""},
      {inBody("a = program_id($3)"), "a grid has no axis 3; its axes are 0, 1 and 2"},
  };
}

std::vector<Refusal> limitRefusals() {
  const std::string tooDeep = "blocks and expressions nest more than 100 deep";
  const std::string overBudget = "inlining and unrolling take the kernel past the limit of 500000 operations; use 'range' in place of 'unroll', or make fewer calls";
  const std::string tooLarge = "' is past the limit of 128 bits for a constant integer";
  const std::string tupleLimit = "this tuple is past the limit of 4096 items in all, or of 100 levels";
  return {
      {repeat("#", (1 << 20) + 1), "the source is larger than the limit of 1048576 bytes (1 MiB)"},
      {inBody("a = " + repeat("(", 400000) + "1" + repeat(")", 400000)), tooDeep},
      {inBody("a = " + repeat("-", 900000) + "1"), tooDeep},
      {inBody("a = " + repeat("2 ** ", 100000) + "1"), tooDeep},
      {inBody("a = " + repeat("1 if c else ", 50000) + "1"), tooDeep},
      {inBody("a = t" + repeat("[:]", 200000)), tooDeep},
      {inBody("a = " + repeat("abs(", 100000) + "1" + repeat(")", 100000)), tooDeep},
      {inBody("f0()", numbered("def f#(): f?()\n", 20000)), "calls nest more than 100 deep"},
      {inBody("pass", numbered("const A# = A?\n", 20000)), "with calls and constants inlined, blocks and expressions nest more than 400 deep"},
      {inBody("f0(c)", numbered("def f#(c): return " + repeat("1 | 1 ^ 1 & 1 << 1 + 1 * abs(", 90) + "f?(c)" + repeat(")", 90) + "\n", 20)), "with calls and constants inlined, blocks and expressions nest more than 400 deep"},
      {inBody("f0(t)", numbered("def f#(t):\n for a in range(2):\n  for b in unroll(2):\n   for c in unroll(2):\n    for d in unroll(2): f?(t)\n", 99)), "with calls and constants inlined, blocks and expressions nest more than 400 deep"},
      {inBody("if n == 0: pass\n" + numbered("elif n == ?: pass\n", 20000)), "run-time loops and branches nest more than 100 deep, counting those of inlined calls and each 'elif'"},
      {inBody("for a in unroll(1 << 62): pass"), overBudget},
      {inBody("for a in unroll(1000):\n for b in unroll(1000): t = t + t"), overBudget},
      {inBody("for a in unroll(1 << 30):\n if t[0] > f32(a): break\n t = t + 1"), overBudget},
      {inBody("f0(t)", numbered("def f#(t): return f?(f?(t))\n", 60) + "def f60(t): return exp(t)\n"), overBudget},
      {inBody("a = $" + repeat("9", 500000)), "'" + repeat("9", 60) + "..." + tooLarge},
      {inBody("a = $10 ** 10 ** 10"), "'10 ** 10 ** 10" + tooLarge},
      {inBody("a = $1 << 128"), "'1 << 128" + tooLarge},
      {inBody("a = 3\nfor b in unroll(64): a = $a * a"), "'a * a" + tooLarge},
      {inBody("a = 1\nfor b in unroll(64): a = $(a, a)"), tupleLimit},
      {inBody("a = 1\nfor b in unroll(1000): a = $(a,)"), tupleLimit},
      {inBody("a = 1\nfor b in unroll(64): a = $R(a, a)", "record R(p, q)"), tupleLimit},
      {inBody("a = 1\nfor b in unroll(1000): a = $R(a)", "record R(p)"), tupleLimit},
      {"record $R(" + numbered("f#, ", 50000) + ")", "this record has more than the limit of 4096 fields"},
      {inBody("for a in unroll(1000): r = R(" + numbered("f#=0, ", 4096) + ")", "record R(" + numbered("f#, ", 4096) + ")"), overBudget},
      {"kernel $k(n: i64):\n  schedule(warps=1); grid(1); a = arange(8192)\n  for b in unroll(10000): a = a + n\n", "this kernel gives each thread about 2570000 instructions with warps=1, past the limit of 2000000; use 'range' in place of 'unroll', smaller tiles, or more warps"},
      {inBody("a = zeros($[2, 2, 2, 2, 2], f32)"), "this tile would have 5 axes, past the limit of 4"},
      {inBody("a = zeros($[1 << 40, 1 << 40], f32)"), "a tile of shape [1099511627776, 1099511627776] is past the limit of 65536 elements; loop over smaller tiles"},
      {inBody("a = arange(512)[:, None] $+ arange(256)[None, :]"), "a tile of shape [512, 256] is past the limit of 65536 elements; loop over smaller tiles"},
      {"kernel k():\n  schedule(warps=2); grid(1); a = arange($32768)\n", "a tile of 32768 elements gives each thread 512 with warps=2, past the limit of 256; it needs at least 4 warps"},
      {"kernel k():\n  schedule(warps=1); grid(1); a = arange($65536)\n", "a tile of 65536 elements gives each thread 2048 with warps=1, past the limit of 256; it needs at least 8 warps"},
      {"kernel $k(" + numbered("a#: f32[" + repeat("N, ", 14) + "N], ", 256) + "): grid(1)\n", "a launch would pass 4097 values, past the limit of 4095; each tensor, each of its axes, each scalar and each extent name is one"},
      {"kernel $k(" + numbered("a#: f32, ", 50000) + "): grid(1)\n", "this has more than the limit of 256 parameters"},
      {"kernel k(a: i64):\n" + repeat("  a = a * a\n", 2000) + "  $grid(1)\n", "the header takes more than the limit of 1024 steps; move what 'require' and 'grid' do not need below it"},
      {inBody("$print(" + repeat("s, ", 25) + ")"), "this prints 25 run-time values, past the limit of 24"},
  };
}
// clang-format on

} // namespace kiln::frontend::test
